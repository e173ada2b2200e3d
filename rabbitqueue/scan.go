package rabbitqueue

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
)

// wornOut is the count of deliveries at which a listed message is replaced by a copy. A dead-letter queue that afresh
// did not declare may have a delivery limit, by default 20, past which the broker would drop it.
const wornOut = 10

// DeadLetters yields the dead letters that were there when it began.
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[afresh.Delivery, error] {
	return func(yield func(afresh.Delivery, error) bool) {
		if err := q.scan(ctx, q.dead, func(d afresh.Delivery) bool { return yield(d, nil) }); err != nil {
			yield(afresh.Delivery{}, q.failed("read the dead letters of", err))
		}
	}
}

// A pass is one reading of a queue. Until it ends, what is released stays in hand, or it would be read again.
type pass struct {
	mu       sync.Mutex
	ended    bool
	released []afresh.Receipt
}

// scan shows visit each message that is in a queue when it begins, until visit returns false.
func (q *Queue) scan(ctx context.Context, queue string, visit func(afresh.Delivery) bool) error {
	var p pass
	defer p.end(ctx)
	type step struct {
		afresh.Delivery
		err error
	}
	// The reader takes a message only when asked, so that stopping early touches no other.
	asks, steps := make(chan struct{}), make(chan step)
	defer close(asks)
	go func() {
		defer close(steps)
		for d, err := range q.read(ctx, queue) {
			select {
			case steps <- step{d, err}:
			case <-ctx.Done():
				if err == nil {
					_ = d.Release(ctx, 0) // the nack is written even though ctx has ended
				}
				return
			}
			if _, more := <-asks; !more {
				return
			}
		}
	}()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case s, more := <-steps:
			if !more || s.err != nil {
				return errors.Join(s.err, ctx.Err())
			}
			s.Dead = queue == q.dead
			s.Receipt = scanned{Receipt: s.Receipt, pass: &p, renew: q.renewal(s.Delivery)}
			if !visit(s.Delivery) {
				return nil
			}
			asks <- struct{}{}
		}
	}
	return ctx.Err()
}

// read blocks while the broker does not answer.
func (q *Queue) read(ctx context.Context, queue string) iter.Seq2[afresh.Delivery, error] {
	return func(yield func(afresh.Delivery, error) bool) {
		in, err := openIntake(ctx, q.link)
		if err != nil {
			yield(afresh.Delivery{}, err)
			return
		}
		defer in.retire()
		for n, total := 0, 1; n < total; n++ {
			d, ready, err := in.get(queue)
			if n == 0 {
				total = ready
			}
			if err == nil && ready == 0 || !yield(d, err) || err != nil {
				return
			}
		}
	}
}

// renewal returns the function that sends a copy of a dead letter, if it is time for one.
func (q *Queue) renewal(d afresh.Delivery) func(context.Context) error {
	if !d.Dead || d.Redeliveries < wornOut {
		return nil
	}
	return func(ctx context.Context) error { return q.Send(ctx, d.Message) }
}

func (p *pass) end(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	for _, r := range p.released {
		_ = r.Release(ctx, 0) // a message whose channel has closed is back already
	}
}

// scanned is the receipt of a message from a pass.
type scanned struct {
	afresh.Receipt
	pass  *pass
	renew func(context.Context) error
}

func (s scanned) Release(ctx context.Context, wait time.Duration) error {
	if s.renew != nil && s.renew(ctx) == nil {
		return s.Ack(ctx)
	}
	s.pass.mu.Lock()
	ended := s.pass.ended
	if !ended {
		s.pass.released = append(s.pass.released, s.Receipt)
	}
	s.pass.mu.Unlock()
	if !ended {
		return nil
	}
	return s.Receipt.Release(ctx, wait)
}
