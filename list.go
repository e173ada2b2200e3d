package afresh

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Status is a job's counts and brakes.
type Status struct {
	Stats
	Paused bool
	// BreakerOpen and HeldUntil are this process's own. HeldUntil is zero unless a throttle or the breaker holds the job.
	BreakerOpen bool
	HeldUntil   time.Time
}

// Status counts the job's tasks by state.
func (e *Engine) Status(ctx context.Context) (Status, error) {
	stats, err := e.queue.Stats(ctx)
	if err == nil {
		err = e.brakes.refresh(ctx, 0)
	}
	brakes := e.brakes.state()
	status := Status{Stats: stats, Paused: brakes.paused, BreakerOpen: brakes.open}
	if brakes.until.After(time.Now()) {
		status.HeldUntil = brakes.until
	}
	return status, e.failed("status", "", err)
}

// A Filter picks tasks to list. The zero Filter picks all that the queue can list.
type Filter struct {
	// State is one state. A task whose callback is pending is listed as [Waiting] or [Running].
	State State
	// Error is text that Info.Error contains, in any letter case.
	Error string
	// Since is the earliest Info.Updated.
	Since time.Time
	// Match, if set, is a further test. It sees every task in the state.
	Match func(Info) bool
	// After is the Cursor of the last task of the page before, on the embedded store.
	After string
}

func (f Filter) matches(info Info) bool {
	return (f.Match == nil || f.Match(info)) && !info.Updated.Before(f.Since) &&
		(f.Error == "" || strings.Contains(strings.ToLower(info.Error), strings.ToLower(f.Error)))
}

// listOrder is the order in which a Store's statuses are listed. Running tasks are among the waiting.
var listOrder = []State{Dead, Waiting, Failed, Cancelled, Succeeded}

var errCannotList = fmt.Errorf("%w: a broker cannot list or release waiting tasks, only dead letters: "+
	"with a ledger, name each task by its key; the embedded store can do all", errors.ErrUnsupported)

// List yields tasks: dead letters first, oldest first, and waiting tasks by due time.
// A broker can list only dead letters, in no order, and hides them from other readers until the loop ends.
func (e *Engine) List(ctx context.Context, f Filter) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		var err error
		switch {
		case f.State != "" && f.State != Running && !slices.Contains(listOrder, f.State):
			err = fmt.Errorf("%w state %.40q: use waiting, running, dead, succeeded, failed or cancelled", ErrInvalid, f.State)
		case e.store != nil:
			err = e.listStore(ctx, f, func(info Info) bool { return yield(info, nil) })
		case f.State != "" && f.State != Dead:
			err = errCannotList
		case f.After != "":
			err = fmt.Errorf("%w: a broker's dead letters have no order to page by: raise the limit", errors.ErrUnsupported)
		default:
			err = e.scanDead(ctx, func(letter *deadLetter) bool { return !f.matches(letter.info) || yield(letter.info, nil) })
		}
		if err != nil {
			yield(Info{}, e.failed("list", "", err))
		}
	}
}

func (e *Engine) listStore(ctx context.Context, f Filter, yield func(Info) bool) error {
	statuses := listOrder
	if f.State != "" {
		statuses = []State{f.State}
	}
	status, after, _ := strings.Cut(f.After, ".")
	if f.After != "" {
		at := slices.Index(statuses, State(status))
		if at < 0 {
			return fmt.Errorf("%w cursor: pass one from the same listing", ErrInvalid)
		}
		statuses = statuses[at:]
	}
	for _, status := range statuses {
		for listed, err := range e.store.List(ctx, status, after) {
			if err != nil {
				return err
			}
			if f.State != "" && listed.Status != f.State {
				continue
			}
			var t record
			if err := t.decode(&listed.Message); err != nil {
				return err
			}
			info := t.info(listed.Status == Running)
			if info.Cursor = string(status) + "." + listed.Cursor; f.matches(info) && !yield(info) {
				return nil
			}
		}
		after = ""
	}
	return nil
}

// detached returns info with a payload and attributes that the caller may change.
func (info Info) detached() Info {
	info.Payload, info.Attributes = slices.Clone(info.Payload), maps.Clone(info.Attributes)
	return info
}
