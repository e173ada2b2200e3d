package afresh

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Get returns what is known about a key, or [ErrNotFound]. Like every call that takes a key, it needs a ledger,
// and otherwise fails with [errors.ErrUnsupported].
func (e *Engine) Get(ctx context.Context, key string) (Info, error) {
	if err := e.checkByKey(key); err != nil {
		return Info{}, e.failed("get", key, err)
	}
	var t record
	held, err := e.lookUp(ctx, key, &t)
	if err != nil {
		return Info{}, e.failed("get", key, err)
	}
	return t.info(held || time.Now().Before(t.lease)).detached(), nil
}

// Resolve gives a key its verdict from outside, as a webhook does, with [Success] or [Failure].
// A worker then runs the callback promptly. The key may be waiting, running or dead; if it is unknown, the verdict
// is stored and a later Add runs only the callback.
//
// Resolving again with the same verdict does nothing. Another verdict is noted in the history and refused
// with [ErrConflict].
func (e *Engine) Resolve(ctx context.Context, key string, answer Answer) error {
	if answer.Verdict != Succeeded && answer.Verdict != Failed {
		return e.failed("resolve", key, fmt.Errorf("%w verdict %q: resolve with a success or a failure", ErrInvalid, answer.Verdict))
	}
	outcome := newOutcome(answer.Verdict, Resolved, answer.Text)
	var standing State
	err := e.update(ctx, key, func(t *record, found, _ bool, now time.Time) error {
		switch standing = t.outcome.Verdict; standing {
		case answer.Verdict:
			return errUnchanged
		case "":
		default:
			t.note(Attempt{Started: now, Result: ResultContradicted, Note: "refused a resolve as " + string(answer.Verdict)})
			return errOnlyNoted
		}
		t.note(Attempt{Started: now, Result: ResultResolved, Note: answer.Text})
		if found {
			e.policy.conclude(t, outcome, now)
		} else {
			t.key, t.added, t.outcome, t.awaitingAdd = key, now, outcome, true
			e.policy.finish(t, now)
		}
		return nil
	})
	if err == nil && standing != "" && standing != answer.Verdict {
		e.options.Logger.Warn("a resolve contradicts the verdict", "key", key, "verdict", standing, "refused", answer.Verdict)
		err = fmt.Errorf("%w: the verdict is already %s", ErrConflict, standing)
	}
	return e.failed("resolve", key, err)
}

// Cancel ends a task without a callback. A handler that this Job is running has its context cancelled.
// A task that has another verdict is refused with [ErrConflict].
func (e *Engine) Cancel(ctx context.Context, key string) error {
	return e.failed("cancel", key, e.update(ctx, key, func(t *record, found, _ bool, now time.Time) error {
		switch {
		case !found:
			return ErrNotFound
		case t.outcome.Verdict == Cancelled:
			return errUnchanged
		case t.outcome.Verdict != "":
			return fmt.Errorf("%w: the verdict is already %s", ErrConflict, t.outcome.Verdict)
		}
		t.note(Attempt{Started: now, Result: ResultCancelled})
		e.policy.conclude(t, Outcome{Verdict: Cancelled}, now)
		return nil
	}))
}

// An edit changes a task. It may be called again, if another write comes first.
type edit func(t *record, found, running bool, now time.Time) error

// An edit returns these to steer update.
var (
	errUnchanged = errors.New("nothing to write")
	errOnlyNoted = errors.New("only the history has changed")
)

// update applies an edit to a key from outside the worker. The task's old message is then out of date.
func (e *Engine) update(ctx context.Context, key string, apply edit) error {
	if err := e.checkByKey(key); err != nil {
		return err
	}
	for {
		var t record
		held, err := e.lookUp(ctx, key, &t)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if e.fenced() && t.unfinished() {
			t.outstanding = later(t.outstanding, t.due)
		} else if e.fenced() && t.phase == dead {
			t.outstanding = later(t.outstanding, time.Now().Add(day)) // time for a renewal to remove the dead letter
		}
		now, overtaken := time.Now(), t.token
		err = apply(&t, err == nil, held || now.Before(t.lease), now)
		noted := errors.Is(err, errOnlyNoted)
		switch {
		case errors.Is(err, errUnchanged):
			return nil
		case err != nil && !noted:
			return err
		}
		err = e.write(ctx, &t, change{inPlace: noted, urgent: true, overtake: t.outcome.Reason == Resolved})
		if err == nil && !noted {
			e.runs.stop(overtaken)
		}
		if !errors.Is(err, ErrStale) {
			return err
		}
	}
}

func (e *Engine) checkByKey(key string) error {
	if e.ledger == nil {
		return errNoLedger
	}
	return checkKey(key)
}
