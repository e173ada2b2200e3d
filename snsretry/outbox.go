package snsretry

import (
	"context"

	"github.com/afresh-retry/afresh"
)

// An Outbox takes a subscriber's failures to the republisher. A rabbitqueue.Exchange for [Exchange] is one.
type Outbox interface {
	// Publish returns once the message is durable.
	Publish(ctx context.Context, routingKey string, body []byte, headers afresh.Attributes) error
}

// QueueOutbox returns an Outbox that puts failures straight on a republisher's queue, such as one in SQS.
func QueueOutbox(queue afresh.Queue) (Outbox, error) {
	// A job without a handler leaves each task's first wait for the republisher to work out.
	job, err := afresh.NewJob(queue, afresh.Retry[[]byte]{})
	if err != nil {
		return nil, err
	}
	return queueOutbox{job}, nil
}

type queueOutbox struct{ job *afresh.Job[[]byte] }

func (o queueOutbox) Publish(ctx context.Context, _ string, body []byte, headers afresh.Attributes) error {
	return o.job.Add(ctx, "", body, afresh.WithAttributes(headers))
}
