package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

// Queue tests an [afresh.Store] or [afresh.Broker] by running jobs on it.
// Each call of open returns a new, empty queue. The subtests run in parallel.
func Queue(t *testing.T, open func(t *testing.T) afresh.Queue) {
	t.Helper()
	for name, test := range map[string]func(*testing.T, afresh.Queue){
		"RetriesAreNeverEarly":        retriesAreNeverEarly,
		"BytesSurviveRetryAndReplay":  bytesSurvive,
		"EachOfManyTasksRunsOnce":     eachRunsOnce,
		"PollGetsOneVerdict":          pollGetsOneVerdict,
		"ResolveOvertakesALongWait":   resolveOvertakes,
		"ResolveOvertakesABacklog":    resolveOvertakesBacklog,
		"DrainRunsOnlyWhatIsDue":      drainRunsWhatIsDue,
		"ShutdownNeitherLosesNorDups": shutdownIsClean,
		"DeadLettersAreDropped":       deadLettersAreDropped,
		"ReleasedMessagesComeBack":    releasedMessagesComeBack,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

var errDown = errors.New("the partner is down")

func newJob(t *testing.T, q afresh.Queue, r afresh.Retry[[]byte]) *afresh.Job[[]byte] {
	t.Helper()
	job, err := afresh.NewJob(q, r)
	check(t, err)
	return job
}

func addMany(t *testing.T, job *afresh.Job[[]byte], n int) {
	var adders sync.WaitGroup
	for i := range n {
		adders.Go(func() {
			if err := job.Add(t.Context(), strconv.Itoa(i), []byte("same")); err != nil {
				t.Error(err)
			}
		})
	}
	adders.Wait()
}

func retriesAreNeverEarly(t *testing.T, q afresh.Queue) {
	var j journal
	waits := []time.Duration{700 * time.Millisecond, 0, 250 * time.Millisecond, 2300 * time.Millisecond}
	job := newJob(t, q, afresh.Retry[[]byte]{
		Schedule: waits[1:], Options: options(t, q, false),
		Handle: func(ctx context.Context, task afresh.Task[[]byte]) error {
			return errors.Join(j.handle(ctx, task), errDown)
		},
	})
	start(t, job.Engine)
	last := time.Now()
	check(t, job.Add(t.Context(), awkwardKey, []byte("x"), afresh.WithDelay(waits[0])))
	j.await(t, len(waits))
	letter := awaitDead(t, job.Engine, 1)[0]
	for i, r := range j.all() {
		if r.Attempt != i+1 || r.Key != awkwardKey || r.at.Sub(last) < waits[i] {
			t.Fatalf("run %d was attempt %d of %q after %v, want a wait of %v", i+1, r.Attempt, r.Key, r.at.Sub(last), waits[i])
		}
		last = r.at
	}
	if letter.Key != awkwardKey || len(letter.Attempts) != len(waits) || letter.Error != errDown.Error() {
		t.Errorf("the dead letter is %+v", letter)
	}
}

func bytesSurvive(t *testing.T, q afresh.Queue) {
	var j journal
	var mended atomic.Bool
	job := newJob(t, q, afresh.Retry[[]byte]{
		Schedule: afresh.After(0), Options: options(t, q, false),
		Handle: func(ctx context.Context, task afresh.Task[[]byte]) error {
			if mended.Load() {
				return j.handle(ctx, task)
			}
			return errors.Join(j.handle(ctx, task), errDown)
		},
	})
	start(t, job.Engine)
	payloads := map[string][]byte{"empty": nil, "text": []byte(" é\r\n\t日 "), "binary": everyByte(1), "large": everyByte(400)}
	for key, payload := range payloads {
		check(t, job.Add(t.Context(), key, payload, afresh.WithAttributes(awkwardAttributes())))
	}
	j.await(t, 2*len(payloads))
	awaitDead(t, job.Engine, len(payloads))
	mended.Store(true)
	n, err := job.Replay(t.Context(), afresh.Selection{All: true})
	if check(t, err); n != len(payloads) {
		t.Fatalf("replayed %d, want %d", n, len(payloads))
	}
	for _, r := range j.await(t, 3*len(payloads)) {
		if !bytes.Equal(r.Payload, payloads[r.Key]) || !maps.Equal(r.Attributes, awkwardAttributes()) {
			t.Errorf("attempt %d of %q got a changed payload (%d bytes) or attributes: %q", r.Attempt, r.Key, len(r.Payload), r.Attributes)
		}
	}
	awaitDead(t, job.Engine, 0)
}

func eachRunsOnce(t *testing.T, q afresh.Queue) {
	const tasks = 40
	var j journal
	r := afresh.Retry[[]byte]{
		Schedule: afresh.After(time.Second), Options: options(t, q, false),
		Handle: func(ctx context.Context, task afresh.Task[[]byte]) error {
			if err := j.handle(ctx, task); task.Attempt > 1 {
				return err
			}
			return errDown
		},
	}
	job := newJob(t, q, r)
	start(t, job.Engine)
	start(t, newJob(t, q, r).Engine)
	addMany(t, job, tasks)
	j.await(t, 2*tasks)
	awaitEmpty(t, job.Engine)
	wantNoRepeats(t, j.all(), 2*tasks)
}

func awaitEmpty(t *testing.T, job *afresh.Engine) {
	t.Helper()
	eventually(t, "the queue was empty", func() bool {
		status, err := job.Status(t.Context())
		check(t, err)
		return status.Waiting+status.Running+status.Dead == 0
	})
}

func wantNoRepeats(t *testing.T, runs []run, want int) {
	t.Helper()
	distinct := map[string]bool{}
	for _, r := range runs {
		distinct[fmt.Sprint(r.Key, "#", r.Attempt)] = true
	}
	if len(runs) != want || len(distinct) != want {
		t.Errorf("there were %d runs, %d of them distinct; want %d", len(runs), len(distinct), want)
	}
}

func newPoll(t *testing.T, q afresh.Queue, schedule afresh.Schedule, checks, callbacks *journal) *afresh.Job[[]byte] {
	t.Helper()
	job, err := afresh.NewPoll(q, afresh.Poll[[]byte]{
		Schedule: schedule, Options: options(t, q, true), OnSuccess: callbacks.callback, OnFailure: callbacks.callback,
		Check: func(ctx context.Context, task afresh.Task[[]byte]) (afresh.Answer, error) {
			if task.Key == "paid" && task.Attempt == 2 {
				return afresh.Success("yes"), checks.handle(ctx, task)
			}
			return afresh.Pending("not yet"), checks.handle(ctx, task)
		},
	})
	check(t, err)
	start(t, job.Engine)
	return job
}

func pollGetsOneVerdict(t *testing.T, q afresh.Queue) {
	var checks, callbacks journal
	job := newPoll(t, q, afresh.After(time.Second, time.Second, time.Second), &checks, &callbacks)
	want := map[string]afresh.Outcome{
		"paid":   {Verdict: afresh.Succeeded, Reason: afresh.Answered, Answer: "yes"},
		"unpaid": {Verdict: afresh.Failed, Reason: afresh.Exhausted, Answer: "not yet"},
	}
	for key := range want {
		check(t, job.Add(t.Context(), key, nil))
		wantError(t, "adding again", job.Add(t.Context(), key, nil), afresh.ErrExists)
	}
	callbacks.await(t, 2)
	awaitEmpty(t, job.Engine)
	wantNoRepeats(t, checks.all(), 5)
	wantNoRepeats(t, callbacks.all(), 2)
	for _, r := range callbacks.all() {
		info, err := job.Get(t.Context(), r.Key)
		if check(t, err); r.outcome != want[r.Key] || info.State != r.outcome.Verdict {
			t.Errorf("%s is %s, and its callback got %+v", r.Key, info.State, r.outcome)
		}
	}
}

func resolveOvertakes(t *testing.T, q afresh.Queue) {
	var checks, callbacks journal
	job := newPoll(t, q, afresh.After(10*time.Minute), &checks, &callbacks)
	check(t, job.Add(t.Context(), "k", []byte("payload")))
	check(t, job.Resolve(t.Context(), "k", afresh.Success("webhook")))
	wantError(t, "a contradiction", job.Resolve(t.Context(), "k", afresh.Failure("")), afresh.ErrConflict)
	r := callbacks.await(t, 1)[0]
	if want := (afresh.Outcome{Verdict: afresh.Succeeded, Reason: afresh.Resolved, Answer: "webhook"}); r.outcome != want ||
		string(r.Payload) != "payload" || len(checks.all()) > 0 {
		t.Errorf("after %d checks the callback got %q and %+v", len(checks.all()), r.Payload, r.outcome)
	}
}

func resolveOvertakesBacklog(t *testing.T, q afresh.Queue) {
	if _, isStore := q.(afresh.Store); !isStore {
		t.Skip("a broker cannot put a message ahead of others")
	}
	var j journal
	o := options(t, q, true)
	o.Concurrency = 1
	job := newJob(t, q, afresh.Retry[[]byte]{Handle: j.handle, OnFailure: j.callback, Options: o})
	check(t, job.Drain(t.Context())) // a store may keep no such order for a queue that nobody works
	addMany(t, job, 5)
	check(t, job.Add(t.Context(), "resolved", nil))
	check(t, job.Resolve(t.Context(), "resolved", afresh.Failure("")))
	check(t, job.Drain(t.Context()))
	if runs := j.all(); len(runs) != 6 || runs[0].Key != "resolved" {
		t.Errorf("the runs were %+v, want the callback first and then five attempts", runs)
	}
}

func drainRunsWhatIsDue(t *testing.T, q afresh.Queue) {
	const due = 15
	var j journal
	job := newJob(t, q, afresh.Retry[[]byte]{Handle: j.handle, Options: options(t, q, false)})
	check(t, job.Add(t.Context(), "later", nil, afresh.WithDelay(time.Hour)))
	addMany(t, job, due)
	check(t, job.Drain(t.Context()))
	wantNoRepeats(t, j.all(), due)
}

func shutdownIsClean(t *testing.T, q afresh.Queue) {
	const tasks = 20
	var j journal
	o := options(t, q, false)
	o.Concurrency = 2
	job := newJob(t, q, afresh.Retry[[]byte]{Options: o, Handle: func(ctx context.Context, task afresh.Task[[]byte]) error {
		time.Sleep(30 * time.Millisecond)
		return j.handle(ctx, task)
	}})
	addMany(t, job, tasks)
	stop := start(t, job.Engine)
	j.await(t, 7)
	stop()
	start(t, job.Engine)
	j.await(t, tasks)
	awaitEmpty(t, job.Engine)
	wantNoRepeats(t, j.all(), tasks)
}

func deadLettersAreDropped(t *testing.T, q afresh.Queue) {
	job := newJob(t, q, afresh.Retry[[]byte]{
		Options: options(t, q, false),
		Handle:  func(_ context.Context, task afresh.Task[[]byte]) error { return errors.New("fault " + task.Key) },
	})
	start(t, job.Engine)
	addMany(t, job, 3)
	awaitDead(t, job.Engine, 3)
	for _, s := range []afresh.Selection{{Error: "FAULT 1", DryRun: true}, {Error: "fault 1"}, {Keys: []string{"2"}}} {
		n, err := job.Drop(t.Context(), s)
		if check(t, err); n != 1 {
			t.Fatalf("%+v dropped %d, want 1", s, n)
		}
	}
	if left := awaitDead(t, job.Engine, 1)[0]; left.Key != "0" {
		t.Errorf("%q is left, want 0", left.Key)
	}
}

func releasedMessagesComeBack(t *testing.T, q afresh.Queue) {
	job := newJob(t, q, afresh.Retry[[]byte]{Options: options(t, q, false)})
	check(t, job.Add(t.Context(), "k", []byte("x")))
	var first []byte
	for range 2 {
		var got []afresh.Delivery
		eventually(t, "the message came", func() bool {
			var err error
			got, err = q.Receive(t.Context(), 1, false)
			check(t, err)
			return len(got) > 0
		})
		if first == nil {
			first = got[0].State
		}
		if len(got) != 1 || string(got[0].Body) != "x" || !bytes.Equal(got[0].State, first) {
			t.Fatalf("received %+v", got)
		}
		more, err := q.Receive(t.Context(), 1, false)
		if check(t, err); len(more) > 0 {
			t.Fatal("a message in hand was delivered again")
		}
		check(t, got[0].Release(t.Context(), 0))
	}
}
