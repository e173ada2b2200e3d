package afresh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"
)

// leaseMargin is how long a lease outlasts its run's time-out, for storing the result.
const leaseMargin = 10 * time.Second

// runTask runs the handler and, if that brings a verdict, the callback. It returns the task as last stored,
// and the change that is still to be stored.
func (h *holding) runTask(t record, r *run) (record, func(record) record, error) {
	var err error
	// A claim that was held up for long has too little of its lease left.
	for h.fenced() && time.Until(t.lease) < h.runLimit() {
		if t, err = h.advance(t, h.claimed, true); err != nil {
			return t, nil, err
		}
	}
	for {
		if t.phase == calling && !h.policy.hasCallback(t.outcome.Verdict) {
			return t, func(t record) record { return h.policy.finish(t, time.Now()) }, nil
		}
		result := h.invoke(t, r)
		decide := func(t record) record { return h.policy.after(t, result) }
		if t.phase == calling || !h.policy.onSuccess && !h.policy.onFailure || decide(t).phase != calling {
			return t, decide, nil
		}
		// The verdict is stored before its callback runs. That write is also the callback's claim.
		if h.ledger == nil {
			t = decide(t)
		} else if t, err = h.advance(t, func(t record) record { return h.claimed(decide(t)) }, true); err != nil {
			return t, nil, err
		}
		if h.handling.Err() != nil {
			return t, unclaimed, nil
		}
	}
}

// runLimit is the longest that a run which starts now can take.
func (h *holding) runLimit() time.Duration {
	if deadline, ok := h.stop.Deadline(); ok && h.mode != forever {
		return max(min(h.options.Timeout, time.Until(deadline)), 0) + time.Millisecond
	}
	return h.options.Timeout
}

func (h *holding) claimed(t record) record {
	if h.fenced() {
		t.lease = time.Now().Add(h.runLimit() + leaseMargin)
	}
	return t
}

func unclaimed(t record) record {
	t.lease = time.Time{}
	return t
}

// nextRun is the start of the history's line for whatever runs next.
func (t record) nextRun(now time.Time) Attempt {
	if t.phase == calling {
		return Attempt{Callback: true, Started: now}
	}
	return Attempt{Number: t.attempts + 1, Started: now}
}

// invoke runs the task's handler or callback once, and tells the brakes and the hooks.
func (h *holding) invoke(t record, r *run) report {
	event := Event{Attempt: t.nextRun(time.Now()), Job: h.options.Name, Key: t.key, Due: t.due, Trace: t.trace}
	ctx := h.handling
	for _, hooks := range h.options.Hooks {
		if hooks.Start != nil {
			ctx = hooks.Start(ctx, event)
		}
	}
	answer, err := h.call(ctx, t, r)
	event.Duration = time.Since(event.Started)
	result := h.judge(event.Attempt, answer, err)

	h.load.ran(event.Duration, t.interrupted >= suspectAfter)
	if h.brakes.learn(result) {
		h.options.Logger.Warn("the breaker is open", "failures", h.options.Breaker.Failures)
	}
	event.Attempt = result.Attempt
	event.Note = cut(event.Note, maxNote)
	for _, hooks := range h.options.Hooks {
		if hooks.End != nil {
			hooks.End(ctx, event)
		}
	}
	h.logRun(ctx, event, err)
	return result
}

// logRun leaves out errors' texts, which may quote a payload. The task's history has them.
func (h *holding) logRun(ctx context.Context, e Event, err error) {
	log := h.options.Logger
	if p, ok := errors.AsType[*panicError](err); ok {
		log.ErrorContext(ctx, "the handler panicked", "key", e.Key, "attempt", e.Number, "stack", string(p.stack))
	}
	if log.Enabled(ctx, slog.LevelDebug) {
		log.DebugContext(ctx, "ran", "key", e.Key, "attempt", e.Number, "callback", e.Callback, "result", e.Result, "duration", e.Duration)
	}
}

// call runs user code on a goroutine of its own, so that code which ignores its context cannot hold the task for ever.
func (h *holding) call(ctx context.Context, t record, r *run) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, h.options.Timeout)
	defer cancel()
	if !h.runs.watch(r, cancel) {
		return Answer{}, context.Canceled
	}
	type reply struct {
		answer Answer
		err    error
	}
	replies := make(chan reply, 1)
	handle, outcome := h.handlers.attempt, t.outcome
	task := h.task(t, t.attempts+1)
	if t.phase == calling {
		callback := h.handlers.onFailure
		if outcome.Verdict == Succeeded {
			callback = h.handlers.onSuccess
		}
		task.Attempt--
		handle = func(ctx context.Context, task Task[[]byte]) (Answer, error) {
			return Success(""), callback(ctx, task, outcome)
		}
	}
	go func() {
		got := reply{err: errExited}
		defer func() { replies <- got }()
		defer recoverInto(&got.err)
		got.answer, got.err = handle(ctx, task)
	}()
	select {
	case got := <-replies:
		return got.answer, got.err
	case <-ctx.Done():
	}
	select {
	case got := <-replies:
		return got.answer, got.err
	case <-time.After(h.overstay):
		return Answer{}, fmt.Errorf("the handler did not return when its context ended: %w", ctx.Err())
	}
}

// judge turns what a handler or callback returned into a result.
func (h *holding) judge(line Attempt, answer Answer, err error) report {
	r := report{Attempt: line, luck: rand.Float64()}
	enquiry := h.policy.poll && !line.Callback
	if err == nil {
		r.Note, r.wait = answer.Text, answer.RetryAfter
		switch answer.Verdict {
		case Succeeded:
			r.Result = ResultSuccess
		case Failed:
			r.Result = ResultPermanent
		case "":
			r.Result = ResultPending
		default:
			r.Result, r.Note = ResultUnanswered, fmt.Sprintf("the check gave the verdict %q: return Success, Failure or Pending", answer.Verdict)
		}
	} else {
		r.Result, r.Note = ResultError, err.Error()
		if s, ok := errors.AsType[*steered](err); ok {
			r.Result, r.wait, r.hold = s.result, s.wait, s.hold
		}
		switch {
		case h.handling.Err() != nil:
			r.Result = ResultInterrupted
		case enquiry && (r.Result == ResultError || r.Result == ResultPermanent):
			r.Result = ResultUnanswered
		}
	}
	r.wait = min(max(r.wait, 0), MaxWait)
	return r
}

var errExited = errors.New("the handler's goroutine exited")

type panicError struct {
	value string
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.value }

func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = &panicError{value: fmt.Sprint(value), stack: debug.Stack()}
	}
}

// runs lets a resolve or cancel stop the task's handler, if that runs in this process.
type runs struct {
	mu      sync.Mutex
	byToken map[uint64]*run
}

type run struct {
	token   uint64
	stopped bool
	cancel  context.CancelFunc
}

func (rs *runs) begin(token uint64) *run {
	r := &run{token: token}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byToken == nil {
		rs.byToken = map[uint64]*run{}
	}
	rs.byToken[token] = r
	return r
}

// watch arranges for stop to call cancel. It reports false if the run was stopped already.
func (rs *runs) watch(r *run, cancel context.CancelFunc) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.cancel = cancel
	return !r.stopped
}

func (rs *runs) end(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byToken[r.token] == r {
		delete(rs.byToken, r.token)
	}
}

func (rs *runs) stop(token uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byToken[token]; r != nil {
		if r.stopped = true; r.cancel != nil {
			r.cancel()
		}
	}
}
