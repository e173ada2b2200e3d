package afresh

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	pauseRefresh = 2 * time.Second // how stale a worker's idea of a pause may be
	maxHold      = time.Hour
)

// brakes hold a job's tasks back without using any step of their schedules.
type brakes struct {
	pauses  PauseSwitch
	queue   string
	breaker Breaker
	limiter *rate.Limiter // nil without a rate

	mu        sync.Mutex
	paused    bool
	checked   time.Time // when paused was last read or set
	heldUntil time.Time
	failures  int       // in a row
	nextProbe time.Time // when an open breaker lets one attempt through
}

func newBrakes(o Options, queue string) *brakes {
	b := &brakes{pauses: o.Pauses, queue: queue, breaker: o.Breaker}
	if o.Rate > 0 {
		b.limiter = rate.NewLimiter(rate.Limit(o.Rate), 1)
	}
	return b
}

// Pause stops the job's workers from starting tasks until [Engine.Resume], also across restarts.
// Other workers notice within two seconds. It needs a ledger, or [Options].Pauses.
func (e *Engine) Pause(ctx context.Context) error {
	return e.failed("pause", "", e.brakes.setPaused(ctx, true))
}

// Resume ends a pause. In this process it also ends a throttle and closes the breaker.
func (e *Engine) Resume(ctx context.Context) error {
	return e.failed("resume", "", e.brakes.setPaused(ctx, false))
}

func (b *brakes) setPaused(ctx context.Context, paused bool) error {
	if b.pauses == nil {
		return errNoLedger
	}
	if err := b.pauses.SetPaused(ctx, b.queue, paused); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.paused, b.checked = paused, time.Now(); !paused {
		b.heldUntil, b.failures = time.Time{}, 0
	}
	return nil
}

// refresh reads the pause switch if the last reading is older than maxAge.
func (b *brakes) refresh(ctx context.Context, maxAge time.Duration) error {
	b.mu.Lock()
	checked := b.checked
	b.mu.Unlock()
	if b.pauses == nil || time.Since(checked) < maxAge {
		return nil
	}
	paused, err := b.pauses.Paused(ctx, b.queue)
	if err != nil {
		return fmt.Errorf("read whether the job is paused: %w", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.checked.Equal(checked) { // or else a newer value has arrived meanwhile
		b.paused, b.checked = paused, time.Now()
	}
	return nil
}

// A braking is the state of the brakes at one moment.
type braking struct {
	paused, open bool
	// until is when attempts may start again, pause aside. It is in the past if they may now.
	until time.Time
}

func (b *brakes) state() braking {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stateLocked()
}

func (b *brakes) stateLocked() braking {
	s := braking{paused: b.paused, until: b.heldUntil}
	if s.open = b.breaker.Failures > 0 && b.failures >= b.breaker.Failures; s.open {
		s.until = later(s.until, b.nextProbe)
	}
	return s
}

// admit returns how long a run must be put off, or 0 if it may start. Only a pause holds a callback.
func (b *brakes) admit(now time.Time, callback bool) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch s := b.stateLocked(); {
	case s.paused:
		return time.Minute
	case callback:
	case s.until.After(now):
		return s.until.Sub(now)
	case s.open:
		b.nextProbe = now.Add(b.breaker.Cooldown)
	}
	return 0
}

// learn takes in how an attempt ended, and reports whether that opened the breaker.
func (b *brakes) learn(r *report) (opened bool) {
	if r.Callback || !r.hold && b.breaker.Failures == 0 {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.hold {
		b.heldUntil = later(b.heldUntil, time.Now().Add(min(r.wait, maxHold)))
	}
	switch r.Result {
	case ResultError, ResultUnanswered:
		b.failures++
		b.nextProbe = time.Now().Add(b.breaker.Cooldown)
		return b.failures == b.breaker.Failures
	case ResultSuccess, ResultPending, ResultPermanent:
		b.failures = 0
	default:
	}
	return false
}
