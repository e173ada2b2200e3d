package local

import (
	"context"

	"github.com/afresh-retry/afresh"
)

// A Queue is one job's queue and ledger in a [Store]. Pass it to [afresh.NewJob] or [afresh.NewPoll];
// its methods are for the engine.
type Queue struct {
	name  string
	store *Store
	table *table
}

var _ afresh.Store = (*Queue)(nil)

// Traits implements [afresh.Queue].
func (q *Queue) Traits() afresh.Traits { return afresh.Traits{Name: q.name} }

// Get implements [afresh.Ledger].
func (q *Queue) Get(ctx context.Context, _, key string) (afresh.Entry, error) {
	return q.table.get(ctx, key)
}

// Put implements [afresh.Ledger].
func (q *Queue) Put(ctx context.Context, _ string, e afresh.Entry, base uint64) error {
	return q.table.put(ctx, &e, base)
}

// MaxEntry implements [afresh.Ledger].
func (*Queue) MaxEntry() int { return 0 }

// Paused implements [afresh.PauseSwitch].
func (q *Queue) Paused(ctx context.Context, _ string) (bool, error) { return q.table.isPaused(ctx) }

// SetPaused implements [afresh.PauseSwitch].
func (q *Queue) SetPaused(ctx context.Context, _ string, paused bool) error {
	return q.table.setPaused(ctx, paused)
}

// ledger keeps a table for each of a broker's queues, from which nobody receives.
type ledger struct{ store *Store }

func (l ledger) Get(ctx context.Context, queue, key string) (afresh.Entry, error) {
	return l.store.table(ledgerSpace, queue).get(ctx, key)
}

func (l ledger) Put(ctx context.Context, queue string, e afresh.Entry, base uint64) error {
	return l.store.table(ledgerSpace, queue).put(ctx, &e, base)
}

func (ledger) MaxEntry() int { return 0 }

func (l ledger) Paused(ctx context.Context, queue string) (bool, error) {
	return l.store.table(ledgerSpace, queue).isPaused(ctx)
}

func (l ledger) SetPaused(ctx context.Context, queue string, paused bool) error {
	return l.store.table(ledgerSpace, queue).setPaused(ctx, paused)
}

func (t *table) get(ctx context.Context, key string) (afresh.Entry, error) {
	var found afresh.Entry
	err := t.do(ctx, callFunc(func() error {
		it, err := t.findWhole(key)
		if it != nil && !it.expired(t.now) {
			if found = it.Entry; it.claim != nil {
				found.Status = afresh.Running
			}
		}
		return err
	}), 0)
	switch {
	case err != nil:
		return afresh.Entry{}, err
	case found.Revision == 0:
		return found, afresh.ErrNotFound
	}
	return found, nil
}

func (t *table) put(ctx context.Context, e *afresh.Entry, base uint64) error {
	s, err := statusOf(e.Status)
	if err != nil {
		return err
	}
	p := &put{table: t, base: base, item: item{Entry: *e, status: s, at: indexTime(e, s)}}
	if err := t.do(ctx, p, e.Size()); err != nil {
		return err
	}
	if p.stale {
		return afresh.ErrStale
	}
	return nil
}

func (t *table) isPaused(ctx context.Context) (bool, error) {
	var paused bool
	if err := t.do(ctx, callFunc(func() error { paused = t.paused; return nil }), 0); err != nil {
		return false, err
	}
	return paused, nil
}

func (t *table) setPaused(ctx context.Context, paused bool) error {
	return t.do(ctx, callFunc(func() error {
		t.enlist()
		t.paused, t.changed = paused, true
		return nil
	}), 0)
}
