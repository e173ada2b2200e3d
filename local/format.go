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
//	\x01 P                   whether the table is paused, its counts by status, and its last body's number
//	P a number               the body, attributes and native part, if they are too large to sit in the head
//	P b key                  the same, as format 1 wrote it
//	P c serial               the tasks that one Receive handed over, until all of them are settled
//	P i status time key      the index: by due time, time of death, or time of expiry
//	P m minute               how many tasks are due in that minute
//	P t key                  the head: revision, status, time, how much earlier it is indexed, message id, the engine's state,
//	                         and the body or its number
//
// Bodies are numbered so that they ascend whatever the keys are, and compactions leave the old ones alone.
const (
	formatKey     = "\x00format"
	formatVersion = "2"
	summarySpace  = "\x01"

	queueSpace, ledgerSpace = 'q', 'l'

	bodyKind, keyedBodyKind, claimKind, indexKind, minuteKind, headKind = 'a', 'b', 'c', 'i', 'm', 't'

	// maxInline is the largest body that is rewritten with each step, which costs less than a second key.
	maxInline = 128
	// numberedFlag is added to a head's status when a body's number follows the state.
	numberedFlag = 16
)

// A shelf is where a body is kept: under its number, from 1, or in one of these places.
type shelf int64

const (
	inHead   shelf = 0
	underKey shelf = -1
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

// checkFormat marks a new store with the format. It does the same for one of format 1, all of which is valid in format 2.
func checkFormat(db *pebble.DB) error {
	version, err := read(db, []byte(formatKey))
	switch {
	case err != nil || string(version) == formatVersion:
		return err
	case version == nil || string(version) == "1":
		return db.Set([]byte(formatKey), []byte(formatVersion), pebble.Sync)
	}
	return fmt.Errorf("it has format %s, and this afresh reads format %s: upgrade afresh", version, formatVersion)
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

func (t *table) bodyKey(b []byte, key string, s shelf) []byte {
	if s == underKey {
		return t.key(b, keyedBodyKind, key)
	}
	return t.numberedKey(b, bodyKind, int64(s))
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
	flags := 0
	if it.shelf > 0 {
		flags = numberedFlag
	}
	b = wire.AppendFixed(wire.AppendInt(b, int(it.status)+flags), it.at)
	b = wire.AppendInt(b, it.at-it.indexed)
	b = wire.AppendBytes(wire.AppendBytes(b, it.ID), it.State)
	switch it.shelf {
	case inHead:
		return appendBody(b, &it.Message)
	case underKey:
		return b
	}
	return wire.AppendInt(b, it.shelf)
}

func appendBody(b []byte, m *afresh.Message) []byte {
	return wire.AppendBytes(wire.AppendAttributes(wire.AppendBytes(b, m.Body), m.Attributes), m.Native)
}

// readHead decodes a head, which the item then owns.
func readHead(key string, head []byte) (*item, error) {
	r := wire.NewReader(head)
	it := &item{}
	it.Key, it.Revision = key, r.Fixed()
	flagged := r.Count(numberedFlag + len(statuses) - 1)
	if it.status, it.at = status(flagged%numberedFlag), int64(r.Fixed()); int(it.status) >= len(statuses) {
		return it, wire.ErrDamaged
	}
	it.indexed = it.at - r.Int()
	it.Status, it.ID, it.State = statuses[it.status], r.Text(), r.Bytes()
	if it.status < firstFinished {
		it.Due = time.Unix(0, it.at)
	} else if it.at != never {
		it.Expires = time.Unix(0, it.at)
	}
	switch {
	case flagged >= numberedFlag:
		if it.shelf = shelf(r.Int()); it.shelf <= 0 {
			return it, wire.ErrDamaged
		}
	case r.More():
		readBody(&r, &it.Message)
	default:
		it.shelf = underKey
	}
	return it, r.Err()
}

func readBody(r *wire.Reader, m *afresh.Message) {
	m.Body, m.Attributes, m.Native = r.Bytes(), wire.Attributes[afresh.Attributes](r), r.Bytes()
}

// appendIndexValue spares two kinds of scan a look-up for each entry: a dead letter's holds the engine's state,
// for listing, and a finished task's says where its body is, for sweeping.
func appendIndexValue(b []byte, it *item) []byte {
	switch {
	case it.status == dead:
		return append(b, it.State...)
	case it.status >= firstFinished && it.shelf != inHead:
		return wire.AppendInt(append(b, bodyKind), it.shelf)
	}
	return b
}

// shelfOf reads a finished task's index value.
func shelfOf(indexValue []byte) shelf {
	switch {
	case len(indexValue) == 0:
		return inHead
	case indexValue[0] == keyedBodyKind:
		return underKey
	}
	r := wire.NewReader(indexValue[1:])
	return shelf(r.Int())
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
