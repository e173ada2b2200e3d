package conformance

import (
	"bytes"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

// Ledger tests an [afresh.Ledger]. Each call of open returns a new, empty one. The subtests run in parallel.
func Ledger(t *testing.T, open func(t *testing.T) afresh.Ledger) {
	t.Helper()
	for name, test := range map[string]func(*testing.T, afresh.Ledger){
		"KeepsEntriesByteForByte": keepsEntries,
		"WritesAreConditional":    writesAreConditional,
		"OneOfManyWritersWins":    oneWriterWins,
		"ExpiredEntriesAreGone":   expiredEntriesAreGone,
		"RemembersPauses":         remembersPauses,
		"TakesItsLargestEntry":    takesLargestEntry,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func entry(key string, revision uint64) afresh.Entry {
	return afresh.Entry{
		Key: key, Revision: revision, Status: afresh.Waiting,
		Message: afresh.Message{ID: afresh.NewKey(), State: []byte{1, 0, 255}, Due: time.Now().Add(time.Hour)},
	}
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got error %v, want %v", what, got, want)
	}
}

func keepsEntries(t *testing.T, l afresh.Ledger) {
	keys := []string{"plain", "PLAIN", awkwardKey, strings.Repeat("k", afresh.MaxKey)}
	for i, body := range [][]byte{nil, []byte("text"), everyByte(1), everyByte(100)} {
		want := entry(keys[i], 1<<63+uint64(i))
		want.Body, want.Attributes, want.Native = body, awkwardAttributes(), []byte{0, 1}
		check(t, l.Put(t.Context(), "q", want, 0))
		got, err := l.Get(t.Context(), "q", want.Key)
		check(t, err)
		if got.Key != want.Key || got.Revision != want.Revision || !bytes.Equal(got.Body, body) || !bytes.Equal(got.State, want.State) ||
			!bytes.Equal(got.Native, want.Native) || !maps.Equal(got.Attributes, want.Attributes) {
			t.Errorf("entry %d came back changed", i)
		}
	}
	_, err := l.Get(t.Context(), "other", "plain")
	wantError(t, "a key of another queue", err, afresh.ErrNotFound)
}

func writesAreConditional(t *testing.T, l afresh.Ledger) {
	ctx := t.Context()
	wantError(t, "replacing what is not there", l.Put(ctx, "q", entry("k", 5), 3), afresh.ErrStale)
	first := entry("k", 5)
	first.Body = everyByte(20)
	check(t, l.Put(ctx, "q", first, 0))
	wantError(t, "creating again", l.Put(ctx, "q", entry("k", 6), 0), afresh.ErrStale)
	wantError(t, "a wrong base", l.Put(ctx, "q", entry("k", 6), 4), afresh.ErrStale)
	check(t, l.Put(ctx, "q", entry("k", 7), 5))
	wantError(t, "a late write", l.Put(ctx, "q", entry("k", 8), 5), afresh.ErrStale)
	got, err := l.Get(ctx, "q", "k")
	if check(t, err); got.Revision != 7 || len(got.Body) != 0 {
		t.Fatalf("got revision %d with %d bytes, want revision 7 with none", got.Revision, len(got.Body))
	}
}

func oneWriterWins(t *testing.T, l afresh.Ledger) {
	var base uint64
	for round := range uint64(2) {
		var wins, winner atomic.Uint64
		var writers sync.WaitGroup
		for i := range uint64(8) {
			writers.Go(func() {
				revision := 100*round + i + 1
				if err := l.Put(t.Context(), "q", entry("k", revision), base); err == nil {
					wins.Add(1)
					winner.Store(revision)
				} else if !errors.Is(err, afresh.ErrStale) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		got, err := l.Get(t.Context(), "q", "k")
		if check(t, err); wins.Load() != 1 || got.Revision != winner.Load() {
			t.Fatalf("%d writers won, the last with revision %d; the ledger has %d", wins.Load(), winner.Load(), got.Revision)
		}
		base = got.Revision
	}
}

func expiredEntriesAreGone(t *testing.T, l afresh.Ledger) {
	ctx := t.Context()
	kept, expired := entry("kept", 1), entry("expired", 1)
	kept.Status, kept.Expires = afresh.Succeeded, time.Now().Add(time.Hour)
	expired.Status, expired.Expires = afresh.Failed, time.Now().Add(300*time.Millisecond)
	check(t, l.Put(ctx, "q", kept, 0))
	check(t, l.Put(ctx, "q", expired, 0))
	time.Sleep(time.Until(expired.Expires) + 5*time.Millisecond)

	_, err := l.Get(ctx, "q", "kept")
	check(t, err)
	_, err = l.Get(ctx, "q", "expired")
	wantError(t, "reading an expired entry", err, afresh.ErrNotFound)
	wantError(t, "replacing an expired entry", l.Put(ctx, "q", entry("expired", 2), 1), afresh.ErrStale)
	check(t, l.Put(ctx, "q", entry("expired", 3), 0))
	_, err = l.Get(ctx, "q", "expired")
	check(t, err)
}

func remembersPauses(t *testing.T, l afresh.Ledger) {
	for _, want := range []bool{true, true, false} {
		check(t, l.SetPaused(t.Context(), "q", want))
		got, err := l.Paused(t.Context(), "q")
		check(t, err)
		other, err := l.Paused(t.Context(), "other")
		if check(t, err); got != want || other {
			t.Fatalf("after SetPaused(%v), the queue's pause is %v and another's is %v", want, got, other)
		}
	}
}

func takesLargestEntry(t *testing.T, l afresh.Ledger) {
	e, limit := entry(strings.Repeat("k", afresh.MaxKey), 1), l.MaxEntry()
	if limit == 0 {
		limit = afresh.MaxPayload
	}
	e.Body = make([]byte, limit-e.Size())
	check(t, l.Put(t.Context(), "q", e, 0))
	got, err := l.Get(t.Context(), "q", e.Key)
	if check(t, err); len(got.Body) != len(e.Body) {
		t.Fatalf("got %d bytes back, want %d", len(got.Body), len(e.Body))
	}
}
