package local

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// A listing reads in pages, so that a slow reader pins nothing.
const pageItems = 512

// List implements [afresh.Store].
func (q *Queue) List(ctx context.Context, state afresh.State, after string) iter.Seq2[afresh.Listed, error] {
	return func(yield func(afresh.Listed, error) bool) {
		from, err := parseCursor(after)
		for more := true; more && err == nil; {
			var page []*item
			if state == afresh.Running {
				page, err = q.table.runningFrom(ctx, from)
			} else {
				page, err = q.page(ctx, state, from)
			}
			for _, it := range page {
				e := it.Entry
				e.Body, e.Attributes, e.Native = nil, nil, nil
				if !yield(afresh.Listed{Entry: e, Cursor: cursor(it.place())}, nil) {
					return
				}
				from = it.place().next()
			}
			more = len(page) >= pageItems
		}
		if err != nil {
			yield(afresh.Listed{}, err)
		}
	}
}

// page reads the next entries of one status, beside the writer.
func (q *Queue) page(ctx context.Context, state afresh.State, from place) ([]*item, error) {
	t := q.table
	s, err := statusOf(state)
	if err != nil {
		return nil, err
	}
	page, err := q.readPage(s, from)
	if err != nil {
		return nil, err
	}
	// The writer knows what is running. Passing through it also makes sure that what was read is durable.
	err = t.do(ctx, callFunc(func() error {
		for _, it := range page {
			if held := t.items[it.Key]; held != nil && held.claim != nil && s == waiting {
				it.Status = afresh.Running
			}
		}
		return nil
	}), 0)
	if err != nil {
		return nil, err
	}
	return page, nil
}

func (q *Queue) readPage(s status, from place) (page []*item, err error) {
	q.store.mu.RLock()
	defer q.store.mu.RUnlock()
	if q.store.closed {
		return nil, errClosed
	}
	if now := time.Now().UnixNano(); s >= firstFinished && from.at <= now {
		from = place{at: now + 1} // the rest have expired
	}
	t := q.table
	scanErr := t.scanIndex(s, from, func(p place, value []byte) bool {
		var it *item
		if s == dead {
			it = &item{status: s, indexed: p.at}
			it.Key, it.Status, it.State = p.key, afresh.Dead, slices.Clone(value)
		} else {
			var head []byte
			if head, err = read(t.db, t.key(nil, headKind, p.key)); head != nil {
				it, err = readHead(p.key, head)
			}
		}
		// A task may have moved on since the scan began.
		if it != nil && it.status == s && it.indexed == p.at {
			page = append(page, it)
		}
		return err == nil && len(page) < pageItems
	})
	return page, errors.Join(err, scanErr)
}

func (t *table) runningFrom(ctx context.Context, from place) ([]*item, error) {
	var held []*item
	err := t.do(ctx, callFunc(func() error {
		for _, it := range t.items {
			if it.claim != nil && !it.place().before(from) {
				running := &item{Entry: it.Entry, indexed: it.indexed}
				running.Status = afresh.Running
				held = append(held, running)
			}
		}
		return nil
	}), 0)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(held, func(a, b *item) int {
		if a.place().before(b.place()) {
			return -1
		}
		return 1
	})
	return held, nil
}

// next is the first possible place after p.
func (p place) next() place { return place{p.at, p.key + "\x00"} }

func cursor(p place) string {
	return base64.RawURLEncoding.EncodeToString(wire.AppendBytes(wire.AppendFixed(nil, p.at), p.key))
}

// parseCursor returns the place at which a listing goes on.
func parseCursor(text string) (place, error) {
	if text == "" {
		return place{}, nil
	}
	b, err := base64.RawURLEncoding.DecodeString(text)
	r := wire.NewReader(b)
	p := place{at: int64(r.Fixed()), key: r.Text()}
	if err != nil || r.Err() != nil || p.at < 0 {
		return p, fmt.Errorf("%w cursor: pass one from an earlier page", afresh.ErrInvalid)
	}
	return p.next(), nil
}
