package afresh

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// This file finds the task that kills its worker, without blaming those that were in flight with it.

// suspectAfter is how many interruptions in a row make a task run alone.
const suspectAfter = 2

func (h *holding) suspect() bool { return h.t.interrupted >= suspectAfter }

// wasInterrupted reports whether the task's last run began and never ended. A claim that is left over proves that.
// A redelivery only suggests it, and is believed where there would be no claim.
func (h *holding) wasInterrupted() bool {
	if h.needsClaim(&h.t) {
		return !h.t.lease.IsZero()
	}
	return h.Redeliveries > 0
}

// recordInterruption stores that, before the task gets another chance to crash its worker.
func (h *holding) recordInterruption() fate {
	r := report{Attempt: h.t.nextRun(time.Now()), wait: h.scatter()}
	r.Result = ResultInterrupted
	h.reach(settling)
	err := h.advance(func(t *record) { h.policy.after(t, &r) }, false)
	// A message with no room for state cannot keep the count, so the broker's count has to do.
	if errors.Is(err, ErrTooLarge) && h.ledger == nil && h.Redeliveries < 2*maxInterrupted {
		return h.start()
	}
	return h.letGo(err)
}

// scatter is a wait that parts a task from those it crashed with. Without a ledger, a crash counts against
// every task that is in hand, so they had better not come back together.
func (h *holding) scatter() time.Duration {
	if h.ledger != nil {
		return 0
	}
	return rand.N(time.Duration(h.t.interrupted+1) * 2 * time.Second)
}

// isolation is the part of a worker's load that lets one suspect at a time have the worker to itself.
type isolation struct {
	turn    chan struct{} // full while it is some suspect's turn
	cleared chan struct{} // that suspect's; closed once the worker holds nothing else
	alone   bool          // cleared is closed
	strict  bool          // no other suspect may wait meanwhile
}

func (l *load) isolating() bool { return l.cleared != nil || l.at[lined] > 0 }

// suspectRuns is process-wide because a crash is: two jobs' suspects must not be blamed for each other.
var suspectRuns atomic.Bool

// isolate waits until the suspect has the worker to itself, and reports false if it must go back to the queue.
// Without a ledger, a task that is near the limit does not wait in hand for another's turn, nor lets another wait.
func (h *holding) isolate() bool {
	l, strict := h.load, h.ledger == nil && h.t.interrupted > suspectAfter
	l.mu.Lock()
	refused := l.strict || strict && l.isolating()
	if !refused {
		l.strict = strict
		l.moveLocked(&h.stage, lined)
	}
	l.mu.Unlock()
	if refused {
		return false
	}
	select {
	case l.turn <- struct{}{}:
	case <-h.stop.Done():
		return false
	}
	if strict && l.batch > 0 {
		h.outwaitPolls()
	}
	for !suspectRuns.CompareAndSwap(false, true) {
		if strict || !sleep(h.stop, 10*time.Millisecond) {
			l.endTurn()
			return false
		}
	}
	cleared := make(chan struct{})
	l.mu.Lock()
	l.cleared = cleared
	l.moveLocked(&h.stage, queued)
	l.mu.Unlock()
	select {
	case <-cleared:
		return true
	case <-h.stop.Done():
		h.endIsolation()
		return false
	}
}

// outwaitPolls lets the worker's long polls end. One that outlived a crash would take some other task's message,
// and that redelivery would count against it.
func (h *holding) outwaitPolls() {
	const longestPoll = 25 * time.Second
	for began := time.Now(); h.load.receiving() && time.Since(began) < longestPoll; {
		if !sleep(h.stop, 50*time.Millisecond) {
			return
		}
	}
}

func (l *load) receiving() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.receives > 0
}

func (h *holding) endIsolation() {
	suspectRuns.Store(false)
	h.load.endTurn()
}

func (l *load) endTurn() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleared, l.alone, l.strict = nil, false, false
	<-l.turn
	l.signal()
}
