package afresh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"
)

// Options are the settings that plain jobs and polls share. The zero value is ready to use.
type Options struct {
	// Name labels the job in tasks, logs and metrics. The default is the queue's name.
	Name string
	// Ledger gives a job on a broker one verdict per key, and the calls that take a key.
	// A poll, a failure callback and an ordered queue need one, though the first two may say [NoLedger].
	// Leave it out on a [Store].
	Ledger Ledger
	// Pauses remembers Pause. The default is the ledger.
	Pauses PauseSwitch

	// Concurrency is how many tasks one worker runs at once. The default is 32.
	Concurrency int
	// Timeout limits one run of a handler or callback. The default is a minute.
	Timeout time.Duration
	// Grace is how long running tasks may go on after Run's context ends. The default is 20 seconds.
	Grace time.Duration

	// Jitter lengthens each wait by a random share of itself, up to this: 0.2 is up to 20%.
	Jitter float64
	// Deadline ends the schedule early: no retry is planned for later than this after the task was added.
	Deadline time.Duration
	// Keep is how long a finished key is remembered. The default is 14 days.
	Keep time.Duration

	// Rate is the most attempts that one worker starts in a second. Zero means no limit.
	Rate float64
	// Breaker stops attempts while the other side is down.
	Breaker Breaker

	// Logger gets dead letters and back-end faults and, at debug level, every attempt. It never gets a payload
	// or an answer. The default is [slog.Default].
	Logger *slog.Logger
	// Hooks observe the job, for metrics and traces.
	Hooks []Hooks
}

// A Breaker opens after Failures attempts in a row have ended in an error or without an answer.
// While it is open, tasks wait and use no steps, and one is tried after each Cooldown. The zero Breaker is off.
type Breaker struct {
	Failures int
	// Cooldown is 30 seconds by default.
	Cooldown time.Duration
}

// Hooks observe a job. Any of them may be nil. They run on the task's goroutine, so they must be quick.
type Hooks struct {
	// Trace returns the trace context that Add stores with a task, up to 1 KiB.
	Trace func(ctx context.Context) string
	// Start is called before a handler or callback, and returns the context for it.
	Start func(ctx context.Context, e Event) context.Context
	// End is called when that run has ended, with Start's context.
	End func(ctx context.Context, e Event)
}

// An Event is one run of a handler or callback. Duration, Result and Note are set only for Hooks.End.
type Event struct {
	Attempt
	Job, Key string
	// Due is when the run was due, so Started.Sub(Due) is its lateness.
	Due time.Time
	// Trace is what Hooks.Trace returned when the task was added.
	Trace string
}

const maxConcurrency = 100_000

func (o Options) withDefaults(queue Traits) (Options, error) {
	switch {
	case o.Concurrency < 0 || o.Concurrency > maxConcurrency:
		return o, fmt.Errorf("concurrency is %d: use 1 to %d", o.Concurrency, maxConcurrency)
	case !(o.Jitter >= 0 && o.Jitter <= 1):
		return o, fmt.Errorf("jitter is %v: use a share from 0 to 1, such as 0.2", o.Jitter)
	case !(o.Rate >= 0) || math.IsInf(o.Rate, 0):
		return o, fmt.Errorf("rate is %v: use a number of attempts a second, or 0 for no limit", o.Rate)
	case o.Breaker.Failures < 0 || o.Breaker.Failures == 0 && o.Breaker.Cooldown != 0:
		return o, errors.New("the breaker needs a number of failures of 1 or more")
	}
	durations := []time.Duration{o.Timeout, o.Grace, o.Deadline, o.Keep, o.Breaker.Cooldown}
	for i, name := range []string{"timeout", "grace", "deadline", "keep", "the breaker's cooldown"} {
		if durations[i] < 0 || durations[i] > MaxWait {
			return o, fmt.Errorf("%s is %v: use a duration from 0 to %s", name, durations[i], FormatDuration(MaxWait))
		}
	}
	o.Name = cmp.Or(o.Name, queue.Name)
	o.Concurrency = cmp.Or(o.Concurrency, 32)
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.Grace = cmp.Or(o.Grace, 20*time.Second)
	o.Keep = cmp.Or(o.Keep, 14*day)
	o.Breaker.Cooldown = cmp.Or(o.Breaker.Cooldown, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.Default()).With("job", o.Name)
	return o, nil
}
