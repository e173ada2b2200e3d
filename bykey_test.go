package afresh_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

func TestResolveGivesOneVerdictWheneverItComes(t *testing.T) {
	slowPending := func(context.Context, afresh.Task[string]) (afresh.Answer, error) {
		time.Sleep(time.Second)
		return afresh.Failure("no"), nil
	}
	silent := func(context.Context, afresh.Task[string]) (afresh.Answer, error) { return afresh.Answer{}, errDown }
	for name, c := range map[string]struct {
		check      func(context.Context, afresh.Task[string]) (afresh.Answer, error)
		at         time.Duration // the task is added at 1s
		want       string
		wantRefuse bool
	}{
		"before Add":        {check: alwaysPending, want: "1s:succeeded/resolved/hook"},
		"between enquiries": {check: alwaysPending, at: 2 * time.Minute, want: "1m1s:1 2m:succeeded/resolved/hook"},
		"during an enquiry": {check: slowPending, at: 61500 * time.Millisecond, want: "1m1s:1 1m1.5s:succeeded/resolved/hook"},
		"after dead":        {check: silent, at: time.Hour, want: "1m1s:1 1h:succeeded/resolved/hook"},
		"after failed":      {check: alwaysPending, at: time.Hour, want: "1m1s:1 3m1s:2 6m1s:3 6m1s:failed/exhausted/p", wantRefuse: true},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, withLedger, func(t *testing.T, b backEnd) {
				d := newDiary()
				job := d.startPoll(t, b, afresh.Poll[string]{Check: c.check, Unanswered: new(0)})
				time.AfterFunc(time.Second, func() { check(t, job.Add(t.Context(), "k", "")) })
				time.Sleep(c.at)
				for range 2 {
					wantEqual(t, "refused", errors.Is(job.Resolve(t.Context(), "k", afresh.Success("hook")), afresh.ErrConflict), c.wantRefuse)
				}
				pass(day)
				if !c.wantRefuse {
					wantError(t, job.Resolve(t.Context(), "k", afresh.Failure("")), afresh.ErrConflict)
				}
				wantError(t, job.Add(t.Context(), "k", ""), afresh.ErrExists)
				wantError(t, job.Cancel(t.Context(), "k"), afresh.ErrConflict)
				pass(day)
				d.want(t, c.want)
				history := get(t, job.Engine, "k").Attempts
				wantEqual(t, "the last line of history", history[len(history)-1].Result, afresh.ResultContradicted)
				wantEqual(t, "dead letters", len(deadLetters(t, job.Engine)), 0)
			})
		})
	}
}

func TestContradictionDuringACallbackDoesNotRepeatIt(t *testing.T) {
	on(t, withLedger, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{
			Handle: func(context.Context, afresh.Task[string]) error { return nil },
			OnSuccess: func(ctx context.Context, task afresh.Task[string], o afresh.Outcome) error {
				time.Sleep(10 * time.Second)
				return d.callback(ctx, task, o)
			},
		})
		check(t, job.Add(t.Context(), "k", ""))
		pass(time.Second)
		wantEqual(t, "the verdict is stored first", get(t, job.Engine, "k").State, afresh.Succeeded)
		wantError(t, job.Resolve(t.Context(), "k", afresh.Failure("")), afresh.ErrConflict)
		pass(day)
		d.want(t, "0s:1 10s:succeeded/answered/")
	})
}

func TestCancelStopsARunningHandlerForGood(t *testing.T) {
	on(t, withLedger, func(t *testing.T, b backEnd) {
		d := newDiary()
		r := afresh.Retry[string]{
			Schedule: afresh.After(time.Second), OnFailure: d.callback,
			Handle: func(ctx context.Context, _ afresh.Task[string]) error {
				<-ctx.Done()
				d.note("stopped")
				return ctx.Err()
			},
		}
		job := d.startJob(t, b, r)
		wantError(t, job.Cancel(t.Context(), "k"), afresh.ErrNotFound)
		check(t, job.Add(t.Context(), "k", ""))
		pass(5 * time.Second)
		wantEqual(t, "state", get(t, job.Engine, "k").State, afresh.Running)
		check(t, job.Cancel(t.Context(), "k"))
		check(t, job.Cancel(t.Context(), "k"))
		d.startJob(t, b, r)
		pass(day)
		d.want(t, "0s:1 5s:stopped")
		wantEqual(t, "state", get(t, job.Engine, "k").State, afresh.Cancelled)
	})
}

func TestOnlyFinishedKeysAreForgotten(t *testing.T) {
	on(t, withLedger, func(t *testing.T, b backEnd) {
		d := newDiary()
		b.options.Keep = time.Hour
		job := d.startPoll(t, b, afresh.Poll[string]{Schedule: afresh.After(2 * day), Unanswered: new(0),
			Check: func(context.Context, afresh.Task[string]) (afresh.Answer, error) { return afresh.Answer{}, errDown }})
		check(t, job.Add(t.Context(), "dead", "d"))
		check(t, job.Add(t.Context(), "resolved", "r"))
		check(t, job.Resolve(t.Context(), "resolved", afresh.Success("")))
		pass(30 * day)
		// The resolved task's first message arrived long after keep, and must not have begun a new life.
		d.want(t, "0s:succeeded/resolved/ 2d:d1")
		wantEqual(t, "dead letters", len(deadLetters(t, job.Engine)), 1)
		wantError(t, job.Add(t.Context(), "dead", ""), afresh.ErrExists)
		check(t, job.Add(t.Context(), "resolved", ""))
	})
}

func TestAProgramWithoutTheHandlerManagesAPoll(t *testing.T) {
	on(t, withLedger, func(t *testing.T, b backEnd) {
		d := newDiary()
		d.startPoll(t, b, afresh.Poll[string]{Check: alwaysPending})
		manager, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options})
		check(t, err)
		check(t, manager.Add(t.Context(), "k", ""))
		pass(2 * time.Minute)
		check(t, manager.Resolve(t.Context(), "k", afresh.Failure("no")))
		pass(day)
		d.want(t, "1m:1 2m:failed/resolved/no")
		wantEqual(t, "Run is refused", manager.Run(t.Context()) != nil, true)
	})
}

func TestRetryAndReplay(t *testing.T) {
	on(t, []string{"store", "ledger"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.After(2 * time.Hour), Handle: alwaysFails})
		check(t, job.Add(t.Context(), "k", ""))
		pass(time.Minute)
		_, err := job.Replay(t.Context(), afresh.Selection{})
		wantError(t, err, afresh.ErrInvalid)
		_, err = job.Replay(t.Context(), afresh.Selection{Keys: []string{"k"}})
		wantError(t, err, afresh.ErrConflict)
		n, err := job.Retry(t.Context(), afresh.Selection{Keys: []string{"k", "unknown", "k"}})
		wantError(t, err, afresh.ErrNotFound)
		wantEqual(t, "retried", n, 1)
		pass(time.Minute)
		n, err = job.Replay(t.Context(), afresh.Selection{Error: "DOWN", Since: time.Now().Add(-time.Hour)})
		check(t, err)
		wantEqual(t, "replayed", n, 1)
		pass(day)
		d.want(t, "0s:1 1m:2 2m:1 2h2m:2")
		_, err = job.Drop(t.Context(), afresh.Selection{All: true})
		check(t, err)
		wantEqual(t, "state", get(t, job.Engine, "k").State, afresh.Cancelled)
	})
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	bare := broker(likeSQS, nil)
	job, err := afresh.NewJob(bare.queue, afresh.Retry[string]{Handle: alwaysFails})
	check(t, err)
	ctx := t.Context()
	_, getErr := job.Get(ctx, "k")
	_, retryErr := job.Retry(ctx, afresh.Selection{All: true})
	for _, err := range []error{getErr, retryErr, job.Resolve(ctx, "k", afresh.Success("")), job.Cancel(ctx, "k"), job.Pause(ctx)} {
		wantError(t, err, errors.ErrUnsupported)
	}
	wantError(t, job.Add(ctx, "k", "", afresh.WithGroup("g")), afresh.ErrInvalid)

	minute := afresh.After(time.Minute)
	for i, c := range []struct {
		queue afresh.Queue
		poll  afresh.Poll[string]
	}{
		{bare.queue, afresh.Poll[string]{Schedule: minute}},
		{broker(likeFIFO, nil).queue, afresh.Poll[string]{Schedule: minute, Options: afresh.Options{Ledger: afresh.NoLedger}}},
		{store().queue, afresh.Poll[string]{}},
		{store().queue, afresh.Poll[string]{Schedule: afresh.After(-1)}},
		{store().queue, afresh.Poll[string]{Schedule: minute, Options: afresh.Options{Ledger: afresh.NoLedger}}},
		{store().queue, afresh.Poll[string]{Schedule: minute, Options: afresh.Options{Deadline: time.Second}}},
		{store().queue, afresh.Poll[string]{Schedule: minute, Options: afresh.Options{Jitter: 20}}},
		{nil, afresh.Poll[string]{Schedule: minute}},
	} {
		_, err := afresh.NewPoll(c.queue, c.poll)
		wantEqual(t, fmt.Sprint("poll ", i, " is refused"), err != nil, true)
	}
}
