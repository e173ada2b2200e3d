package afresh_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

const day = 24 * time.Hour

var (
	errDown  = errors.New("down")
	quiet    = slog.New(slog.DiscardHandler)
	likeSQS  = afresh.Traits{Name: "q", Batch: 10, MaxDelay: 15 * time.Minute, Retention: 4 * day, DeadRetention: 14 * day}
	likeFIFO = afresh.Traits{Name: "q", Batch: 10, Ordered: true, Retention: 14 * day, DeadRetention: 14 * day}
)

// A backEnd is a queue, and the options that give a job on it a ledger.
type backEnd struct {
	queue   afresh.Queue
	options afresh.Options
}

func store() backEnd {
	return backEnd{afreshtest.NewQueue("q"), afresh.Options{Logger: quiet}}
}

func broker(traits afresh.Traits, ledger afresh.Ledger) backEnd {
	return backEnd{afreshtest.NewBroker(traits), afresh.Options{Logger: quiet, Ledger: ledger}}
}

var backEnds = map[string]func() backEnd{
	"store":  store,
	"broker": func() backEnd { return broker(likeSQS, afresh.NoLedger) },
	"ledger": func() backEnd { return broker(likeSQS, afreshtest.NewLedger()) },
	"fifo":   func() backEnd { return broker(likeFIFO, afreshtest.NewLedger()) },
}

var withLedger = []string{"store", "ledger", "fifo"}

// on runs a test in fake time on the named back ends, or on all.
func on(t *testing.T, names []string, test func(*testing.T, backEnd)) {
	t.Helper()
	for name, open := range backEnds {
		if names == nil || slices.Contains(names, name) {
			t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, open()) }) })
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// run starts a worker, which stops at the latest when the test ends.
func run(t *testing.T, job *afresh.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := job.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		worker.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A diary records what happened and when, as text such as "1m:1 3m:2 3m:failed/exhausted".
type diary struct {
	mu      sync.Mutex
	began   time.Time
	entries []string
}

func newDiary() *diary { return &diary{began: time.Now()} }

func (d *diary) note(what ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = append(d.entries, afresh.FormatDuration(time.Since(d.began))+":"+fmt.Sprint(what...))
}

func (d *diary) callback(_ context.Context, _ afresh.Task[string], o afresh.Outcome) error {
	d.note(o.Verdict, "/", o.Reason, "/", o.Answer)
	return nil
}

func (d *diary) all() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.entries)
}

func (d *diary) want(t *testing.T, want string) {
	t.Helper()
	wantEqual(t, "what happened", fmt.Sprint(d.all()), "["+want+"]")
}

// startJob runs a plain job that notes each attempt.
func (d *diary) startJob(t *testing.T, b backEnd, r afresh.Retry[string]) *afresh.Job[string] {
	t.Helper()
	handle := r.Handle
	r.Options, r.Handle = b.options, func(ctx context.Context, task afresh.Task[string]) error {
		d.note(task.Payload, task.Attempt)
		return handle(ctx, task)
	}
	job, err := afresh.NewJob(b.queue, r)
	check(t, err)
	run(t, job.Engine)
	return job
}

// startPoll runs a poll that notes each enquiry and callback. Its schedule is 1m, 2m, 3m unless set.
func (d *diary) startPoll(t *testing.T, b backEnd, p afresh.Poll[string]) *afresh.Job[string] {
	t.Helper()
	ask := p.Check
	if p.Schedule == nil {
		p.Schedule = afresh.MustParseSchedule("1m, 2m, 3m")
	}
	p.Options, p.OnSuccess, p.OnFailure = b.options, d.callback, d.callback
	p.Check = func(ctx context.Context, task afresh.Task[string]) (afresh.Answer, error) {
		d.note(task.Payload, task.Attempt)
		return ask(ctx, task)
	}
	job, err := afresh.NewPoll(b.queue, p)
	check(t, err)
	run(t, job.Engine)
	return job
}

func alwaysFails(context.Context, afresh.Task[string]) error { return errDown }

func alwaysPending(context.Context, afresh.Task[string]) (afresh.Answer, error) {
	return afresh.Pending("p"), nil
}

func list(t *testing.T, job *afresh.Engine, f afresh.Filter) (all []afresh.Info) {
	t.Helper()
	for info, err := range job.List(t.Context(), f) {
		check(t, err)
		all = append(all, info)
	}
	return all
}

func deadLetters(t *testing.T, job *afresh.Engine) []afresh.Info {
	t.Helper()
	return list(t, job, afresh.Filter{State: afresh.Dead})
}

func get(t *testing.T, job *afresh.Engine, key string) afresh.Info {
	t.Helper()
	info, err := job.Get(t.Context(), key)
	check(t, err)
	return info
}

// produce sends a message as another program would.
func produce(t *testing.T, b backEnd, m afresh.Message) {
	t.Helper()
	check(t, b.broker().Send(t.Context(), m))
}

func (b backEnd) broker() afresh.Broker {
	queue, _ := b.queue.(afresh.Broker)
	return queue
}

func newJob[T any](t *testing.T, queue afresh.Queue, r afresh.Retry[T]) *afresh.Job[T] {
	t.Helper()
	job, err := afresh.NewJob(queue, r)
	check(t, err)
	return job
}

func status(t *testing.T, job *afresh.Engine) afresh.Status {
	t.Helper()
	status, err := job.Status(t.Context())
	check(t, err)
	return status
}
