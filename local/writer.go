package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	never = math.MaxInt64
	// maxSleep bounds how late a task is after the wall clock jumps forward, which timers do not notice.
	maxSleep = 5 * time.Second
	// maxRoundBytes ends a round early, so that large payloads do not make one huge commit.
	maxRoundBytes = 4 << 20
)

// The writer is the one goroutine that changes the store. It works in rounds: it applies every call that has
// gathered, hands due tasks to receivers, commits all of that with one sync, and only then answers anybody.
// So no caller ever learns of a state that is not durable, and the tables need no locks.
type writer struct {
	db   *pebble.DB
	log  *slog.Logger
	wake chan struct{}
	done chan struct{}
	// failure is what broke the store. It belongs to answer until done is closed.
	failure error

	mu     sync.Mutex
	rounds []*round // gathering, oldest first
	err    error    // why it takes no more calls

	// The rest belongs to the goroutine.
	reader                 *pebble.Iterator // opened by a round's first read
	tables                 []*table
	batch                  *pebble.Batch
	now                    int64
	hotBytes               int
	keyBuffer, valueBuffer []byte // empty, and reused for their capacity
}

// A round is the calls that share one commit.
type round struct {
	adds  []*put // of keys that should be new
	calls []call // all others
	bytes int

	batch  *pebble.Batch // nil if the round wrote nothing
	served []*receiver
	done   chan struct{}
	err    error
}

// A call runs on the writer's goroutine. An error means that the store can no longer be trusted.
type call interface{ apply() error }

type callFunc func() error

func (f callFunc) apply() error { return f() }

func newWriter(db *pebble.DB, log *slog.Logger) *writer {
	return &writer{db: db, log: log, batch: db.NewBatch(), wake: make(chan struct{}, 1), done: make(chan struct{})}
}

// do runs c in the next round, and returns when that is durable. If ctx ends first, c may still run.
func (w *writer) do(ctx context.Context, c call, size int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.mu.Lock()
	if err := w.err; err != nil {
		w.mu.Unlock()
		return err
	}
	if n := len(w.rounds); n == 0 || w.rounds[n-1].bytes > maxRoundBytes {
		w.rounds = append(w.rounds, &round{done: make(chan struct{})})
		signal(w.wake)
	}
	r := w.rounds[len(w.rounds)-1]
	if p, ok := c.(*put); ok && p.base == 0 {
		r.adds = append(r.adds, p)
	} else {
		r.calls = append(r.calls, c)
	}
	r.bytes += size
	w.mu.Unlock()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// stop returns once the last round is over, with the fault that broke the store, if any.
func (w *writer) stop() error {
	w.refuse(errClosed)
	<-w.done
	return w.failure
}

func (w *writer) refuse(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = err
	}
	signal(w.wake)
}

// next takes the oldest round that has gathered, if there is one. It also returns why no more will, if so.
func (w *writer) next() (r *round, refusal error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.rounds) > 0 {
		r, w.rounds[0] = w.rounds[0], nil
		w.rounds = w.rounds[1:]
	}
	return r, w.err
}

func (w *writer) run() {
	played := make(chan *round)
	go w.answer(played)
	defer close(played)
	timer := time.NewTimer(0)
	var fault error
	for {
		r, refusal := w.next()
		switch {
		case r == nil && refusal != nil:
			return
		case r == nil && !w.eventIsDue(timer):
			continue
		case r == nil:
			r = &round{done: make(chan struct{})}
		case refusal != nil && !errors.Is(refusal, errClosed):
			fault = refusal
		}
		if fault == nil {
			fault = w.play(r)
		}
		r.err = fault
		played <- r
	}
}

// eventIsDue reports whether a round is needed although nobody has called. If not, it sleeps until one may be.
func (w *writer) eventIsDue(timer *time.Timer) bool {
	wait, coming := w.untilNextEvent()
	if coming && wait <= 0 {
		return true
	}
	if timer.Stop(); coming {
		timer.Reset(min(wait, maxSleep))
	}
	select {
	case <-w.wake:
	case <-timer.C:
	}
	return false
}

// answer waits for each round's sync, while the writer plays the next, and then tells the round's callers.
func (w *writer) answer(played <-chan *round) {
	defer close(w.done)
	for r := range played {
		if r.batch != nil {
			r.err = errors.Join(r.batch.SyncWait(), r.batch.Close())
		}
		if r.err != nil && w.failure == nil {
			w.failure = fmt.Errorf("the embedded store failed, and is closed; nothing that it acknowledged is lost, "+
				"so mend the cause and start again: %w (%w)", r.err, fs.ErrClosed)
			w.refuse(w.failure)
			w.log.Error("the embedded store failed, and is closed", "error", r.err)
		}
		if r.err = w.failure; r.err == nil {
			for _, served := range r.served {
				close(served.done)
			}
		}
		close(r.done)
	}
}

// untilNextEvent is how long until a receiver's task is due or a finished one expires. ok is false if neither will happen.
func (w *writer) untilNextEvent() (wait time.Duration, ok bool) {
	next := int64(never)
	for _, t := range w.tables {
		next = min(next, t.nextSweep())
		if len(t.receivers) > 0 {
			next = min(next, t.nextDue())
		}
	}
	return time.Duration(next - time.Now().UnixNano()), next != never
}

func (w *writer) play(r *round) (err error) {
	defer func() {
		// Pebble panics when it cannot write its log, on a full disk for instance.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%v", fault)
		}
	}()
	w.now = time.Now().UnixNano()
	// Each of these is looked up on the disk. In order, neighbours find the same files open.
	slices.SortStableFunc(r.adds, func(a, b *put) int { return strings.Compare(a.Key, b.Key) })
	for _, p := range r.adds {
		if err := p.apply(); err != nil {
			return err
		}
	}
	for _, c := range r.calls {
		if err := c.apply(); err != nil {
			return err
		}
	}
	w.now = time.Now().UnixNano()
	for _, t := range w.tables {
		if err := errors.Join(t.serve(), t.sweep()); err != nil {
			return err
		}
		t.writeCounts()
	}
	if reader := w.reader; reader != nil {
		w.reader = nil
		if err := reader.Close(); err != nil {
			return err
		}
	}
	if !w.batch.Empty() {
		if err := w.db.ApplyNoSyncWait(w.batch, pebble.Sync); err != nil {
			return err
		}
		r.batch, w.batch = w.batch, w.db.NewBatch()
	}
	for _, t := range w.tables {
		t.committed()
		r.served, t.served = append(r.served, t.served...), nil
	}
	return nil
}

// read returns a copy of a key's committed value, or nil if there is none. Unlike DB.Get it uses the filters
// of the lowest level, which matters because most keys that Add looks for are not there.
func (w *writer) read(key []byte) (value []byte, err error) {
	if w.reader == nil {
		if w.reader, err = w.db.NewIter(&pebble.IterOptions{UseL6Filters: true}); err != nil {
			return nil, err
		}
	}
	if w.reader.SeekPrefixGE(key) {
		value = slices.Clone(w.reader.Value())
	}
	return value, w.reader.Error()
}

// A batch without an index cannot fail to take a key.

func (w *writer) set(key, value []byte) {
	_ = w.batch.Set(key, value, nil)
	w.keyBuffer, w.valueBuffer = key[:0], value[:0]
}

func (w *writer) delete(key []byte) {
	_ = w.batch.Delete(key, nil)
	w.keyBuffer = key[:0]
}
