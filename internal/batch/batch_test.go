package batch_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh/internal/batch"
)

// These tests run on synctest's clock, so their times are exact, and a goroutine left behind fails them.

const (
	roundTrip = 10 * time.Millisecond
	linger    = 5 * time.Millisecond
)

var errNegative = errors.New("negative")

// service takes a round trip for each call, and refuses negative entries.
type service struct {
	fault error

	mu             sync.Mutex
	calls          [][]int
	inFlight, peak int
}

func (s *service) call(ctx context.Context, entries []int, failed []error) error {
	s.mu.Lock()
	s.calls = append(s.calls, entries)
	s.inFlight++
	s.peak = max(s.peak, s.inFlight)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inFlight--
	}()
	select {
	case <-time.After(roundTrip):
	case <-ctx.Done():
		time.Sleep(time.Millisecond)
		return ctx.Err()
	}
	for i, n := range entries {
		if n < 0 {
			failed[i] = errNegative
		}
	}
	return s.fault
}

// together runs do n times at once.
func together(n int, do func(i int) error) []error {
	results := make([]error, n)
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() { results[i] = do(i) })
	}
	callers.Wait()
	return results
}

func TestLingering(t *testing.T) {
	for name, c := range map[string]struct {
		entries int
		urgent  bool
		want    time.Duration
	}{
		"a lone urgent entry goes at once": {1, true, roundTrip},
		"others wait for company":          {9, false, linger + roundTrip},
		"a full batch goes at once":        {10, false, roundTrip},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, began := &service{}, time.Now()
				b := batch.New(batch.Limits{}, s.call)
				err := errors.Join(together(c.entries, func(i int) error { return b.Do(t.Context(), i, 1, c.urgent) })...)
				if took := time.Since(began); err != nil || took != c.want || len(s.calls) != 1 {
					t.Errorf("error %v after %v and calls %v, want one call and %v", err, took, s.calls, c.want)
				}
			})
		})
	}
}

func TestUrgentCallersFillBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{}
		b := batch.New(batch.Limits{}, s.call)
		together(64, func(i int) error {
			for range 100 {
				began := time.Now()
				if err := b.Do(t.Context(), i, 1, true); err != nil || time.Since(began) > linger+roundTrip {
					t.Errorf("error %v after %v", err, time.Since(began))
				}
			}
			return nil
		})
		if sent := len(slices.Concat(s.calls...)); sent != 6400 || len(s.calls) > 6400/8 {
			t.Errorf("%d entries in %d calls", sent, len(s.calls))
		}
	})
}

func TestLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &service{}
		b := batch.New(batch.Limits{Entries: 4, Bytes: 100, Calls: 3}, s.call)
		if err := errors.Join(together(120, func(i int) error { return b.Do(t.Context(), i, i, i%2 == 0) })...); err != nil {
			t.Fatal(err)
		}
		for _, call := range s.calls {
			bytes := 0
			for _, size := range call {
				bytes += size
			}
			if len(call) > 4 || bytes > 100 && len(call) > 1 {
				t.Errorf("call %v is over a limit", call)
			}
		}
		if sent := len(slices.Concat(s.calls...)); sent != 120 || s.peak != 3 {
			t.Errorf("%d entries sent, with up to %d calls in flight", sent, s.peak)
		}
	})
}

func TestEachEntryHasItsOwnResult(t *testing.T) {
	for _, fault := range []error{nil, errors.New("down")} {
		synctest.Test(t, func(t *testing.T) {
			b := batch.New(batch.Limits{}, (&service{fault: fault}).call)
			got := together(3, func(i int) error { return b.Do(t.Context(), i-1, 1, false) })
			if want := []error{errNegative, fault, fault}; !slices.Equal(got, want) {
				t.Errorf("results %v, want %v", got, want)
			}
		})
	}
}

func TestGivingUp(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		patience []time.Duration
		sent     int
	}{
		"one, while lingering": {[]time.Duration{linger / 2, never}, 1},
		"one, in flight":       {[]time.Duration{linger * 2, never}, 2},
		"all, while lingering": {[]time.Duration{linger / 2, linger / 2}, 0},
		"all, in flight":       {[]time.Duration{linger * 2, linger * 2}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &service{}
				b := batch.New(batch.Limits{}, s.call)
				for i, err := range together(2, func(i int) error {
					time.Sleep(time.Duration(i)) // the first to give up is the one that opened the batch
					ctx, cancel := context.WithTimeout(t.Context(), c.patience[i])
					defer cancel()
					return b.Do(ctx, i, 1, false)
				}) {
					if (err == nil) != (c.patience[i] == never) {
						t.Errorf("caller %d: error %v", i, err)
					}
				}
				if s.inFlight != 0 {
					t.Error("a call outlived its callers")
				}
				time.Sleep(time.Second)
				if sent := len(slices.Concat(s.calls...)); sent != c.sent {
					t.Errorf("%d entries sent, want %d", sent, c.sent)
				}
			})
		})
	}
}
