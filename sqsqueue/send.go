package sqsqueue

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
)

// Send implements [afresh.Broker].
func (q *Queue) Send(ctx context.Context, m afresh.Message) error {
	e := q.work
	if m.Dead {
		e = q.dead
	}
	return e.failed("send to", e.send(ctx, m))
}

func (e *endpoint) send(ctx context.Context, m afresh.Message) error {
	p := pack(m)
	size := p.size()
	if size+m.Headroom > e.maxSize {
		return fmt.Errorf("the message is %w: %d bytes with its attributes, encoding and state, and the queue's limit is %d",
			afresh.ErrTooLarge, size+m.Headroom, e.maxSize)
	}
	entry := types.SendMessageBatchRequestEntry{MessageBody: &p.body, MessageAttributes: p.attributes}
	if e.fifo() {
		id := m.ID
		if id == "" {
			id = afresh.NewKey()
		}
		group := legalID(cmp.Or(m.Group, id))
		if m.Dead && m.Group != id {
			group = setApart(group, id)
		}
		entry.MessageDeduplicationId, entry.MessageGroupId = new(legalID(id)), &group
	} else {
		entry.DelaySeconds = e.delayFor(m)
		if m.Group != "" {
			entry.MessageGroupId = new(legalID(m.Group))
		}
	}
	err := e.sends.Do(ctx, entry, size, m.Urgent)
	switch {
	case !refusesMessage(err):
		return err
	case strings.Contains(err.Error(), "shorter than") || strings.Contains(err.Error(), "TooLong"):
		return fmt.Errorf("the message is %w: %w", afresh.ErrTooLarge, err) // the limit was lowered since Open
	default:
		return fmt.Errorf("%w message: %w", afresh.ErrInvalid, err)
	}
}

func (e *endpoint) delayFor(m afresh.Message) int32 {
	var delay time.Duration
	if !m.Dead {
		delay = min(time.Until(m.Due), e.longestDelay())
	}
	if e.delay > 0 {
		delay = max(delay, time.Second) // the SDK leaves a zero out, and the queue's own delay would then apply
	}
	return wholeSeconds(delay)
}

// longestDelay leaves a message at least half of its retention in which to be received.
func (e *endpoint) longestDelay() time.Duration {
	return min(maxDelay, cmp.Or(e.retention, maxRetention)/2).Truncate(time.Second)
}
