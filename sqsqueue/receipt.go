package sqsqueue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const (
	// A held message is hidden for one lease at a time. A shorter one would not survive a slow call,
	// and a longer one would keep a crashed worker's messages from the others.
	minLease = 4 * time.Second
	maxLease = 30 * time.Second
	// capMargin allows for the time that a call takes: SQS refuses a change that passes its 12 hours.
	capMargin = time.Minute
	// settleTries is how often a delete or release is tried, a little more slowly each time.
	settleTries = 4
)

func (e *endpoint) lease() time.Duration { return min(max(e.visibility, minLease), maxLease) }

// A receipt keeps a message hidden until it is used.
type receipt struct {
	queue  *endpoint
	handle *string
	asked  time.Time   // when the message was asked for, which starts the 12 hours
	acked  atomic.Bool // Ack has been called

	mu      sync.Mutex
	next    *time.Timer        // the next heartbeat, or nil once there is to be none
	cancel  context.CancelFunc // ends the latest heartbeat
	beating sync.WaitGroup
}

func (e *endpoint) newReceipt(m types.Message, asked time.Time) *receipt {
	return &receipt{queue: e, handle: m.ReceiptHandle, asked: asked}
}

// Ack implements [afresh.Receipt].
func (r *receipt) Ack(ctx context.Context) error {
	r.acked.Store(true)
	r.stopHeartbeat(ctx)
	return r.queue.failed("delete a message from", persist(ctx, func() error {
		return r.queue.deletes.Do(ctx, types.DeleteMessageBatchRequestEntry{ReceiptHandle: r.handle}, 0, false)
	}))
}

// Release implements [afresh.Receipt].
func (r *receipt) Release(ctx context.Context, wait time.Duration) error {
	r.stopHeartbeat(ctx)
	for wait = min(wait, maxHidden); ; wait /= 8 {
		err := persist(ctx, func() error { return r.hide(ctx, wait) })
		// SQS may count the 12 hours from earlier than this receipt does. A message that is back early is parked again.
		if wait <= maxLease || !hasCode(err, "InvalidParameterValue") {
			return r.queue.failed("give a message back to", err)
		}
	}
}

// persist repeats a call on a receipt. The SDK does not repeat the failed entries of a batch.
func persist(ctx context.Context, call func() error) error {
	for tries := 1; ; tries++ {
		err := call()
		if err == nil || tries == settleTries || refusesReceipt(err) || ctx.Err() != nil {
			return err
		}
		pause(ctx, time.Duration(tries*tries)*50*time.Millisecond)
	}
}

// hide hides the message for d from now, or for what is left of the 12 hours.
func (r *receipt) hide(ctx context.Context, d time.Duration) error {
	entry := types.ChangeMessageVisibilityBatchRequestEntry{ReceiptHandle: r.handle, VisibilityTimeout: wholeSeconds(min(d, r.timeLeft()))}
	return r.queue.changes.Do(ctx, entry, 0, false)
}

func (r *receipt) timeLeft() time.Duration { return maxHidden - capMargin - time.Since(r.asked) }

func (r *receipt) startHeartbeat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next = time.AfterFunc(r.untilBeat(r.queue.lease()/3), r.beat)
}

// untilBeat lengthens a wait to the next tick that all the queue's receipts share, so that their heartbeats share calls.
func (r *receipt) untilBeat(wait time.Duration) time.Duration {
	tick := r.queue.lease() / 6
	return time.Until(time.Now().Add(wait + tick).Truncate(tick))
}

func (r *receipt) beat() {
	e, lease := r.queue, r.queue.lease()
	ctx, cancel := context.WithTimeout(context.Background(), max(lease/4, minLease))
	defer cancel()
	r.mu.Lock()
	if r.next == nil {
		r.mu.Unlock()
		return
	}
	r.cancel = cancel
	r.beating.Add(1)
	r.mu.Unlock()
	defer r.beating.Done()

	began := time.Now()
	err := r.hide(ctx, lease)

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.next == nil:
	case err != nil:
		e.warnings.Do(func() {
			e.logger.Warn("cannot keep a message hidden, so another worker may receive it too", "queue", e.name, "error", err)
		})
		if !refusesReceipt(err) {
			r.next.Reset(r.untilBeat(0))
		}
	case r.timeLeft() > lease:
		r.next.Reset(r.untilBeat(lease/3 - time.Since(began)))
	default:
		e.logger.Warn("a message has been held for 12 hours, and SQS will now deliver it again", "queue", e.name)
	}
}

// stopHeartbeat also waits for a heartbeat in flight, which could otherwise overtake the delete or undo the release.
func (r *receipt) stopHeartbeat(ctx context.Context) {
	r.mu.Lock()
	if r.next != nil {
		r.next.Stop()
		r.next = nil
	}
	cancel := r.cancel
	r.mu.Unlock()
	if cancel != nil {
		defer context.AfterFunc(ctx, cancel)()
		r.beating.Wait()
	}
}
