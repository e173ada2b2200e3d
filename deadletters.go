package afresh

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
)

// parallelCalls is how many tasks a bulk call has in flight, so that back ends can batch them.
const parallelCalls = 256

var (
	errKeepLetter = errors.New("the dead letter is to stay")
	errOrphan     = errors.New("the ledger has no entry for this task: it had a verdict and was forgotten, or workers do not all name the same ledger")
)

// A deadLetter is a message in hand from a broker's dead-letter queue.
type deadLetter struct {
	Delivery
	task record
	// bare means that the message is no task that afresh can read, and moves as it is.
	bare bool
	// recorded means that the ledger has the task as dead; orphan, that it should know the task and does not.
	recorded, orphan bool
	info             Info
	// act, if the scan's visitor sets it, stores whatever takes the letter's place. The letter is then removed.
	act func(ctx context.Context) error
}

// scanDead shows visit each of a broker's dead letters until it returns false.
// On the way it removes those that the ledger has overtaken, by a resolve for instance.
func (e *Engine) scanDead(ctx context.Context, visit func(*deadLetter) bool) error {
	var skipped []Receipt
	actions, scanning := errgroup.WithContext(ctx)
	actions.SetLimit(parallelCalls)
	// A letter in hand is settled even if the caller gives up, or it would stay hidden.
	settling := context.WithoutCancel(ctx)
	var scanErr error
	for d, err := range e.broker.DeadLetters(scanning) {
		if scanErr = err; err != nil {
			break
		}
		letter, show, err := e.openDead(scanning, d)
		scanErr = err
		more := err == nil && (!show || visit(letter))
		if letter.act == nil {
			skipped = append(skipped, d.Receipt)
		} else {
			actions.Go(func() error {
				if err := letter.act(settling); errors.Is(err, errKeepLetter) {
					return d.Release(settling, 0)
				} else if err != nil {
					return errors.Join(err, d.Release(settling, 0))
				}
				return d.Ack(settling)
			})
		}
		if !more {
			break
		}
	}
	var releases errgroup.Group
	releases.SetLimit(parallelCalls)
	for _, receipt := range skipped {
		releases.Go(func() error { return receipt.Release(settling, 0) })
	}
	if err := errors.Join(actions.Wait(), releases.Wait()); err != nil {
		return err
	}
	return scanErr
}

// openDead reads a dead letter. show is false for a copy that does not, or not yet, stand for a dead task.
func (e *Engine) openDead(ctx context.Context, d Delivery) (letter *deadLetter, show bool, err error) {
	letter = &deadLetter{Delivery: d}
	t := &letter.task
	cause, named := "dead-lettered unchanged: the message has no room for afresh's state, or the broker moved it here", true
	if letter.bare = t.decode(&d.Message) != nil || t.phase != dead; !letter.bare {
		cause, named = t.cause, !t.stray
	} else if err := e.read(&d, t); err != nil {
		cause, named = "dead-lettered unchanged: "+err.Error(), false
		t.key = e.adopt(&d, t)
	}
	if e.ledger != nil && named {
		if show, err := e.fenceDead(ctx, letter); !show {
			return letter, false, err
		}
	}
	if t.phase != dead {
		t.kill(cause, d.Sent)
	}
	letter.info = t.info(false).detached()
	if e.traits.DeadRetention > 0 && !d.Sent.IsZero() {
		letter.info.Expires = d.Sent.Add(e.traits.DeadRetention)
	}
	return letter, true, nil
}

// fenceDead compares a dead letter with the ledger, and reports whether it stands for its task.
func (e *Engine) fenceDead(ctx context.Context, letter *deadLetter) (bool, error) {
	t := &letter.task
	based := t.base != 0
	switch place, err := e.fence(ctx, t); {
	case err != nil:
		return false, err
	case place == superseded && !letter.bare, place == live && t.phase == finished:
		letter.act = func(context.Context) error { return nil }
		return false, nil
	case place == live:
		// If the ledger has the task as unfinished, this is its only message, put here without its knowledge.
		letter.bare, letter.recorded = false, t.phase == dead
	case place == proposed && based && !letter.bare:
		return false, nil // its sender has yet to write the ledger, or died and left the task to run again
	case place == forgotten && !letter.bare:
		letter.orphan = true
	}
	return true, nil
}

// RenewDeadLetters sends a fresh copy of each dead letter that is halfway to the end of the broker's retention.
// Run does this by itself. A program that only calls Drain or Process should call it daily.
func (e *Engine) RenewDeadLetters(ctx context.Context) error {
	if e.broker == nil || e.traits.DeadRetention == 0 && e.ledger == nil {
		return nil
	}
	return e.failed("renew dead letters", "", e.scanDead(ctx, func(letter *deadLetter) bool {
		if expires := letter.info.Expires; !expires.IsZero() && time.Until(expires) < e.traits.DeadRetention/2 {
			m := letter.Message
			m.Dead = true
			letter.act = func(ctx context.Context) error { return e.broker.Send(ctx, e.copyOf(m)) }
		}
		return true
	}))
}

func (e *Engine) renewRegularly(ctx context.Context) {
	interval := 6 * time.Hour
	if e.traits.DeadRetention > 0 {
		interval = min(interval, e.traits.DeadRetention/8)
	}
	// The first pass comes early, for workers that never live a whole interval.
	for wait := min(interval, 5*time.Minute); sleep(ctx, wait); wait = interval {
		if err := e.RenewDeadLetters(ctx); err != nil && ctx.Err() == nil {
			e.options.Logger.Warn("cannot renew dead letters", "error", err)
		}
	}
}
