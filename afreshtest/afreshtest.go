// Package afreshtest has in-memory back ends for tests. They use only timers and channels, so under
// [testing/synctest] days of schedule pass at once.
//
// [NewQueue] stands in for the embedded store, and is all that most tests need. [NewBroker] and [NewLedger]
// stand in for SQS or RabbitMQ and for DynamoDB. Package conformance tests a back end of your own.
package afreshtest

import (
	"context"
	"sync"
	"time"
)

// A monitor guards a back end's state, and lets receivers sleep until it changes.
type monitor struct {
	mu      sync.Mutex
	changed chan struct{}
}

// notify wakes the sleepers. The caller holds mu.
func (m *monitor) notify() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// await calls try, with mu held, until it is done. Otherwise try names the next time at which it might be, if any.
func (m *monitor) await(ctx context.Context, try func(now time.Time) (done bool, next time.Time)) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		done, next := try(time.Now())
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.mu.Unlock()
		if done {
			return nil
		}
		var due <-chan time.Time
		if !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// sooner returns the earlier of two times, of which the first may be unset.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}
