package local

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// The layout on disk. A table is one queue, or one broker's queue in the ledger; P is its prefix.
//
//	\x00format               the format's version
//	\x01 P                   the table's counts by status, and whether it is paused
//	P b key                  the body, attributes and native part, if they are too large to sit in the head
//	P c serial               the tasks that one Receive handed over, until all of them are settled
//	P i status time key      the index: by due time, time of death, or time of expiry
//	P m minute               how many tasks are due in that minute
//	P t key                  the head: revision, status, time, how much earlier it is indexed, message id and the engine's state
const (
	formatKey     = "\x00format"
	formatVersion = "1"
	summarySpace  = "\x01"

	queueSpace, ledgerSpace = 'q', 'l'

	bodyKind, claimKind, indexKind, minuteKind, headKind = 'b', 'c', 'i', 'm', 't'

	// maxInline is the largest body that is rewritten with each step, which costs less than a second key.
	maxInline = 128
)

// A status is stored as its position in statuses.
type status byte

const (
	waiting status = iota
	dead
	firstFinished
)

var statuses = [...]afresh.State{afresh.Waiting, afresh.Dead, afresh.Succeeded, afresh.Failed, afresh.Cancelled}

func statusOf(state afresh.State) (status, error) {
	at := slices.Index(statuses[:], state)
	if at < 0 {
		return 0, fmt.Errorf("%w status %q", afresh.ErrInvalid, state)
	}
	return status(at), nil
}

func checkFormat(db *pebble.DB) error {
	version, closer, err := db.Get([]byte(formatKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return db.Set([]byte(formatKey), []byte(formatVersion), pebble.Sync)
	}
	if err != nil {
		return err
	}
	if string(version) != formatVersion {
		err = fmt.Errorf("it has format %s, and this afresh reads format %s: upgrade afresh", version, formatVersion)
	}
	return errors.Join(err, closer.Close())
}

func tablePrefix(space byte, name string) string {
	return string(wire.AppendBytes([]byte{space}, name))
}

func (t *table) key(b []byte, kind byte, key string) []byte {
	return append(append(append(b, t.prefix...), kind), key...)
}

func (t *table) numberedKey(b []byte, kind byte, n int64) []byte {
	return wire.AppendFixed(t.key(b, kind, ""), n)
}

// A place is a position in one status's index.
type place struct {
	at  int64 // Unix nanoseconds
	key string
}

func (p place) before(other place) bool {
	return p.at < other.at || p.at == other.at && p.key < other.key
}

func (t *table) indexKey(b []byte, s status, p place) []byte {
	return append(wire.AppendFixed(append(t.key(b, indexKind, ""), byte(s)), p.at), p.key...)
}

func (t *table) placeOf(indexKey []byte) place {
	rest := indexKey[len(t.prefix)+2:]
	return place{at: int64(binary.BigEndian.Uint64(rest)), key: string(rest[8:])}
}

// indexTime is the time under which an entry is indexed.
func indexTime(e *afresh.Entry, s status) int64 {
	at := e.Due
	if s >= firstFinished {
		at = e.Expires
	}
	switch {
	case at.IsZero() && s >= firstFinished:
		return never
	case at.Unix() <= 0:
		return 0
	}
	return at.UnixNano()
}

func appendHead(b []byte, it *item) []byte {
	b = wire.AppendFixed(b, it.Revision)
	b = wire.AppendFixed(wire.AppendInt(b, int(it.status)), it.at)
	b = wire.AppendInt(b, it.at-it.indexed)
	b = wire.AppendBytes(wire.AppendBytes(b, it.ID), it.State)
	if it.bodyApart {
		return b
	}
	return appendBody(b, &it.Message)
}

func appendBody(b []byte, m *afresh.Message) []byte {
	return wire.AppendBytes(wire.AppendAttributes(wire.AppendBytes(b, m.Body), m.Attributes), m.Native)
}

// readHead decodes a head, which the item then owns.
func readHead(key string, head []byte) (*item, error) {
	r := wire.NewReader(head)
	it := &item{}
	it.Key, it.Revision = key, r.Fixed()
	it.status, it.at = status(r.Count(len(statuses)-1)), int64(r.Fixed())
	it.indexed = it.at - r.Int()
	it.Status, it.ID, it.State = statuses[it.status], r.Text(), r.Bytes()
	if it.status < firstFinished {
		it.Due = time.Unix(0, it.at)
	} else if it.at != never {
		it.Expires = time.Unix(0, it.at)
	}
	if it.bodyApart = !r.More(); !it.bodyApart {
		readBody(&r, &it.Message)
	}
	return it, r.Err()
}

func readBody(r *wire.Reader, m *afresh.Message) {
	m.Body, m.Attributes, m.Native = r.Bytes(), wire.Attributes[afresh.Attributes](r), r.Bytes()
}

// appendIndexValue spares two kinds of scan a look-up for each entry: a dead letter's holds the engine's state,
// for listing, and a finished task's says whether there is a body to sweep.
func appendIndexValue(b []byte, it *item) []byte {
	switch {
	case it.status == dead:
		return append(b, it.State...)
	case it.status >= firstFinished && it.bodyApart:
		return append(b, bodyKind)
	}
	return b
}

// read returns a copy of a key's value, or nil if there is none.
func read(db *pebble.DB, key []byte) ([]byte, error) {
	value, closer, err := db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return slices.Clone(value), closer.Close()
}

// scan visits the keys from lower up to upper until visit returns false. Its arguments last only for the call.
func scan(db *pebble.DB, lower, upper []byte, visit func(key, value []byte) bool) error {
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	for more := iter.First(); more && visit(iter.Key(), iter.Value()); {
		more = iter.Next()
	}
	return iter.Close()
}

func (t *table) scanKind(kind byte, visit func(rest, value []byte)) error {
	return scan(t.db, t.key(nil, kind, ""), t.key(nil, kind+1, ""), func(key, value []byte) bool {
		visit(key[len(t.prefix)+1:], value)
		return true
	})
}

// scanIndex visits one status's index, starting at from.
func (t *table) scanIndex(s status, from place, visit func(p place, value []byte) bool) error {
	return scan(t.db, t.indexKey(nil, s, from), t.indexKey(nil, s+1, place{}), func(key, value []byte) bool {
		return visit(t.placeOf(key), value)
	})
}
