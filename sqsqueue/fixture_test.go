package sqsqueue_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// The kinds of queue, as the ends of their names.
const (
	standard = ""
	fifo     = ".fifo"
)

type settings = map[string]string

var errDown = errors.New("the partner is down")

// A fixture is a new queue and dead-letter queue on an emulator.
type fixture struct {
	*sqsqueue.Queue
	*rig.Emulator
	t            *testing.T
	client       *sqs.Client
	name         string
	url, deadURL string
	ledger       afresh.Ledger // on FIFO
}

// newFixture gives both queues the settings, and by default a short visibility timeout.
func newFixture(t *testing.T, em *rig.Emulator, kind string, s settings) *fixture {
	t.Helper()
	f := &fixture{Emulator: em, t: t, client: newClient(em), name: rig.Name("jobs") + kind}
	must(sqsqueue.Create(t.Context(), f.client, f.name, sqsqueue.Options{}))(t)
	f.reopen()
	all := settings{"VisibilityTimeout": "10"}
	maps.Copy(all, s)
	f.set(f.url, all)
	f.set(f.deadURL, all)
	f.reopen()
	if kind == fifo {
		f.ledger = afreshtest.NewLedger()
	}
	em.Reset()
	return f
}

// newClient leaves retries to the code under test.
func newClient(em *rig.Emulator) *sqs.Client {
	return sqs.NewFromConfig(em.Config(), func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
}

// eachKind runs a test on a standard and on a FIFO queue.
func eachKind(t *testing.T, s settings, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, kind := range map[string]string{"standard": standard, "FIFO": fifo} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, rig.Fauxqs(t), kind, s))
		})
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) logger() *slog.Logger { return slog.New(slog.NewTextHandler(f.t.Output(), nil)) }

func (f *fixture) reopen() {
	f.Queue = must(sqsqueue.Open(f.t.Context(), f.client, f.name, sqsqueue.Options{Logger: f.logger()}))(f.t)
	f.url, f.deadURL = f.URLs()
}

func (f *fixture) set(url string, s settings) {
	must(f.client.SetQueueAttributes(f.t.Context(), &sqs.SetQueueAttributesInput{QueueUrl: &url, Attributes: s}))(f.t)
}

// produce sends a message as another producer would.
func (f *fixture) produce(url, body string, attributes afresh.Attributes) {
	in := &sqs.SendMessageInput{QueueUrl: &url, MessageBody: &body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	for name, a := range attributes {
		in.MessageAttributes[name] = types.MessageAttributeValue{DataType: &a.Type, StringValue: &a.Value}
		if a.Type == "Binary" {
			in.MessageAttributes[name] = types.MessageAttributeValue{DataType: &a.Type, BinaryValue: []byte(a.Value)}
		}
	}
	if f.Traits().Ordered {
		in.MessageGroupId, in.MessageDeduplicationId = new("theirs"), new(afresh.NewKey())
	}
	must(f.client.SendMessage(f.t.Context(), in))(f.t)
}

func (f *fixture) receive(n int) (got []afresh.Delivery) {
	f.t.Helper()
	rig.Eventually(f.t, "the messages come", func() bool {
		got = append(got, must(f.Receive(f.t.Context(), n-len(got), false))(f.t)...)
		return len(got) == n
	})
	f.t.Cleanup(func() {
		// A receipt that the test has not used would go on beating.
		ended, end := context.WithCancel(context.Background())
		end()
		for _, d := range got {
			_ = d.Release(ended, 0)
		}
	})
	return got
}

// entries returns the entries of an action's calls so far.
func (f *fixture) entries(action string) (entries []rig.Entry) {
	for _, c := range f.Calls() {
		if c.Action == action {
			entries = append(entries, c.Entries...)
		}
	}
	return entries
}

// awaitOnlyDead waits until the queue is empty but for some dead letters.
func (f *fixture) awaitOnlyDead(dead int) {
	f.t.Helper()
	rig.Eventually(f.t, "only dead letters are left", func() bool {
		stats := must(f.Stats(f.t.Context()))(f.t)
		return stats.Waiting+stats.Running == 0 && stats.Dead == dead
	})
}

func (f *fixture) list(job *afresh.Engine) (letters []afresh.Info) {
	for info, err := range job.List(f.t.Context(), afresh.Filter{State: afresh.Dead}) {
		check(f.t, err)
		letters = append(letters, info)
	}
	return letters
}

func newJob[T any](f *fixture, r afresh.Retry[T]) *afresh.Job[T] {
	r.Options.Ledger, r.Options.Logger = f.ledger, f.logger()
	return must(afresh.NewJob(f.Queue, r))(f.t)
}

// start runs a worker until stop is called or the test ends.
func (f *fixture) start(job *afresh.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := job.Run(ctx); err != nil {
			f.t.Error(err)
		}
	})
	stop = func() {
		cancel()
		worker.Wait()
	}
	f.t.Cleanup(stop)
	return stop
}

// together runs do n times at once.
func together(n int, do func(i int) error) []error {
	results := make([]error, n)
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() { results[i] = do(i) })
	}
	callers.Wait()
	return results
}

// A journal records a handler's runs.
type journal struct {
	mu   sync.Mutex
	runs []run
}

type run struct {
	afresh.Task[string]
	at time.Time
}

// handler notes each run, and then returns what decide does. A nil decide succeeds.
func (j *journal) handler(decide func(afresh.Task[string]) error) func(context.Context, afresh.Task[string]) error {
	return func(_ context.Context, task afresh.Task[string]) error {
		j.mu.Lock()
		j.runs = append(j.runs, run{task, time.Now()})
		j.mu.Unlock()
		if decide == nil {
			return nil
		}
		return decide(task)
	}
}

func failing(afresh.Task[string]) error { return errDown }

func failingUntil(attempt int) func(afresh.Task[string]) error {
	return func(task afresh.Task[string]) error {
		if task.Attempt < attempt {
			return errDown
		}
		return nil
	}
}

func (j *journal) all() []run {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.runs)
}

func (j *journal) await(t *testing.T, n int) []run {
	t.Helper()
	rig.Eventually(t, "the handler runs", func() bool { return len(j.all()) >= n })
	return j.all()
}

func (j *journal) payloads() (payloads []string) {
	for _, r := range j.all() {
		payloads = append(payloads, r.Payload)
	}
	return payloads
}
