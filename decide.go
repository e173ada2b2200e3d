package afresh

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// A policy decides what follows each event in a task's life. Its methods are pure: they read no clock, draw no
// chance and do no I/O, and their only result is the record that they are given to fill in.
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
	maxInterrupted      = 5  // in a row, of which the last three were alone
)

// A report is how one run ended.
type report struct {
	Attempt               // Note is the whole error or answer
	wait    time.Duration // the least that the next wait may be
	hold    bool          // the whole job is to wait
	luck    float64       // from 0 to 1, for jitter
}

// ended is a wall time only, as Duration may hold a jump that the monotonic clock did not make.
func (r *report) ended() time.Time { return r.Started.Add(r.Duration).Round(0) }

// plan adds a poll's first wait, which counts from when the task was added.
func (p *policy) plan(t *record, luck float64) {
	if p.poll && t.phase == attempting {
		t.due = later(t.due, t.started.Add(p.jittered(p.schedule[0], luck)))
	}
	t.planned = true
}

// after moves a task on from a run of its handler or callback.
func (p *policy) after(t *record, r *report) {
	t.note(r.Attempt)
	t.lease = time.Time{}
	if r.Result == ResultInterrupted {
		t.due = later(t.due, r.ended().Add(r.wait))
		if t.interrupted++; t.interrupted >= maxInterrupted {
			t.kill("the worker stopped or died each time it ran this task, also when it ran alone", r.ended())
		}
		return
	}
	t.interrupted = 0
	switch {
	case r.Result == ResultRejected:
		t.kill(r.Note, r.ended())
	case r.Callback:
		p.afterCallback(t, r)
	default:
		p.afterAttempt(t, r)
	}
}

func (p *policy) afterAttempt(t *record, r *report) {
	t.attempts++
	now := r.ended()
	switch r.Result {
	case ResultSuccess:
		p.conclude(t, newOutcome(Succeeded, Answered, r.Note), now)
	case ResultPermanent:
		p.fail(t, Answered, r)
	case ResultPostponed:
		t.postponed++
		wait := max(cmp.Or(r.wait, p.presentWait(t)), doubling(100*time.Millisecond, t.postponed, 15*time.Minute))
		t.due = now.Add(p.jittered(wait, r.luck))
		if t.postponed >= maxPostponed || p.late(t) {
			t.kill("postponed for too long: "+r.Note, now)
		}
	case ResultUnanswered:
		t.unanswered++
		t.due = now.Add(p.jittered(max(r.wait, p.presentWait(t)), r.luck))
		if t.unanswered > p.unanswered || p.late(t) {
			t.kill("no answer: "+r.Note, now)
		}
	default:
		p.useStep(t, r)
	}
}

func (p *policy) useStep(t *record, r *report) {
	t.unanswered, t.postponed = 0, 0
	next := t.step
	if t.step++; p.poll {
		next++ // a poll spent its first wait before it first asked
	}
	if next < len(p.schedule) {
		t.due = r.ended().Add(p.jittered(max(r.wait, p.schedule[next]), r.luck))
	}
	if next >= len(p.schedule) || p.late(t) {
		p.fail(t, Exhausted, r)
	}
}

func (p *policy) afterCallback(t *record, r *report) {
	now := r.ended()
	switch {
	case r.Result == ResultSuccess:
		p.finish(t, now)
	case r.Result == ResultPermanent || t.callbackFailures+1 >= maxCallbackFailures:
		t.kill("the callback failed: "+r.Note, now)
	default:
		t.callbackFailures++
		t.due = now.Add(max(r.wait, doubling(time.Second, t.callbackFailures, time.Hour)))
	}
}

// fail ends a task that did not succeed. Without a failure callback nobody would learn of it, so it is a dead letter.
func (p *policy) fail(t *record, reason Reason, r *report) {
	switch {
	case p.onFailure:
		p.conclude(t, newOutcome(Failed, reason, r.Note), r.ended())
	case !p.poll:
		t.kill(r.Note, r.ended())
	case reason == Answered:
		t.kill("the answer was a failure, and the job has no failure callback", r.ended())
	default:
		t.kill("still pending at the end of the schedule, and the job has no failure callback", r.ended())
	}
}

// conclude gives a task its verdict.
func (p *policy) conclude(t *record, o Outcome, now time.Time) {
	t.outcome, t.cause, t.lease, t.interrupted, t.planned = o, "", time.Time{}, 0, true
	if t.phase, t.due = calling, now; !p.hasCallback(o.Verdict) {
		p.finish(t, now)
	}
}

func (p *policy) hasCallback(verdict State) bool {
	return verdict == Succeeded && p.onSuccess || verdict == Failed && p.onFailure
}

// finish keeps the key until well after any overtaken message has arrived, so that the message finds it.
func (p *policy) finish(t *record, now time.Time) {
	t.phase, t.due, t.lease, t.cause = finished, now, time.Time{}, ""
	t.expires = later(now, t.outstanding).Add(p.keep)
}

// join gives a new task the verdict that was stored for its key beforehand.
func (p *policy) join(t, early *record, now time.Time) {
	t.history, t.omitted = early.history, early.omitted
	p.conclude(t, early.outcome, now)
}

func (t *record) kill(cause string, now time.Time) {
	t.phase, t.cause, t.due, t.lease = dead, cut(cause, maxNote), now, time.Time{}
}

// replay restarts a dead letter's schedule, or only its callback if that is what died. It is due at once.
func (t *record) replay(now time.Time) {
	t.note(Attempt{Started: now, Result: ResultReplayed})
	t.unanswered, t.postponed, t.interrupted, t.callbackFailures = 0, 0, 0, 0
	t.phase, t.cause, t.due, t.planned = calling, "", now, true
	if t.outcome.Verdict == "" {
		t.phase, t.attempts, t.step, t.started = attempting, 0, 0, now
	}
}

// presentWait is the wait of the step that the task is on.
func (p *policy) presentWait(t *record) time.Duration {
	if len(p.schedule) == 0 {
		return time.Second
	}
	return p.schedule[min(t.step, len(p.schedule)-1)]
}

func (p *policy) late(t *record) bool { return p.deadline > 0 && t.due.Sub(t.started) > p.deadline }

func (p *policy) jittered(wait time.Duration, luck float64) time.Duration {
	return wait + time.Duration(float64(wait)*p.jitter*luck)
}

func (p *policy) validate() error {
	switch {
	case p.poll && len(p.schedule) == 0:
		return errors.New(`a poll needs a schedule with at least one wait, such as "1m, 2m, 3m"`)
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
