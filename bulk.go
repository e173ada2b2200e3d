package afresh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Selection names the tasks for Replay, Drop or Retry: by Keys, by a filter, or All. An empty one is refused.
type Selection struct {
	Keys []string
	// Error, Since and Match are as in a [Filter].
	Error string
	Since time.Time
	Match func(Info) bool
	All   bool
	// DryRun counts the tasks and changes nothing.
	DryRun bool
	// Each, if set, is called for each task that was acted on, one call at a time.
	Each func(key string)
}

// Replay makes dead letters due now with their schedules restarted, or only their callbacks if that is what died.
// Like Drop and Retry, it returns how many tasks it acted on, also with an error. A key that is unknown or in another
// state does not stop the rest, and is reported with [ErrNotFound] or [ErrConflict].
func (e *Engine) Replay(ctx context.Context, s Selection) (int, error) {
	return e.bulk(ctx, s, action{name: "replay", from: Dead, step: (*record).replay, resend: true})
}

// Drop gives up on dead letters. With a ledger each becomes cancelled, or keeps the verdict whose callback died.
func (e *Engine) Drop(ctx context.Context, s Selection) (int, error) {
	return e.bulk(ctx, s, action{name: "drop", from: Dead, step: func(t *record, now time.Time) {
		if t.outcome.Verdict == "" {
			t.outcome.Verdict = Cancelled
		}
		t.note(Attempt{Started: now, Result: ResultDropped})
		e.policy.finish(t, now)
	}})
}

// Retry makes waiting tasks due now. It is the one exception to "never early".
// On a broker it takes only keys, and needs a ledger.
func (e *Engine) Retry(ctx context.Context, s Selection) (int, error) {
	if e.traits.Ordered {
		return 0, e.failed("retry", "", fmt.Errorf("%w: a FIFO queue cannot release a waiting message: resolve or cancel the task", errors.ErrUnsupported))
	}
	return e.bulk(ctx, s, action{name: "retry", from: Waiting, step: func(t *record, now time.Time) {
		if t.planned = true; now.Before(t.due) {
			t.due = now
		}
		t.unclaim()
	}})
}

// An action is what a bulk call does to each task.
type action struct {
	name   string
	from   State
	step   func(*record, time.Time)
	resend bool // a dead letter that is no task goes back to the queue
}

// A sweep is one bulk call in progress.
type sweep struct {
	*Engine
	Selection
	action
	began time.Time

	mu      sync.Mutex
	done    int
	refused []error
}

func (e *Engine) bulk(ctx context.Context, s Selection, a action) (int, error) {
	w := &sweep{Engine: e, Selection: s, action: a, began: time.Now()}
	var err error
	switch filtered := s.Error != "" || !s.Since.IsZero() || s.Match != nil; {
	case len(s.Keys) == 0 && !filtered && !s.All:
		err = fmt.Errorf("%w selection: name keys, a filter, or all", ErrInvalid)
	case len(s.Keys) > 0 && (filtered || s.All):
		err = fmt.Errorf("%w selection: name keys or else a filter or all, not both", ErrInvalid)
	case e.broker != nil && a.from == Dead:
		err = w.overDeadLetters(ctx)
	case len(s.Keys) > 0:
		err = w.overKeys(ctx, slices.Compact(slices.Sorted(slices.Values(s.Keys))))
	case e.store != nil:
		err = w.overStore(ctx)
	default:
		err = errCannotList
	}
	return w.done, e.failed(a.name, "", errors.Join(append(w.refused, err)...))
}

func (w *sweep) filter() Filter {
	return Filter{State: w.from, Error: w.Error, Since: w.Since, Match: w.Match}
}

func (w *sweep) count(key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done++; w.Each != nil {
		w.Each(key)
	}
}

func (w *sweep) refuse(key string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.refused) < 10 {
		w.refused = append(w.refused, fmt.Errorf("%.80q: %w", key, err))
	}
}

// apply acts on one key in the ledger.
func (w *sweep) apply(ctx context.Context, key string) error {
	var edited uint64 // the token of the task as this call first changed it
	err := w.update(ctx, key, func(t *record, found, running bool, now time.Time) error {
		switch state := t.info(running).State; {
		case !found:
			return ErrNotFound
		case edited != 0 && t.token != edited:
			return errUnchanged // a worker took the message, and moved on, before the ledger was written
		case w.from == Dead && t.phase != dead, w.from == Waiting && (!t.unfinished() || running):
			return fmt.Errorf("%w: the task is %s, not %s", ErrConflict, state, w.from)
		case len(w.Keys) == 0 && t.updated().After(w.began):
			return ErrConflict // it has run since this call began, perhaps because of it
		case w.DryRun:
			return errUnchanged
		case w.store != nil && w.from == Waiting && t.planned && !t.due.After(now):
			return errUnchanged // a worker may be taking it this moment, and a write would void that run
		}
		edited = t.token
		w.step(t, now)
		return nil
	})
	switch {
	case err == nil:
		w.count(key)
	case !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrConflict):
		return err
	case len(w.Keys) > 0: // a listed task that has since moved on is no fault
		w.refuse(key, err)
	}
	return nil
}

func (w *sweep) overKeys(ctx context.Context, keys []string) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for _, key := range keys {
		calls.Go(func() error { return w.apply(ctx, key) })
	}
	return calls.Wait()
}

func (w *sweep) overStore(ctx context.Context) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	listErr := w.listStore(ctx, w.filter(), func(info Info) bool {
		if w.DryRun {
			w.count(info.Key)
		} else {
			calls.Go(func() error { return w.apply(ctx, info.Key) })
		}
		return true
	})
	if err := calls.Wait(); err != nil {
		return err
	}
	return listErr
}

func (w *sweep) overDeadLetters(ctx context.Context) error {
	wanted := map[string]bool{}
	for _, key := range w.Keys {
		wanted[key] = true
	}
	err := w.scanDead(ctx, func(letter *deadLetter) bool {
		key := letter.info.Key
		// What died after the call began may be a task that it has just replayed.
		if len(w.Keys) > 0 && !wanted[key] || !w.filter().matches(letter.info) || letter.info.Updated.After(w.began) {
			return true
		}
		if letter.orphan && w.resend && len(w.Keys) == 0 {
			w.refuse(key, fmt.Errorf("%w: %w; replay it by its key if it is to run again", ErrConflict, errOrphan))
			return true
		}
		if delete(wanted, key); w.DryRun {
			w.count(key)
		} else {
			letter.act = func(ctx context.Context) error { return w.applyToLetter(ctx, letter) }
		}
		return len(w.Keys) == 0 || len(wanted) > 0
	})
	missing := slices.Sorted(maps.Keys(wanted))
	if err == nil && w.ledger != nil {
		return w.overKeys(ctx, missing) // the ledger has the whole task, even if its letter is hidden or lost
	}
	for _, key := range missing {
		w.refuse(key, ErrNotFound)
	}
	return err
}

func (w *sweep) applyToLetter(ctx context.Context, letter *deadLetter) (err error) {
	t := &letter.task
	switch {
	case letter.recorded:
		return w.apply(ctx, t.key)
	case !letter.bare && !t.stray:
		w.step(t, time.Now())
		if err = w.write(ctx, t, change{}); errors.Is(err, ErrStale) {
			return errKeepLetter
		}
	case w.resend:
		m := letter.Message
		if m.Dead = false; t.stray {
			m.State, m.Group = nil, t.group
		}
		err = w.broker.Send(ctx, w.copyOf(m))
	}
	if err == nil {
		w.count(t.key)
	}
	return err
}
