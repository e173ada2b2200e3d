package afreshtest

import (
	"context"
	"time"

	"github.com/afresh-retry/afresh"
)

// A Ledger is an [afresh.Ledger] in memory.
type Ledger struct {
	monitor monitor
	entries map[ledgerKey]afresh.Entry
	paused  map[string]bool
}

type ledgerKey struct{ queue, key string }

// NewLedger returns an empty ledger, for jobs on a [Broker].
func NewLedger() *Ledger {
	return &Ledger{entries: map[ledgerKey]afresh.Entry{}, paused: map[string]bool{}}
}

// find returns an entry that has not expired, or the zero Entry. The caller holds the lock.
func (l *Ledger) find(queue, key string) afresh.Entry {
	e := l.entries[ledgerKey{queue, key}]
	if !e.Expires.IsZero() && !e.Expires.After(time.Now()) {
		delete(l.entries, ledgerKey{queue, key})
		return afresh.Entry{}
	}
	return e
}

// Get implements [afresh.Ledger].
func (l *Ledger) Get(_ context.Context, queue, key string) (afresh.Entry, error) {
	l.monitor.mu.Lock()
	defer l.monitor.mu.Unlock()
	if e := l.find(queue, key); e.Revision != 0 {
		return e, nil
	}
	return afresh.Entry{}, afresh.ErrNotFound
}

// Put implements [afresh.Ledger].
func (l *Ledger) Put(_ context.Context, queue string, e afresh.Entry, base uint64) error {
	l.monitor.mu.Lock()
	defer l.monitor.mu.Unlock()
	if l.find(queue, e.Key).Revision != base {
		return afresh.ErrStale
	}
	l.entries[ledgerKey{queue, e.Key}] = e
	l.monitor.notify()
	return nil
}

// MaxEntry implements [afresh.Ledger].
func (*Ledger) MaxEntry() int { return 0 }

// Paused implements [afresh.PauseSwitch].
func (l *Ledger) Paused(_ context.Context, queue string) (bool, error) {
	l.monitor.mu.Lock()
	defer l.monitor.mu.Unlock()
	return l.paused[queue], nil
}

// SetPaused implements [afresh.PauseSwitch].
func (l *Ledger) SetPaused(_ context.Context, queue string, paused bool) error {
	l.monitor.mu.Lock()
	defer l.monitor.mu.Unlock()
	l.paused[queue] = paused
	return nil
}
