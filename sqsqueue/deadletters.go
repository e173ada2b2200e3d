package sqsqueue

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
)

const (
	// maxOverlap is how many receives a scan has in flight while they come back full.
	maxOverlap = 16
	// While new letters keep arriving, a scan ends after this many rounds and this long without an older one.
	fruitlessRounds = 10
	fruitlessTime   = 5 * time.Second
	// nearlyFull is close to the 120,000 hidden messages at which SQS stops delivering, without an error.
	nearlyFull = 110_000
)

// DeadLetters implements [afresh.Broker]. It yields the letters that were there when it began, as far as SQS lets them
// be held at once: about 120,000, and ten of a FIFO group that was not dead-lettered by afresh, until those are removed.
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[afresh.Delivery, error] {
	return func(yield func(afresh.Delivery, error) bool) {
		s := scan{queue: q.dead, seen: map[string]bool{}}
		listening := true
		err := s.run(ctx, func(d afresh.Delivery) bool {
			listening = yield(d, nil)
			return listening
		})
		if err = errors.Join(err, s.giveBack(context.WithoutCancel(ctx))); err != nil && listening {
			yield(afresh.Delivery{}, err)
		}
	}
}

// A scan is one pass over the dead-letter queue. SQS cannot list messages, so it receives until all are hidden.
type scan struct {
	queue *endpoint
	began time.Time
	seen  map[string]bool
	// aside is what was received and not yielded. It stays hidden until the end, or it would be received again and again.
	aside []afresh.Receipt
	// blocking is the yielded FIFO letters that may share a group, whose rest they hide until they are removed.
	blocking []*receipt
}

func (s *scan) run(ctx context.Context, yield func(afresh.Delivery) bool) error {
	lastFound, fruitless := time.Now(), 0
	for overlap := 1; fruitless < fruitlessRounds || time.Since(lastFound) < fruitlessTime; {
		letters, err := s.receive(ctx, overlap)
		more := err == nil
		fruitless++
		for _, d := range letters {
			if !more || s.seen[d.ID] || d.Sent.After(s.began) {
				s.aside = append(s.aside, d.Receipt)
				continue
			}
			s.seen[d.ID] = true
			more = yield(s.regroup(d))
			lastFound, fruitless = time.Now(), 0
		}
		if !more {
			return err
		}
		if len(letters) == 0 && !s.unblocked() {
			if len(s.blocking) > 0 || len(s.seen) > nearlyFull {
				s.queue.logger.Warn("SQS may hide more dead letters behind these, until they are replayed or dropped", "queue", s.queue.name)
			}
			return nil
		}
		overlap = min(max(2*len(letters)/maxBatch, 1), maxOverlap)
	}
	return nil
}

// receive makes several calls at once. It returns what they brought even if one of them failed.
func (s *scan) receive(ctx context.Context, calls int) ([]afresh.Delivery, error) {
	letters, clocks, errs := make([][]afresh.Delivery, calls), make([]time.Time, calls), make([]error, calls)
	var receives sync.WaitGroup
	for i := range calls {
		receives.Go(func() { letters[i], clocks[i], errs[i] = s.queue.receive(ctx, maxBatch, briefPoll) })
	}
	receives.Wait()
	if s.began.IsZero() {
		// On a host whose clock is behind, the latest letters would otherwise pass for new ones.
		s.began = slices.MaxFunc(append(clocks, time.Now()), time.Time.Compare)
	}
	return slices.Concat(letters...), cmp.Or(errs...)
}

// regroup gives a FIFO letter that was set apart its group back, and keeps an eye on one that was not.
func (s *scan) regroup(d afresh.Delivery) afresh.Delivery {
	if !s.queue.fifo() {
		return d
	}
	group := originalGroup(d.Group)
	if r, ok := d.Receipt.(*receipt); ok && group == d.Group && len(d.State) == 0 {
		s.blocking = append(s.blocking, r)
	}
	d.Group = group
	return d
}

// unblocked reports whether the caller has removed a FIFO letter since the last look, which may uncover others.
func (s *scan) unblocked() bool {
	before := len(s.blocking)
	s.blocking = slices.DeleteFunc(s.blocking, func(r *receipt) bool { return r.acked.Load() })
	return len(s.blocking) < before
}

func (s *scan) giveBack(ctx context.Context) error {
	var releases errgroup.Group
	releases.SetLimit(maxOverlap * maxBatch)
	for _, r := range s.aside {
		releases.Go(func() error { return r.Release(ctx, 0) })
	}
	return releases.Wait()
}
