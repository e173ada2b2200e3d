package rabbitqueue

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/afresh-retry/afresh"
)

const (
	// wornOut is the count of deliveries at which a dead letter is replaced by a copy. A dead-letter queue that afresh
	// did not declare may have a delivery limit, by default 20, past which the broker would drop it.
	wornOut = 10
	// returnTime is the longest that the end of a pass waits for the broker.
	returnTime = 10 * time.Second
)

// DeadLetters implements [afresh.Broker]. It yields the letters that were there when it began.
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[afresh.Delivery, error] {
	return func(yield func(afresh.Delivery, error) bool) {
		if err := q.scan(ctx, q.dead, func(d afresh.Delivery) bool { return yield(d, nil) }); err != nil {
			yield(afresh.Delivery{}, q.failed("read the dead letters of", err))
		}
	}
}

// A pass is one reading of a queue, on a channel of its own. What is released stays in hand, or it would be read again,
// until the pass has ended and every receipt is used. Closing the channel then gives it all back in one step.
type pass struct {
	owner  *Queue
	queue  string
	calls  turn
	intake *intake // belongs to calls

	users    atomic.Int64 // the loop, and the receipts that are not yet used
	released atomic.Bool
}

// scan shows visit each message that is in a queue when it begins, until visit returns false.
func (q *Queue) scan(ctx context.Context, queue string, visit func(afresh.Delivery) bool) error {
	p := &pass{owner: q, queue: queue, calls: newTurn()}
	p.users.Add(1)
	defer p.leave(ctx)
	for n, total := 0, 1; n < total; n++ {
		got, err := inTurn(ctx, p.calls, func() (_ gotten, err error) {
			if n == 0 {
				if p.intake, err = openIntake(ctx, q.link); err != nil {
					return gotten{}, err
				}
			}
			return p.intake.get(queue)
		})
		if err != nil || got.ready == 0 {
			return err
		}
		if n == 0 {
			total = got.ready
		}
		p.users.Add(1)
		got.Dead = queue == q.dead
		got.Receipt = scanned{pass: p, Delivery: got.Delivery}
		if !visit(got.Delivery) {
			break
		}
	}
	return nil
}

// leave ends the pass if the caller is its last user. The ending outlasts ctx, though the caller's wait does not.
func (p *pass) leave(ctx context.Context) {
	if p.users.Add(-1) > 0 {
		return
	}
	// After any error, the broker takes the messages back when it sees the channel or the connection go.
	_, _ = await(ctx, func() (struct{}, error) {
		p.calls <- struct{}{}
		return struct{}{}, p.end()
	})
}

// end waits until the released messages are ready again, so that a reading which follows at once finds them.
func (p *pass) end() error {
	if p.intake == nil {
		return nil
	}
	if !p.released.Load() {
		return p.intake.close()
	}
	a := &admin{connection: p.intake.connection}
	defer a.close()
	before, err := a.findQueue(p.queue)
	err = cmp.Or(p.intake.close(), err)
	for deadline := time.Now().Add(returnTime); err == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if now, err := a.findQueue(p.queue); err != nil || now.Messages != before.Messages {
			return err
		}
	}
	return err
}

// scanned is the receipt of a message from a pass.
type scanned struct {
	afresh.Delivery
	pass *pass
}

func (s scanned) Ack(ctx context.Context) error {
	defer s.pass.leave(ctx)
	return s.Delivery.Ack(ctx)
}

func (s scanned) Release(ctx context.Context, _ time.Duration) error {
	if s.Dead && s.Redeliveries >= wornOut && s.pass.owner.Send(ctx, s.Message) == nil {
		return s.Ack(ctx)
	}
	s.pass.released.Store(true)
	s.pass.leave(ctx)
	return nil
}
