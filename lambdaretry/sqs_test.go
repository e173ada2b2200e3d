package lambdaretry_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/lambdaretry"
)

func TestSQSRetryKeepsItsBytes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, standard)
	job := f.job(time.Second)
	attributes := afresh.Attributes{"raw": {Type: "Binary", Value: "\x00\xff"}, "n": {Type: "Number", Value: "7"}, "no good": {Type: "String"}}
	for key, payload := range map[string]string{"a": "\x00flaky", "b": "fine"} {
		check(t, job.Add(t.Context(), key, payload, afresh.WithAttributes(attributes)))
	}
	function := f.function(allowed, job)
	for f.left() > 0 {
		check(t, f.triggerNext(function))
	}
	f.wantRan("a#1", "a#2", "b#1")
	if last := f.runs[2]; last.Payload != "\x00flaky" || !maps.Equal(last.Attributes, attributes) {
		t.Errorf("the retry got %+v", last)
	}
}

func TestLongPollFinishesOrIsRefused(t *testing.T) {
	f := newFixture(t, standard)
	f.options.Ledger = afreshtest.NewLedger()
	var outcome afresh.Outcome
	poll := must(afresh.NewPoll(f.queue, afresh.Poll[string]{
		Schedule: afresh.MustParseSchedule("0 x30"), Options: f.options,
		Check: func(_ context.Context, task afresh.Task[string]) (afresh.Answer, error) {
			f.note(task)
			return afresh.Pending("not yet"), nil
		},
		OnFailure: func(_ context.Context, _ afresh.Task[string], o afresh.Outcome) error {
			outcome = o
			return nil
		},
	}))(t)
	check(t, poll.Add(t.Context(), "txn", "x"))
	first := f.nextEvent()

	t.Setenv(lambdaretry.RecursiveLoopVariable, "Terminate")
	wantError(t, f.trigger(t.Context(), lambdaretry.Handler(poll.Engine), first), "RecursiveLoop: Allow")
	if f.wantRan(); f.left() != 1 {
		t.Fatal("the refused message is gone")
	}

	t.Setenv(lambdaretry.RecursiveLoopVariable, " allow ")
	function := lambdaretry.Handler(poll.Engine)
	check(t, f.trigger(t.Context(), function, first))
	for f.left() > 0 {
		check(t, f.triggerNext(function))
	}
	if len(f.runs) != 30 || outcome.Reason != afresh.Exhausted {
		t.Errorf("after %d enquiries the outcome is %+v", len(f.runs), outcome)
	}
	for _, c := range f.Calls() {
		if slices.ContainsFunc(c.Entries, func(e rig.Entry) bool { return len(e.SystemAttributes) > 0 }) {
			t.Error("a message has its own trace header, which would hide it from loop detection")
		}
	}
}

func TestWarmFunctionServesAFIFOGroupThatFailed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		emulator func(rig.TB) *rig.Emulator
		partial  bool
	}{
		// fauxqs hands over one message of a group at a time, and moto several.
		"fauxqs":                          {rig.Fauxqs, false},
		"fauxqs, ReportBatchItemFailures": {rig.Fauxqs, true},
		"moto":                            {rig.Moto, false},
		"moto, ReportBatchItemFailures":   {rig.Moto, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixtureOn(t, c.emulator(t), fifo)
			f.partial = c.partial
			job := f.job(2 * time.Second)
			for _, task := range [][2]string{{"A1", "flaky"}, {"A2", "fine"}, {"B1", "fine"}} {
				check(t, job.Add(t.Context(), task[0], task[1], afresh.WithGroup(task[0][:1])))
			}
			function := f.function(lambdaretry.Options{ReportBatchItemFailures: c.partial}, job)
			began := time.Now()
			if err := f.triggerNext(function); c.partial {
				check(t, err)
			} else {
				wantError(t, err, "messages wait in the queue")
			}
			if f.wantRan("A1#1", "B1#1"); f.left() != 2 {
				t.Fatalf("%d messages are left, want group A's two", f.left())
			}
			for f.left() > 0 {
				check(t, f.triggerNext(function))
			}
			if got := f.ran()[2:]; !slices.Equal(got, []string{"A1#2", "A2#1"}) || time.Since(began) < 2*time.Second {
				t.Errorf("ran %q within %v", got, time.Since(began))
			}
		})
	}
}

func TestRetryThatCannotBeStoredStaysInTheQueue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, standard)
	job := f.job(0)
	check(t, job.Add(t.Context(), "a", "flaky"))
	check(t, job.Add(t.Context(), "b", "fine"))
	function := f.function(allowed, job)
	f.fail("SendMessageBatch")
	wantError(t, f.triggerNext(function), "RequestThrottled")
	f.Inject(nil)
	for f.left() > 0 {
		check(t, f.triggerNext(function))
	}
	f.wantRan("a#1", "a#1", "a#2", "b#1")
}

func TestDeadlineInMidBatchLosesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, standard)
	f.options.Concurrency = 1
	stuck := must(afresh.NewJob(f.queue, afresh.Retry[string]{Options: f.options, Handle: func(ctx context.Context, _ afresh.Task[string]) error {
		<-ctx.Done()
		return ctx.Err()
	}}))(t)
	for _, key := range []string{"a", "b", "c"} {
		check(t, stuck.Add(t.Context(), key, "fine"))
	}
	event := f.nextEvent()
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
	defer cancel()
	check(t, f.trigger(ctx, f.function(allowed, stuck), event))
	function := f.function(allowed, f.job())
	for f.left() > 0 {
		check(t, f.triggerNext(function))
	}
	f.wantRan("a#1", "b#1", "c#1")
}

func TestSQSEventChoosesItsJob(t *testing.T) {
	t.Parallel()
	first, second, foreign := newFixture(t, standard), newFixture(t, standard), newFixture(t, standard)
	function := must(lambdaretry.New(allowed,
		lambdaretry.Route{Job: first.job().Engine, Names: []string{foreign.queue.Traits().Name}}, lambdaretry.Route{Job: second.job().Engine}))(t)
	for _, f := range []*fixture{second, foreign} {
		check(t, f.job().Add(t.Context(), "k", "fine"))
	}
	check(t, second.triggerNext(function))
	wantError(t, foreign.triggerNext(function), "no job has the queue \""+foreign.queue.ARN())
	first.wantRan()
	second.wantRan("k#1")
}
