package afresh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"
)

// leaseMargin is how long a lease outlasts its run's time-out, for storing the result.
const leaseMargin = 10 * time.Second

// runTask runs the handler and, if that brings a verdict, the callback.
// It returns the report that is still to be stored, or nil if the last thing due did not run.
func (h *holding) runTask() (*report, error) {
	t := &h.t
	// A claim that was held up for long has too little of its lease left.
	for h.needsClaim(t) && time.Until(t.lease) < h.runLimit() {
		if err := h.advance(h.claim, true); err != nil {
			return nil, err
		}
	}
	if t.phase == attempting {
		r := h.invoke()
		if !h.policy.onSuccess && !h.policy.onFailure {
			return r, nil
		}
		h.next = *t
		if h.policy.after(&h.next, r); h.next.phase != calling {
			return r, nil
		}
		// The verdict is stored before its callback runs. That write is also the callback's claim.
		if h.ledger == nil {
			*t = h.next
		} else if err := h.advance(func(t *record) { h.policy.after(t, r); h.claim(t) }, true); err != nil {
			return nil, err
		}
	}
	if !h.policy.hasCallback(t.outcome.Verdict) || h.handling.Err() != nil {
		return nil, nil
	}
	return h.invoke(), nil
}

// afterRun is the step that follows runTask.
func (h *holding) afterRun(t *record, last *report) {
	switch {
	case last != nil:
		h.policy.after(t, last)
	case h.policy.hasCallback(t.outcome.Verdict):
		t.unclaim()
	default:
		h.policy.finish(t, time.Now())
	}
}

// runLimit is the longest that a run which starts now can take.
func (h *holding) runLimit() time.Duration {
	if deadline, ok := h.stop.Deadline(); ok && h.mode != forever {
		return max(min(h.options.Timeout, time.Until(deadline)), 0) + time.Millisecond
	}
	return h.options.Timeout
}

// needsClaim is false where the queue's own hold on the task is enough. Even on a Store, a claim proves that a suspect
// had started, and that a task which waited for the rate was not cancelled meanwhile.
func (h *holding) needsClaim(t *record) bool {
	return h.fenced() || h.store != nil && (t.interrupted >= suspectAfter || h.brakes.limiter != nil)
}

func (h *holding) claim(t *record) {
	if h.needsClaim(t) {
		t.lease = time.Now().Add(h.runLimit() + leaseMargin)
	}
}

func (t *record) unclaim() { t.lease = time.Time{} }

// nextRun is the start of the history's line for whatever runs next.
func (t *record) nextRun(now time.Time) Attempt {
	if t.phase == calling {
		return Attempt{Callback: true, Started: now}
	}
	return Attempt{Number: t.attempts + 1, Started: now}
}

// invoke runs the task's handler or callback once, and tells the brakes and the hooks.
func (h *holding) invoke() *report {
	r := &h.report
	*r = report{Attempt: h.t.nextRun(time.Now()), luck: rand.Float64()}
	ctx := h.handling
	for _, hooks := range h.options.Hooks {
		if hooks.Start != nil {
			ctx = hooks.Start(ctx, h.event())
		}
	}
	answer, err := h.call(ctx)
	r.Duration = longestSince(r.Started)
	h.judge(r, answer, err)

	if h.brakes.learn(r) {
		h.options.Logger.Warn("the breaker is open", "failures", h.options.Breaker.Failures)
	}
	for _, hooks := range h.options.Hooks {
		if hooks.End != nil {
			hooks.End(ctx, h.event())
		}
	}
	h.logRun(ctx, err)
	return r
}

// longestSince is time.Since on whichever clock has moved more. The next wait counts from the start plus this, and is
// stored as a wall time, so it would be cut short by a suspended machine, or a stall between the two readings of time.Now.
func longestSince(start time.Time) time.Duration {
	now := time.Now()
	return max(now.Sub(start), now.Round(0).Sub(start))
}

func (h *holding) event() Event {
	e := Event{Attempt: h.report.Attempt, Job: h.options.Name, Key: h.t.key, Due: h.t.due, Trace: h.t.trace}
	e.Note = cut(e.Note, maxNote)
	return e
}

// logRun leaves out errors' texts, which may quote a payload. The task's history has them.
func (h *holding) logRun(ctx context.Context, err error) {
	log, e := h.options.Logger, &h.report
	if p, ok := errors.AsType[*panicError](err); ok {
		log.ErrorContext(ctx, "the handler panicked", "key", h.t.key, "attempt", e.Number, "stack", string(p.stack))
	}
	if log.Enabled(ctx, slog.LevelDebug) {
		log.DebugContext(ctx, "ran", "key", h.t.key, "attempt", e.Number, "callback", e.Callback, "result", e.Result, "duration", e.Duration)
	}
}

// judge turns what a handler or callback returned into a result.
func (h *holding) judge(r *report, answer Answer, err error) {
	enquiry := h.policy.poll && !r.Callback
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
}
