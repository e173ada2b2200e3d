package afresh

import (
	"context"
	"math"
	"sync"
	"time"
)

// A stage is how far a worker has come with a delivery.
type stage int

const (
	asked    stage = iota // a Receive in flight may bring it
	queued                // received, and not started
	started               // its handler or callback runs
	lined                 // a suspect that waits for its turn alone
	settling              // it only waits for the queue, the ledger or the clock
	gone
)

const (
	// spare is how many deliveries may be settling, beyond those that keep the handlers busy.
	spare = 512
	// While runs are this quick, a full batch is worth asking for even if few slots are free.
	quickRun = 250 * time.Millisecond
	// While runs are this brief, a Store is asked ahead, or the handlers would mostly wait for its syncs.
	briefRun = 10 * time.Millisecond
	// These bound what is fetched ahead.
	maxAhead, maxAheadBytes = 256, 16 << 20
)

// load counts a worker's deliveries, and says how many more it should ask for.
type load struct {
	concurrency, batch int
	ahead              int // how many deliveries may wait for a slot while runs are brief
	rate               float64
	slots              chan struct{} // one for each running handler
	changed            chan struct{} // wakes the receive loop

	mu       sync.Mutex
	at       [gone + 1]int
	receives int // in flight
	overlap  overlap
	empty    bool          // the last Receive brought nothing
	largest  int           // payload, of those that arrived last
	usualRun time.Duration // a moving average
	isolation
}

func newLoad(e *Engine) *load {
	o := &e.options
	l := &load{
		concurrency: o.Concurrency, batch: e.traits.Batch, rate: o.Rate, usualRun: quickRun,
		slots: make(chan struct{}, o.Concurrency), changed: make(chan struct{}, 1),
		isolation: isolation{turn: make(chan struct{}, 1)},
	}
	if e.store != nil && o.Rate == 0 {
		l.ahead = min(8*(o.Concurrency-1), maxAhead) // none for one at a time, which then keeps the order of due times
	}
	return l
}

func (l *load) held() int { return l.at[queued] + l.at[started] + l.at[settling] }

// ask reserves room for one Receive of at most limit messages, and returns how many, or 0 if there is no room.
// idle means that the worker has nothing else in hand.
func (l *load) ask(limit int, pauseWhenEmpty bool) (n int, idle bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	coming := l.at[asked] + l.at[queued]
	idle = l.held()+l.at[asked] == 0
	if n = l.concurrency - coming - l.at[started]; l.usualRun < briefRun {
		n += min(l.ahead, maxAheadBytes/max(l.largest, 1))
	}
	if l.rate > 0 {
		n = min(n, int(min(math.Ceil(l.rate), maxConcurrency))-coming)
	}
	if n <= 0 || l.receives >= l.overlap.allowed() || l.isolating() || l.at[settling] >= l.concurrency+spare ||
		!idle && pauseWhenEmpty && l.empty {
		return 0, false
	}
	if l.batch > 0 && (n > l.batch || l.usualRun < quickRun && l.rate == 0) {
		n = l.batch
	}
	n = min(n, limit)
	l.at[asked] += n
	l.receives++
	return n, idle
}

// answered ends a Receive.
func (l *load) answered(wanted, got int, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at[asked] -= wanted
	l.receives--
	if l.empty = got == 0; l.batch > 0 {
		l.overlap.answered(wanted, got, took)
	}
	l.signal()
}

func (l *load) arrived(n, largest int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at[queued] += n
	l.largest = largest
}

// move takes a delivery to another stage.
func (l *load) move(from *stage, to stage) {
	if *from == to {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.moveLocked(from, to)
}

func (l *load) moveLocked(from *stage, to stage) {
	l.at[*from]--
	l.at[to]++
	*from = to
	l.signal()
}

func (l *load) ran(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.usualRun += (d - l.usualRun) / 8
}

func (l *load) signal() {
	if l.cleared != nil && !l.alone && l.held() == 1 {
		l.alone = true
		close(l.cleared)
	}
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// enter takes a handler's slot. It reports false if ctx or the patience ends first,
// or if another task, a suspect, has the worker to itself.
func (l *load) enter(ctx context.Context, suspect bool, patience func() <-chan time.Time) bool {
	select {
	case l.slots <- struct{}{}:
	default:
		select {
		case l.slots <- struct{}{}:
		case <-patience():
			l.ran(quickRun) // the handlers have taken that long already
			return false
		case <-ctx.Done():
			return false
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.alone && !suspect {
		l.leave()
		return false
	}
	return true
}

func (l *load) leave() { <-l.slots }
