package afresh

import (
	"fmt"
	"time"
)

// A policy decides what follows each event in a task's life. Its methods are pure functions.
type policy struct {
	schedule   Schedule
	poll       bool
	unanswered int
	jitter     float64
	deadline   time.Duration
	keep       time.Duration
	// These say which verdicts have a callback.
	onSuccess, onFailure bool
}

const (
	maxPostponed        = 100
	maxCallbackFailures = 80 // about three days
	// A task that was interrupted this often in a row runs alone, so that the next crash can be blamed on it.
	suspectAfter   = 2
	maxInterrupted = suspectAfter + 3
)

// A report is how one run ended.
type report struct {
	Attempt               // Note is the whole error or answer
	wait    time.Duration // the least that the next wait may be
	hold    bool          // the whole job is to wait
	luck    float64       // from 0 to 1, for jitter
}

func (r report) ended() time.Time { return r.Started.Add(r.Duration) }

// plan adds a poll's first wait, which counts from when the task was added.
func (p policy) plan(t record, luck float64) record {
	if p.poll && t.phase == attempting {
		t.due = later(t.due, t.started.Add(p.jittered(p.schedule[0], luck)))
	}
	t.planned = true
	return t
}

// after returns the task as it stands after a run of its handler or callback.
func (p policy) after(t record, r report) record {
	t = t.noting(r.Attempt)
	t.lease = time.Time{}
	if r.Result == ResultInterrupted {
		if t.interrupted++; t.interrupted >= maxInterrupted {
			return t.killed("the worker stopped or died each time it ran this task, also when it ran alone", r.ended())
		}
		return t
	}
	t.interrupted = 0
	switch {
	case r.Result == ResultRejected:
		return t.killed(r.Note, r.ended())
	case r.Callback:
		return p.afterCallback(t, r)
	default:
		return p.afterAttempt(t, r)
	}
}

func (p policy) afterAttempt(t record, r report) record {
	t.attempts++
	now := r.ended()
	switch r.Result {
	case ResultSuccess:
		return p.decided(t, newOutcome(Succeeded, Answered, r.Note), now)
	case ResultPermanent:
		return p.failed(t, Answered, r)
	case ResultPostponed:
		wait := r.wait
		if wait == 0 {
			wait = p.presentWait(t)
		}
		t.postponed++
		t.due = now.Add(p.jittered(max(wait, doubling(100*time.Millisecond, t.postponed, 15*time.Minute)), r.luck))
		if t.postponed >= maxPostponed || p.late(t) {
			return t.killed("postponed for too long: "+r.Note, now)
		}
		return t
	case ResultUnanswered:
		t.unanswered++
		t.due = now.Add(p.jittered(max(r.wait, p.presentWait(t)), r.luck))
		if t.unanswered > p.unanswered || p.late(t) {
			return t.killed("no answer: "+r.Note, now)
		}
		return t
	default:
		return p.useStep(t, r)
	}
}

func (p policy) useStep(t record, r report) record {
	t.unanswered, t.postponed = 0, 0
	next := t.step
	if t.step++; p.poll {
		next++ // a poll spent its first wait before it first asked
	}
	if next >= len(p.schedule) {
		return p.failed(t, Exhausted, r)
	}
	t.due = r.ended().Add(p.jittered(max(r.wait, p.schedule[next]), r.luck))
	if p.late(t) {
		return p.failed(t, Exhausted, r)
	}
	return t
}

func (p policy) afterCallback(t record, r report) record {
	now := r.ended()
	if r.Result == ResultSuccess {
		return p.finish(t, now)
	}
	if t.callbackFailures++; r.Result == ResultPermanent || t.callbackFailures >= maxCallbackFailures {
		return t.killed("the callback failed: "+r.Note, now)
	}
	t.due = now.Add(max(r.wait, doubling(time.Second, t.callbackFailures, time.Hour)))
	return t
}

// failed ends a task that did not succeed. Without a failure callback nobody would learn of it, so it is a dead letter.
func (p policy) failed(t record, reason Reason, r report) record {
	switch {
	case p.onFailure:
		return p.decided(t, newOutcome(Failed, reason, r.Note), r.ended())
	case !p.poll:
		return t.killed(r.Note, r.ended())
	case reason == Answered:
		return t.killed("the answer was a failure, and the job has no failure callback", r.ended())
	default:
		return t.killed("still pending at the end of the schedule, and the job has no failure callback", r.ended())
	}
}

// decided gives a task its verdict.
func (p policy) decided(t record, o Outcome, now time.Time) record {
	t.outcome, t.cause, t.lease, t.interrupted = o, "", time.Time{}, 0
	if !p.hasCallback(o.Verdict) {
		return p.finish(t, now)
	}
	t.phase, t.due, t.expires = calling, now, time.Time{}
	return t
}

func (p policy) hasCallback(verdict State) bool {
	return verdict == Succeeded && p.onSuccess || verdict == Failed && p.onFailure
}

// finish keeps the key until well after any overtaken message has arrived, so that the message finds it.
func (p policy) finish(t record, now time.Time) record {
	t.phase, t.due, t.lease, t.cause = finished, now, time.Time{}, ""
	t.expires = later(now, t.outstanding).Add(p.keep)
	return t
}

// joined is a new task that meets the verdict that was stored for its key beforehand.
func (p policy) joined(t, early record, now time.Time) record {
	t.history, t.omitted, t.planned = early.history, early.omitted, true
	return p.decided(t, early.outcome, now)
}

func (t record) killed(cause string, now time.Time) record {
	t.phase, t.cause, t.due, t.lease = dead, cut(cause, maxNote), now, time.Time{}
	return t
}

// replayed restarts a dead letter's schedule, or only its callback if that is what died. It is due at once.
func (t record) replayed(now time.Time) record {
	t = t.noting(Attempt{Started: now, Result: ResultReplayed})
	t.unanswered, t.postponed, t.interrupted, t.callbackFailures = 0, 0, 0, 0
	t.phase, t.cause, t.due, t.planned = calling, "", now, true
	if t.outcome.Verdict == "" {
		t.phase, t.attempts, t.step, t.started = attempting, 0, 0, now
	}
	return t
}

// presentWait is the wait of the step that the task is on.
func (p policy) presentWait(t record) time.Duration {
	if len(p.schedule) == 0 {
		return time.Second
	}
	return p.schedule[min(t.step, len(p.schedule)-1)]
}

func (p policy) late(t record) bool { return p.deadline > 0 && t.due.Sub(t.started) > p.deadline }

func (p policy) jittered(wait time.Duration, luck float64) time.Duration {
	return wait + time.Duration(float64(wait)*p.jitter*luck)
}

func (p policy) validate() error {
	switch {
	case p.poll && len(p.schedule) == 0:
		return fmt.Errorf("a poll needs a schedule with at least one wait, such as %q", "1m, 2m, 3m")
	case p.unanswered < 0:
		return fmt.Errorf("unanswered is %d: use 0 or more", p.unanswered)
	case p.deadline > 0 && len(p.schedule) > 0 && p.schedule[0] > p.deadline:
		return fmt.Errorf("the deadline, %s, is shorter than the first wait: lengthen it", FormatDuration(p.deadline))
	}
	return p.schedule.validate()
}

// doubling is the nth of a series of waits, counted from 1.
func doubling(first time.Duration, n int, limit time.Duration) time.Duration {
	return min(first<<min(n-1, 20), limit)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
