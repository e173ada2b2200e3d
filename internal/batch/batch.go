// Package batch gathers concurrent callers' entries into shared calls, and gives each caller its own result.
package batch

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/afresh-retry/afresh/internal/stack"
)

// Limits bound a Batcher. The zero value suits SQS and SNS, apart from their limits on bytes.
type Limits struct {
	// Entries is the most in one call. The default is 10.
	Entries int
	// Bytes is the most that one call's entries add up to. A larger entry goes alone. Zero means no limit.
	Bytes int
	// Calls is the most in flight. The default is 64.
	Calls int
	// Linger is the longest that a batch waits to fill. The default is 5 ms.
	Linger time.Duration
}

// A Call sends entries, and sets failed[i] for each one that was refused. An error that it returns is the result
// of all the others. Its context has the values of the first caller's, and ends when every caller has given up.
type Call[E any] func(ctx context.Context, entries []E, failed []error) error

// A Batcher needs no closing: once its callers have returned, it has no entry, timer or call left.
type Batcher[E any] struct {
	limits Limits
	call   Call[E]

	mu       sync.Mutex
	waiting  []*batch[E] // oldest first; only the last takes entries
	inFlight int
}

type batch[E any] struct {
	entries []*entry[E]
	bytes   int
	urgent  bool
	ripe    bool // it is full, or has lingered long enough
	linger  *time.Timer

	callers int                // that still wait
	cancel  context.CancelFunc // set when the call starts
	done    chan struct{}
}

type entry[E any] struct {
	ctx   context.Context
	value E
	size  int
	err   error
}

// New returns a Batcher that sends through call.
func New[E any](limits Limits, call Call[E]) *Batcher[E] {
	limits.Entries = cmp.Or(limits.Entries, 10)
	limits.Calls = cmp.Or(limits.Calls, 64)
	limits.Linger = cmp.Or(limits.Linger, 5*time.Millisecond)
	return &Batcher[E]{limits: limits, call: call}
}

// Do sends an entry of size bytes, and returns its result. The entry lingers to fill a batch, but an urgent one
// only while other calls are in flight. If ctx ends first, the entry may or may not have been sent.
func (b *Batcher[E]) Do(ctx context.Context, value E, size int, urgent bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e := &entry[E]{ctx: ctx, value: value, size: size}
	joined := b.join(e, urgent)
	select {
	case <-joined.done:
		return e.err
	case <-ctx.Done():
		if abandoned := b.leave(joined, e); abandoned {
			<-joined.done
		}
		return ctx.Err()
	}
}

func (b *Batcher[E]) join(e *entry[E], urgent bool) *batch[E] {
	b.mu.Lock()
	defer b.mu.Unlock()
	open := b.withRoom(e.size)
	open.entries = append(open.entries, e)
	open.callers++
	open.bytes += e.size
	open.urgent = open.urgent || urgent
	open.ripe = open.ripe || len(open.entries) == b.limits.Entries
	b.dispatch()
	return open
}

// withRoom returns the last waiting batch if it can take size bytes, or else a new one.
func (b *Batcher[E]) withRoom(size int) *batch[E] {
	if n := len(b.waiting); n > 0 {
		last := b.waiting[n-1]
		if len(last.entries) < b.limits.Entries && (b.limits.Bytes == 0 || last.bytes+size <= b.limits.Bytes) {
			return last
		}
		last.ripe = true
	}
	fresh := &batch[E]{entries: make([]*entry[E], 0, b.limits.Entries), done: make(chan struct{})}
	fresh.linger = time.AfterFunc(b.limits.Linger, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		fresh.ripe = true
		b.dispatch()
	})
	b.waiting = append(b.waiting, fresh)
	return fresh
}

// leave withdraws a caller. It reports whether that was the last one of a call in flight, which is then cancelled.
func (b *Batcher[E]) leave(from *batch[E], e *entry[E]) (abandoned bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	from.callers--
	if from.cancel != nil {
		if from.callers == 0 {
			from.cancel()
		}
		return from.callers == 0
	}
	from.entries = slices.DeleteFunc(from.entries, func(other *entry[E]) bool { return other == e })
	from.bytes -= e.size
	if from.callers == 0 {
		from.linger.Stop()
		b.waiting = slices.DeleteFunc(b.waiting, func(other *batch[E]) bool { return other == from })
		b.dispatch()
	}
	return false
}

// dispatch starts every batch whose time has come. The caller holds the lock.
func (b *Batcher[E]) dispatch() {
	for len(b.waiting) > 0 && b.inFlight < b.limits.Calls {
		next := b.waiting[0]
		if !next.ripe && (!next.urgent || b.inFlight > 0) {
			return
		}
		b.waiting = slices.Delete(b.waiting, 0, 1)
		b.inFlight++
		next.linger.Stop()
		ctx, cancel := context.WithCancel(context.WithoutCancel(next.entries[0].ctx))
		next.cancel = cancel
		go b.send(ctx, next)
	}
}

func (b *Batcher[E]) send(ctx context.Context, sent *batch[E]) {
	stack.Reserve()
	values, failed := make([]E, len(sent.entries)), make([]error, len(sent.entries))
	for i, e := range sent.entries {
		values[i] = e.value
	}
	err := b.call(ctx, values, failed)
	sent.cancel()
	for i, e := range sent.entries {
		if e.err = failed[i]; e.err == nil {
			e.err = err
		}
	}
	b.mu.Lock()
	b.inFlight--
	b.dispatch()
	b.mu.Unlock()
	close(sent.done)
}
