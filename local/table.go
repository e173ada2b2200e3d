package local

import (
	"bytes"
	"maps"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// A table is the entries of one queue. Apart from prefix and db, it belongs to the writer's goroutine.
type table struct {
	*writer
	prefix   string
	enlisted bool // it is among the writer's tables

	// items holds what this round has written, what is held by a worker, and what is due soon.
	items   map[string]*item
	leaving []*item // written this round, and to be left to the disk after it

	counts
	schedule
	// expiring is, for each finished status, a place in the index before which nothing is left to sweep.
	expiring [len(statuses)]place
}

// An item is an entry in memory. A write makes a new one.
type item struct {
	afresh.Entry
	status  status
	at      int64 // when it is due, died or expires
	indexed int64 // its time in the index, which may be a little before at
	shelf   shelf // where its body is

	claim *claim // set while a worker holds it
	gone  bool   // a later write has replaced it
}

func (it *item) place() place { return place{it.indexed, it.Key} }

// weight is about how much memory the item takes.
func (it *item) weight() int { return it.Size() + len(it.Key) + 400 }

func newTable(w *writer, prefix string) *table {
	t := &table{writer: w, prefix: prefix, items: map[string]*item{}}
	t.byMinute, t.changedMinutes = map[int64]int{}, map[int64]struct{}{}
	t.amended = map[*claim]struct{}{}
	return t
}

func (t *table) enlist() {
	if !t.enlisted {
		t.enlisted = true
		t.tables = append(t.tables, t)
	}
}

// find returns a key's present item, expired or not, or nil. One from the disk lacks a body that is kept apart.
func (t *table) find(key string) (it *item, inMemory bool, err error) {
	if it := t.items[key]; it != nil {
		return it, true, nil
	}
	head, err := t.read(t.key(t.keyBuffer, headKind, key))
	if head == nil {
		return nil, false, err
	}
	it, err = readHead(key, head)
	return it, false, err
}

// findWhole is find, with the body.
func (t *table) findWhole(key string) (*item, error) {
	it, inMemory, err := t.find(key)
	if err != nil || it == nil || inMemory || it.shelf == inHead {
		return it, err
	}
	body, err := t.read(t.bodyKey(t.keyBuffer, key, it.shelf))
	if err != nil {
		return nil, err
	}
	r := wire.NewReader(body)
	readBody(&r, &it.Message)
	return it, r.Err()
}

func (it *item) expired(now int64) bool { return it.status >= firstFinished && it.at <= now }

// A put is one conditional write.
type put struct {
	item
	table *table
	base  uint64
	stale bool
}

func (p *put) apply() error {
	t, it := p.table, &p.item
	t.enlist()
	old, inMemory, err := t.find(it.Key)
	if err != nil {
		return err
	}
	var present uint64
	if old != nil && !old.expired(t.now) {
		present = old.Revision
	}
	if p.stale = present != p.base; p.stale {
		return nil
	}
	t.writeBody(it, old, inMemory)
	t.writeIndex(it, old)
	t.set(t.key(t.keyBuffer, headKind, it.Key), appendHead(t.valueBuffer, it))
	if t.count(it, +1); old != nil {
		t.count(old, -1)
	}
	if !inMemory {
		old = nil
	}
	t.replace(old, it)
	return nil
}

// writeIndex moves a task in the index, unless its next step is so near that the old place will do.
func (t *table) writeIndex(it, old *item) {
	if old != nil && old.status == waiting && t.staysHot(it) && it.at >= old.indexed && it.at-old.indexed < horizon {
		it.indexed = old.indexed
		return
	}
	if it.indexed = it.at; old != nil {
		t.delete(t.indexKey(t.keyBuffer, old.status, old.place()))
	}
	t.set(t.indexKey(t.keyBuffer, it.status, it.place()), appendIndexValue(t.valueBuffer, it))
}

// writeBody writes a large body once, and not with every step.
func (t *table) writeBody(it, old *item, oldIsWhole bool) {
	large := it.Size()-len(it.State) > maxInline
	if old != nil && old.shelf != inHead {
		if large && oldIsWhole && bytes.Equal(it.Body, old.Body) && bytes.Equal(it.Native, old.Native) && maps.Equal(it.Attributes, old.Attributes) {
			it.shelf = old.shelf
			return
		}
		t.deleteBody(old.Key, old.shelf)
	}
	if large {
		t.lastShelf++
		it.shelf = t.lastShelf
		t.set(t.bodyKey(t.keyBuffer, it.Key, it.shelf), appendBody(t.valueBuffer, &it.Message))
	}
}

func (t *table) deleteBody(key string, s shelf) {
	if s != inHead {
		t.delete(t.bodyKey(t.keyBuffer, key, s))
	}
}

// committed ends a round: it leaves to the disk what need not be in memory.
func (t *table) committed() {
	for _, it := range t.leaving {
		if t.items[it.Key] != it {
			continue
		}
		delete(t.items, it.Key)
		t.hotBytes -= it.weight()
		// Scans see only what is committed, so this is the moment to tell them where to start.
		if p := it.place(); it.status == waiting && p.before(t.cold) {
			t.cold = p
		} else if it.status >= firstFinished && p.before(t.expiring[it.status]) {
			t.expiring[it.status] = p
		}
	}
	clear(t.leaving)
	t.leaving = t.leaving[:0]
}
