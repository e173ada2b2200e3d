package afresh_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

func addSeveral(t *testing.T, job *afresh.Job[string], n int) {
	t.Helper()
	for i := range n {
		check(t, job.Add(t.Context(), fmt.Sprint(i), ""))
	}
}

func succeeds(context.Context, afresh.Task[string]) error { return nil }

func TestPauseIsSharedAndUsesNoStep(t *testing.T) {
	on(t, withLedger, func(t *testing.T, b backEnd) {
		d := newDiary()
		d.startJob(t, b, afresh.Retry[string]{Handle: succeeds})
		manager, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options})
		check(t, err)
		pass(time.Second)
		check(t, manager.Pause(t.Context()))
		pass(3 * time.Second)
		d.startJob(t, b, afresh.Retry[string]{Handle: succeeds})
		addSeveral(t, manager, 2)
		pass(time.Hour)
		d.want(t, "")
		check(t, manager.Resume(t.Context()))
		pass(3 * time.Second)
		wantEqual(t, "first attempts", strings.Count(fmt.Sprint(d.all()), ":1"), 2)
	})
}

func TestRateSpacesAttempts(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		b.options.Rate = 2
		// The tasks come first: a claim that loses a race with its Add's own ledger write costs the task its turn.
		addSeveral(t, newJob(t, b.queue, afresh.Retry[string]{Options: b.options}), 4)
		d.startJob(t, b, afresh.Retry[string]{Handle: succeeds})
		pass(time.Hour)
		d.want(t, "0s:1 500ms:1 1s:1 1.5s:1")
	})
}

func TestConcurrencyIsALimitAndIsUsed(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		b.options.Concurrency = 25
		addSeveral(t, d.startJob(t, b, afresh.Retry[string]{Handle: func(context.Context, afresh.Task[string]) error {
			time.Sleep(100 * time.Millisecond)
			return nil
		}}), 60)
		pass(time.Hour)
		d.want(t, strings.TrimSpace(strings.Repeat("0s:1 ", 25)+strings.Repeat("100ms:1 ", 25)+strings.Repeat("200ms:1 ", 10)))
	})
}

func TestThrottleHoldsTheWholeJob(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Handle: func(_ context.Context, task afresh.Task[string]) error {
			if task.Payload == "a" && task.Attempt == 1 {
				return afresh.Throttle(errDown, 40*time.Second)
			}
			return nil
		}})
		check(t, job.Add(t.Context(), "", "a"))
		pass(time.Second)
		check(t, job.Add(t.Context(), "", "b"))
		pass(38 * time.Second)
		d.want(t, "0s:a1")
		pass(time.Second)
		wantEqual(t, "runs and dead letters", fmt.Sprint(len(d.all()), len(deadLetters(t, job.Engine))), "3 0")
	})
}

func TestBreakerProbesAndThenLetsTheRestThrough(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		var up atomic.Bool
		b.options.Concurrency, b.options.Breaker = 1, afresh.Breaker{Failures: 2, Cooldown: time.Minute}
		job := d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.After(day), Handle: func(context.Context, afresh.Task[string]) error {
			if up.Load() {
				return nil
			}
			return errDown
		}})
		addSeveral(t, job, 7)
		pass(150 * time.Second)
		status, err := job.Status(t.Context())
		check(t, err)
		wantEqual(t, "open", status.BreakerOpen, true)
		up.Store(true)
		pass(32 * time.Second)
		got := d.all()
		wantEqual(t, "while it was down", fmt.Sprint(got[:5]), "[0s:1 0s:1 1m:1 2m:1 3m:1]")
		wantEqual(t, "runs", len(got), 7)
	})
}

func TestPauseReachesAGroupInHand(t *testing.T) {
	on(t, []string{"fifo"}, func(t *testing.T, b backEnd) {
		admin := newJob(t, b.queue, afresh.Retry[string]{Options: b.options})
		for i := range 5 {
			check(t, admin.Add(t.Context(), fmt.Sprint(i), "a", afresh.WithGroup("g")))
		}
		d := newDiary()
		d.startJob(t, b, afresh.Retry[string]{Handle: func(context.Context, afresh.Task[string]) error { time.Sleep(30 * time.Second); return nil }})
		pass(time.Second)
		check(t, admin.Pause(t.Context()))
		pass(time.Hour)
		d.want(t, "0s:a1")
	})
}

func TestPauseReachesATaskThatWaitsForTheRate(t *testing.T) {
	on(t, []string{"ledger"}, func(t *testing.T, b backEnd) {
		admin := newJob(t, b.queue, afresh.Retry[string]{Options: b.options})
		for i := range 5 {
			check(t, admin.Add(t.Context(), fmt.Sprint(i), "a"))
		}
		d := newDiary()
		b.options.Rate = 1.0 / 60
		d.startJob(t, b, afresh.Retry[string]{Handle: func(context.Context, afresh.Task[string]) error { return nil }})
		pass(time.Second)
		check(t, admin.Pause(t.Context()))
		pass(time.Hour)
		d.want(t, "0s:a1")
	})
}

func TestCancelReachesATaskThatWaitsForTheRate(t *testing.T) {
	on(t, []string{"store"}, func(t *testing.T, b backEnd) {
		admin := newJob(t, b.queue, afresh.Retry[string]{Options: b.options})
		check(t, admin.Add(t.Context(), "1", "a"))
		pass(time.Second)
		check(t, admin.Add(t.Context(), "2", "b"))
		d := newDiary()
		b.options.Rate = 1.0 / 60
		d.startJob(t, b, afresh.Retry[string]{Handle: func(context.Context, afresh.Task[string]) error { return nil }})
		pass(time.Second)
		check(t, admin.Cancel(t.Context(), "2"))
		pass(time.Hour)
		d.want(t, "0s:a1")
	})
}
