package local

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// A receiver is one call of Receive.
type receiver struct {
	limit int
	wait  bool
	got   []afresh.Delivery
	done  chan struct{}
}

// Receive returns tasks that are due, earliest first. It sleeps on a timer until there is one.
func (q *Queue) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	t, r := q.table, &receiver{limit: limit, wait: wait, done: make(chan struct{})}
	// These calls see themselves through, or tasks could be handed to a receiver that has gone.
	calls := context.WithoutCancel(ctx)
	if err := t.do(calls, callFunc(func() error {
		t.enlist()
		t.received, t.receivers = true, append(t.receivers, r)
		return nil
	}), 0); err != nil {
		return nil, err
	}
	select {
	case <-r.done:
		return r.got, nil
	case <-ctx.Done():
	case <-t.done:
	}
	if err := t.do(calls, callFunc(func() error {
		t.receivers = slices.DeleteFunc(t.receivers, func(other *receiver) bool { return other == r })
		return nil
	}), 0); err != nil {
		return nil, err
	}
	if len(r.got) > 0 {
		return r.got, nil
	}
	return nil, ctx.Err()
}

// claims record which tasks workers hold, so that after a crash it is known which were interrupted.
// One key covers all that a Receive hands over, which is far cheaper than a write for each task.
type claims struct {
	serial  int64
	running int
	amended map[*claim]struct{} // to be written again in this round
	// interrupted has the message ids of the tasks that were held when the last process ended, by key.
	interrupted map[string]string
	inherited   []int64 // the serials of that process's claims
}

type claim struct {
	serial int64
	open   int // tasks that are not settled yet
	// keys holds each task's key and message id. The key again, with no id, means that it was given back.
	keys []byte
}

// serve hands due tasks to receivers.
func (t *table) serve() error {
	for c := range t.amended {
		if c.open > 0 {
			t.writeClaim(c)
		}
	}
	clear(t.amended)
	still := t.receivers[:0]
	for _, r := range t.receivers {
		if err := t.fill(r); err != nil {
			return err
		}
		if len(r.got) == 0 && r.wait {
			still = append(still, r)
		} else {
			t.served = append(t.served, r)
		}
	}
	clear(t.receivers[len(still):])
	t.receivers = still
	return nil
}

func (t *table) fill(r *receiver) error {
	var c *claim
	for bytes := 0; len(r.got) < r.limit && bytes < maxRoundBytes; {
		it, err := t.takeDue()
		if err != nil {
			return err
		}
		if it == nil {
			break
		}
		if c == nil {
			t.serial++
			c = &claim{serial: t.serial}
			r.got = make([]afresh.Delivery, 0, min(r.limit, t.soon.dueBy(t.now, 0, r.limit)+1))
		}
		it.claim, bytes = c, bytes+len(it.Body)
		c.open++
		c.keys = wire.AppendBytes(wire.AppendBytes(c.keys, it.Key), it.ID)
		d := afresh.Delivery{Message: it.Message, Receipt: &receipt{t, it.Key, c}}
		if id, ok := t.interrupted[it.Key]; ok {
			if delete(t.interrupted, it.Key); id == it.ID {
				d.Redeliveries = 1
			}
		}
		r.got = append(r.got, d)
	}
	if c == nil {
		return nil
	}
	t.running += c.open
	t.writeClaim(c)
	for _, serial := range t.inherited {
		t.delete(t.numberedKey(t.keyBuffer, claimKind, serial))
	}
	t.inherited = nil
	return nil
}

// dueBy counts the items at and below a position in the heap whose turn has come, up to about limit.
func (h dueHeap) dueBy(now int64, at, limit int) int {
	if at >= len(h) || limit <= 0 || h[at].turn > now {
		return 0
	}
	n := 1 + h.dueBy(now, 2*at+1, limit-1)
	return n + h.dueBy(now, 2*at+2, limit-n)
}

func (t *table) writeClaim(c *claim) {
	t.set(t.numberedKey(t.keyBuffer, claimKind, c.serial), append(t.valueBuffer, c.keys...))
}

// settle ends a worker's hold on an item.
func (t *table) settle(it *item) {
	t.running--
	if it.claim.open--; it.claim.open == 0 {
		t.delete(t.numberedKey(t.keyBuffer, claimKind, it.claim.serial))
	}
	it.claim = nil
}

func (t *table) loadClaims() error {
	t.interrupted = map[string]string{}
	return t.scanKind(claimKind, func(serial, keys []byte) {
		t.serial = int64(binary.BigEndian.Uint64(serial))
		t.inherited = append(t.inherited, t.serial)
		for r := wire.NewReader(keys); r.More(); {
			if key, id := r.Text(), r.Text(); id == "" {
				delete(t.interrupted, key)
			} else {
				t.interrupted[key] = id
			}
		}
	})
}

type receipt struct {
	table *table
	key   string
	claim *claim
}

func (*receipt) Ack(context.Context) error {
	return fmt.Errorf("%w: a Put ends a delivery from the embedded store", errors.ErrUnsupported)
}

func (r *receipt) Release(ctx context.Context, wait time.Duration) error {
	t := r.table
	// Nothing else would ever free the task, so this call sees itself through.
	return t.do(context.WithoutCancel(ctx), callFunc(func() error {
		it := t.items[r.key]
		if it == nil || it.claim != r.claim {
			return nil
		}
		// The task keeps its message id, so the claim must say that it was given back.
		r.claim.keys = wire.AppendBytes(wire.AppendBytes(r.claim.keys, r.key), "")
		t.amended[r.claim] = struct{}{}
		t.settle(it)
		if turn := t.now + int64(wait); wait > 0 {
			t.line(it, max(turn, it.at))
		} else {
			t.line(it, it.at)
		}
		return nil
	}), 0)
}
