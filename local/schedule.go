package local

import (
	"container/heap"
	"errors"
	"time"

	"github.com/afresh-retry/afresh"
)

const (
	// A task that is due within horizon stays in memory after its write, while the store holds under maxHotBytes.
	horizon     = int64(5 * time.Second)
	maxHotBytes = 32 << 20
	// One read of the index brings in at most this much, so that it does not hold up the round.
	loadItems = 256
	loadBytes = 2 << 20
)

// A schedule is a table's view of what is due when: a heap of the near future, and the index on disk for the rest.
type schedule struct {
	soon dueHeap
	// cold is a place in the index before which every waiting task is in memory. A scan starts there,
	// and so never crosses the deleted keys that pile up at the head of the index.
	cold place

	received  bool // this process works the queue
	receivers []*receiver
	served    []*receiver // to be answered once the round is durable
	claims
}

// replace puts it in memory in the place of old, which may be nil.
func (t *table) replace(old, it *item) {
	t.items[it.Key] = it
	t.hotBytes += it.weight()
	if old != nil {
		t.hotBytes -= old.weight()
		switch {
		case old.claim == nil:
			// It stays in the heap until its turn, but no longer holds its payload there.
			old.Entry, old.gone = afresh.Entry{}, true
		case it.status == waiting && it.ID == old.ID:
			it.claim = old.claim // the worker still has it
			return
		default:
			t.settle(old)
		}
	}
	switch {
	case !t.staysHot(it):
		t.leaving = append(t.leaving, it)
	case it.Urgent && it.at <= t.now:
		t.line(it, 0)
	default:
		t.line(it, it.at)
	}
}

func (t *table) staysHot(it *item) bool {
	return it.status == waiting && t.received && it.at < t.now+horizon && t.hotBytes <= maxHotBytes
}

func (t *table) line(it *item, turn int64) {
	t.soon = append(t.soon, turnOf{turn, it})
	heap.Push(&t.soon, nil)
}

// first returns the head of the heap, whose turn is never if there is none.
func (t *table) first() turnOf {
	for len(t.soon) > 0 {
		if !t.soon[0].gone {
			return t.soon[0]
		}
		heap.Pop(&t.soon)
	}
	return turnOf{turn: never}
}

// nextDue is no later than the next waiting task's turn.
func (t *table) nextDue() int64 { return min(t.first().turn, t.cold.at) }

// takeDue removes and returns the earliest task that is due, or nil.
func (t *table) takeDue() (*item, error) {
	if t.cold.at <= t.now && t.cold.at < t.first().turn {
		if err := t.load(loadItems); err != nil {
			return nil, err
		}
	}
	first := t.first()
	if first.turn > t.now {
		return nil, nil
	}
	heap.Pop(&t.soon)
	return first.item, nil
}

// load brings up to limit of the next tasks in from the disk, and leaves cold at the first that it did not.
func (t *table) load(limit int) error {
	from, bytes := t.cold, 0
	if t.cold = (place{at: never}); from.at == never {
		return nil
	}
	var readErr error
	scanErr := t.scanIndex(waiting, from, func(p place, _ []byte) bool {
		if t.items[p.key] != nil {
			return true
		}
		if limit == 0 || bytes > loadBytes || p.at > t.now+int64(time.Second) {
			t.cold = p
			return false
		}
		var it *item
		if it, readErr = t.findWhole(p.key); it == nil {
			readErr = errors.Join(readErr, errors.New("the index names a task that is not there"))
		}
		if readErr != nil {
			return false
		}
		t.items[p.key] = it
		t.line(it, it.at)
		t.hotBytes += it.weight()
		limit, bytes = limit-1, bytes+it.weight()
		return true
	})
	return errors.Join(scanErr, readErr)
}

// A dueHeap orders items by turn. The turn sits beside the pointer, so that comparing touches no item.
type dueHeap []turnOf

type turnOf struct {
	turn int64
	*item
}

func (h dueHeap) Len() int           { return len(h) }
func (h dueHeap) Less(i, j int) bool { return h[i].turn < h[j].turn }
func (h dueHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

// Push and Pop carry no value, which would allocate: callers append before the one and read before the other.

func (*dueHeap) Push(any) {}

func (h *dueHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last], *h = turnOf{}, (*h)[:last]
	return nil
}
