package afreshtest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
)

// A Queue is an [afresh.Store] in memory. It suits up to a few thousand tasks.
type Queue struct {
	*Ledger
	name string
	// holds hide messages, by id, until a time. The zero time means that a worker has the message.
	holds map[string]time.Time
}

// NewQueue returns an empty queue that, like the embedded store, is its own ledger.
func NewQueue(name string) *Queue {
	return &Queue{Ledger: NewLedger(), name: name, holds: map[string]time.Time{}}
}

// Traits implements [afresh.Queue].
func (q *Queue) Traits() afresh.Traits { return afresh.Traits{Name: q.name} }

// Get implements [afresh.Ledger].
func (q *Queue) Get(ctx context.Context, queue, key string) (afresh.Entry, error) {
	e, err := q.Ledger.Get(ctx, queue, key)
	q.monitor.mu.Lock()
	defer q.monitor.mu.Unlock()
	return q.marked(e), err
}

func (q *Queue) marked(e afresh.Entry) afresh.Entry {
	if until, held := q.holds[e.ID]; held && until.IsZero() && e.Status == afresh.Waiting {
		e.Status = afresh.Running
	}
	return e
}

// all returns the entries in the order of their cursors. The caller holds the lock.
func (q *Queue) all() []afresh.Listed {
	var all []afresh.Listed
	for k := range q.entries {
		if e := q.find(k.queue, k.key); e.Revision != 0 {
			all = append(all, afresh.Listed{Entry: q.marked(e), Cursor: fmt.Sprintf("%019d%x", e.Due.UnixNano(), e.Key)})
		}
	}
	slices.SortFunc(all, func(a, b afresh.Listed) int { return strings.Compare(a.Cursor, b.Cursor) })
	return all
}

// Receive implements [afresh.Queue].
func (q *Queue) Receive(ctx context.Context, limit int, wait bool) (got []afresh.Delivery, err error) {
	err = q.monitor.await(ctx, func(now time.Time) (done bool, next time.Time) {
		for _, e := range urgentFirst(q.all()) {
			due := e.Due
			if until := q.holds[e.ID]; until.After(due) {
				due = until
			}
			switch {
			case e.Status != afresh.Waiting:
			case due.After(now):
				next = sooner(next, due)
			case len(got) < limit:
				q.holds[e.ID] = time.Time{}
				got = append(got, afresh.Delivery{Message: e.Message, Receipt: queueReceipt{q, e.ID}})
			}
		}
		return len(got) > 0 || !wait, next
	})
	return got, err
}

func urgentFirst(entries []afresh.Listed) []afresh.Listed {
	var urgent, rest []afresh.Listed
	for _, e := range entries {
		if e.Urgent {
			urgent = append(urgent, e)
		} else {
			rest = append(rest, e)
		}
	}
	return append(urgent, rest...)
}

type queueReceipt struct {
	queue *Queue
	id    string
}

func (queueReceipt) Ack(context.Context) error { return errors.ErrUnsupported }

func (r queueReceipt) Release(_ context.Context, wait time.Duration) error {
	r.queue.monitor.mu.Lock()
	defer r.queue.monitor.mu.Unlock()
	r.queue.holds[r.id] = time.Now().Add(wait)
	r.queue.monitor.notify()
	return nil
}

func (q *Queue) snapshot() []afresh.Listed {
	q.monitor.mu.Lock()
	defer q.monitor.mu.Unlock()
	return q.all()
}

// List implements [afresh.Store].
func (q *Queue) List(_ context.Context, status afresh.State, after string) iter.Seq2[afresh.Listed, error] {
	return func(yield func(afresh.Listed, error) bool) {
		for _, e := range q.snapshot() {
			e.Body, e.Attributes = nil, nil
			wanted := e.Status == status || status == afresh.Waiting && e.Status == afresh.Running
			if wanted && e.Cursor > after && !yield(e, nil) {
				return
			}
		}
	}
}

// Stats implements [afresh.Queue].
func (q *Queue) Stats(context.Context) (afresh.Stats, error) {
	stats := afresh.Stats{Exact: true}
	counts := map[afresh.State]*int{
		afresh.Waiting: &stats.Waiting, afresh.Running: &stats.Running, afresh.Dead: &stats.Dead,
		afresh.Succeeded: &stats.Succeeded, afresh.Failed: &stats.Failed, afresh.Cancelled: &stats.Cancelled,
	}
	for _, e := range q.snapshot() {
		if *counts[e.Status]++; e.Status == afresh.Waiting {
			stats.NextDue = sooner(stats.NextDue, e.Due)
		} else if e.Status != afresh.Running {
			continue
		}
		minute := e.Due.Truncate(time.Minute)
		if n := len(stats.DueByMinute); n == 0 || !stats.DueByMinute[n-1].Minute.Equal(minute) {
			stats.DueByMinute = append(stats.DueByMinute, afresh.DueCount{Minute: minute})
		}
		stats.DueByMinute[len(stats.DueByMinute)-1].Tasks++
	}
	return stats, nil
}
