package afresh_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

func TestWhatFollowsAnAttempt(t *testing.T) {
	type step = func(context.Context) error
	says := func(err error) step { return func(context.Context) error { return err } }
	for name, c := range map[string]struct {
		first    []step // later attempts fail
		deadline time.Duration
		want     string
	}{
		"success":         {first: []step{says(errDown), says(nil)}, want: "0s:1 1m:2 1m:succeeded/answered/"},
		"used up":         {want: "0s:1 1m:2 3m:3 3m:failed/exhausted/down"},
		"permanent":       {first: []step{says(fmt.Errorf("pay: %w", afresh.Permanent(errDown)))}, want: "0s:1 0s:failed/answered/pay: down"},
		"longer wait":     {first: []step{says(afresh.RetryAfter(errDown, time.Hour)), says(nil)}, want: "0s:1 1h:2 1h:succeeded/answered/"},
		"no shorter wait": {first: []step{says(afresh.RetryAfter(errDown, time.Second)), says(nil)}, want: "0s:1 1m:2 1m:succeeded/answered/"},
		"postponed": {
			first: []step{says(afresh.Postpone(errDown, 10*time.Second)), says(afresh.Postpone(errDown, 0))},
			want:  "0s:1 10s:2 1m10s:3 2m10s:4 4m10s:5 4m10s:failed/exhausted/down",
		},
		"panic and exit": {
			first: []step{func(context.Context) error { panic("oops") }, func(context.Context) error { runtime.Goexit(); return nil }},
			want:  "0s:1 1m:2 3m:3 3m:failed/exhausted/down",
		},
		"nil pointer as an error": {first: []step{says((*apiError)(nil)), says(afresh.Permanent(nil))}, want: "0s:1 1m:2 1m:succeeded/answered/"},
		"time-out": {
			first: []step{func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, says(nil)},
			want:  "0s:1 2m:2 2m:succeeded/answered/",
		},
		"context ignored": {
			first: []step{func(context.Context) error { time.Sleep(time.Hour); return nil }, says(nil)},
			want:  "0s:1 2m2s:2 2m2s:succeeded/answered/",
		},
		"deadline": {deadline: 150 * time.Second, want: "0s:1 1m:2 1m:failed/exhausted/down"},
		"rejected": {first: []step{says(afresh.Reject(errDown))}, want: "0s:1"},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, nil, func(t *testing.T, b backEnd) {
				d := newDiary()
				b.options.Deadline = c.deadline
				job := d.startJob(t, b, afresh.Retry[string]{
					Schedule: afresh.After(time.Minute, 2*time.Minute), OnSuccess: d.callback, OnFailure: d.callback,
					Handle: func(ctx context.Context, task afresh.Task[string]) error {
						if task.Attempt <= len(c.first) {
							return c.first[task.Attempt-1](ctx)
						}
						return errDown
					},
				})
				check(t, job.Add(t.Context(), "k", ""))
				pass(day)
				d.want(t, c.want)
				wantEqual(t, "it is a dead letter", len(deadLetters(t, job.Engine)) == 1, name == "rejected")
			})
		})
	}
}

func TestWhatFollowsAnEnquiry(t *testing.T) {
	type reply struct {
		afresh.Answer
		err error
	}
	pending, silence := reply{Answer: afresh.Pending("p")}, reply{err: errDown}
	for name, c := range map[string]struct {
		replies    []reply // the last one repeats
		unanswered *int
		deadline   time.Duration
		want       string
		dead       bool
	}{
		"stays pending": {replies: []reply{pending}, want: "1m:1 3m:2 6m:3 6m:failed/exhausted/p"},
		"paid":          {replies: []reply{pending, {Answer: afresh.Success("y")}}, want: "1m:1 3m:2 3m:succeeded/answered/y"},
		"declined":      {replies: []reply{{Answer: afresh.Failure("n")}}, want: "1m:1 1m:failed/answered/n"},
		"longer wait":   {replies: []reply{{Answer: afresh.Answer{RetryAfter: time.Hour}}, pending}, want: "1m:1 1h1m:2 1h4m:3 1h4m:failed/exhausted/p"},
		"no answer uses no step": {
			replies: []reply{silence, pending, silence, pending}, want: "1m:1 2m:2 4m:3 6m:4 9m:5 9m:failed/exhausted/p",
		},
		"never answered":          {replies: []reply{silence}, want: "1m:1 2m:2 3m:3 4m:4 5m:5 6m:6", dead: true},
		"every call counts":       {replies: []reply{silence}, unanswered: new(0), want: "1m:1", dead: true},
		"an error is no verdict":  {replies: []reply{{afresh.Failure("n"), afresh.Permanent(errDown)}}, unanswered: new(1), want: "1m:1 2m:2", dead: true},
		"silent up to a deadline": {replies: []reply{silence}, deadline: 150 * time.Second, want: "1m:1 2m:2", dead: true},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, nil, func(t *testing.T, b backEnd) {
				d := newDiary()
				b.options.Deadline = c.deadline
				job := d.startPoll(t, b, afresh.Poll[string]{
					Unanswered: c.unanswered,
					Check: func(_ context.Context, task afresh.Task[string]) (afresh.Answer, error) {
						r := c.replies[min(task.Attempt, len(c.replies))-1]
						return r.Answer, r.err
					},
				})
				check(t, job.Add(t.Context(), "k", ""))
				pass(day)
				d.want(t, c.want)
				wantEqual(t, "it is a dead letter", len(deadLetters(t, job.Engine)) == 1, c.dead)
			})
		})
	}
}

func TestLongWaitsAreNeitherEarlyNorLostToRetention(t *testing.T) {
	on(t, []string{"store", "broker", "ledger"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.MustParseSchedule("899, 900, 901, 13h, 20d"), Handle: alwaysFails})
		check(t, job.Add(t.Context(), "k", ""))
		pass(60 * day) // the dead letter, too, outlives its queue's retention
		d.want(t, "0s:1 14m59s:2 29m59s:3 45m:4 13h45m:5 20d13h45m:6")
		wantEqual(t, "dead letters", len(deadLetters(t, job.Engine)), 1)
	})
}

func TestFIFOTaskDiesBeforeRetentionTakesIt(t *testing.T) {
	on(t, []string{"fifo"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.MustParseSchedule("13h, 20d"), Handle: alwaysFails})
		wantError(t, job.Add(t.Context(), "late", "", afresh.WithDelay(15*day)), afresh.ErrInvalid)
		check(t, job.Add(t.Context(), "k", ""))
		pass(30 * day)
		d.want(t, "0s:1 13h:2")
		wantEqual(t, "the cause names retention", strings.Contains(deadLetters(t, job.Engine)[0].Error, "retention"), true)
	})
}

func TestFIFOGroupWaitsBehindItsHead(t *testing.T) {
	on(t, []string{"fifo"}, func(t *testing.T, b backEnd) {
		for _, name := range []string{"A1", "A2", "B1"} {
			produce(t, b, afresh.Message{Body: []byte(name + "#"), Group: name[:1]})
		}
		d := newDiary()
		d.startJob(t, b, afresh.Retry[string]{
			Schedule: afresh.After(time.Minute),
			Handle: func(_ context.Context, task afresh.Task[string]) error {
				if task.Payload == "A1#" && task.Attempt == 1 {
					return errDown
				}
				return nil
			},
		})
		pass(time.Hour)
		got := d.all()
		wantEqual(t, "after the first two", fmt.Sprint(got[2:]), "[1m:A1#2 1m:A2#1]")
		wantEqual(t, "group B carried on", got[0] == "0s:B1#1" || got[1] == "0s:B1#1", true)
	})
}

func TestJitterOnlyLengthens(t *testing.T) {
	on(t, []string{"store"}, func(t *testing.T, b backEnd) {
		b.options.Jitter = 0.5
		job := newDiary().startJob(t, b, afresh.Retry[string]{Schedule: afresh.After(time.Hour), Handle: alwaysFails})
		for range 200 {
			check(t, job.Add(t.Context(), "", ""))
		}
		pass(0)
		waiting := list(t, job.Engine, afresh.Filter{State: afresh.Waiting})
		first, last := time.Until(waiting[0].Due), time.Until(waiting[199].Due)
		if first < time.Hour || last > 90*time.Minute || last-first < 15*time.Minute {
			t.Errorf("waits range from %v to %v", first, last)
		}
	})
}

func TestEndlessPostponementEndsDeadWithBoundedHistory(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startPoll(t, b, afresh.Poll[string]{Check: func(context.Context, afresh.Task[string]) (afresh.Answer, error) {
			return afresh.Answer{}, afresh.Postpone(fmt.Errorf("429 %s", strings.Repeat("é", 5000)), time.Second)
		}})
		check(t, job.Add(t.Context(), "k", ""))
		pass(3 * day)
		letter := deadLetters(t, job.Engine)[0]
		wantEqual(t, "enquiries", len(d.all()), 100)
		wantEqual(t, "history", fmt.Sprint(len(letter.Attempts), letter.Omitted, letter.Attempts[0].Number, letter.Attempts[11].Number), "12 88 1 100")
		wantEqual(t, "a note's length", len(letter.Attempts[0].Note), 300)
	})
}

func TestCallbackIsRetriedByItselfAndReplayedAlone(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d, calls := newDiary(), newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{
			Handle: func(context.Context, afresh.Task[string]) error { return nil },
			OnSuccess: func(context.Context, afresh.Task[string], afresh.Outcome) error {
				if calls.note(); len(calls.all()) <= 80 {
					return errDown
				}
				return nil
			},
		})
		check(t, job.Add(t.Context(), "k", ""))
		pass(5 * day)
		letter := deadLetters(t, job.Engine)[0]
		wantEqual(t, "the verdict stands", letter.Outcome.Verdict, afresh.Succeeded)
		wantEqual(t, "the last call", calls.all()[79], "2d20h8m15s:")
		_, err := job.Replay(t.Context(), afresh.Selection{Keys: []string{"k"}})
		check(t, err)
		pass(time.Minute)
		d.want(t, "0s:1")
		wantEqual(t, "calls and dead letters", fmt.Sprint(len(calls.all()), len(deadLetters(t, job.Engine))), "81 0")
	})
}

func TestShutdownLetsHandlersFinishAndRepeatsThoseItCutsOff(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		job, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options, Handle: func(ctx context.Context, task afresh.Task[string]) error {
			select {
			case <-time.After(map[string]time.Duration{"quick": 10 * time.Second, "slow": 40 * time.Second}[task.Key]):
				d.note(task.Key, task.Attempt)
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}})
		check(t, err)
		check(t, job.Add(t.Context(), "quick", ""))
		check(t, job.Add(t.Context(), "slow", ""))
		stop := run(t, job.Engine)
		pass(time.Second)
		stop()
		d.note("stopped")
		run(t, job.Engine)
		pass(time.Hour)
		d.want(t, "10s:quick1 21s:stopped 1m1s:slow1")
	})
}

func TestDrainStoresEveryResultBeforeItsDeadline(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		job, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options, Handle: func(ctx context.Context, _ afresh.Task[string]) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		check(t, err)
		check(t, job.Add(t.Context(), "k", ""))
		// A handler that can never finish in the time given must not go round for ever.
		for range 5 {
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			check(t, job.Drain(ctx))
			check(t, ctx.Err())
			cancel()
		}
		wantEqual(t, "dead letters", len(deadLetters(t, job.Engine)), 1)
	})
}

type apiError struct{ code int }

func (e *apiError) Error() string { return fmt.Sprint("code ", e.code) }
