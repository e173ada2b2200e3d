package lambdaretry

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
)

// An sqsRecord is a message as ReceiveMessage returns it, but for the case of its names.
type sqsRecord struct {
	types.Message
	EventSourceARN string
}

// A pushTarget is a queue whose messages Lambda can push, as a *sqsqueue.Queue is.
type pushTarget interface {
	ARN() string
	Pushed(types.Message) afresh.Delivery
}

// serveSQS deletes each message itself, so that the rest can be kept by failing the invocation.
func (f *Function) serveSQS(ctx context.Context, records []record) (response, error) {
	source := records[0].EventSourceARN
	j, queue, err := f.triggeredBy(source)
	if err != nil {
		return response{}, err
	}
	if slices.ContainsFunc(records, func(r record) bool {
		return r.EventSourceARN != source || r.MessageId == nil || r.ReceiptHandle == nil || r.Body == nil
	}) {
		return response{}, fmt.Errorf("%w: SQS records come from one queue, each with a messageId, a receiptHandle and a body", errUnknownEvent)
	}
	deliveries, receipts := make([]afresh.Delivery, len(records)), make([]watchedReceipt, len(records))
	for i, r := range records {
		deliveries[i] = queue.Pushed(r.Message)
		receipts[i].Receipt, deliveries[i].Receipt = deliveries[i].Receipt, &receipts[i]
	}
	if err := j.Process(ctx, deliveries); err != nil {
		return response{}, err
	}
	var kept response
	for i, r := range records {
		if !receipts[i].removed {
			kept.Failures = append(kept.Failures, failure{ID: *r.MessageId})
		}
	}
	if len(kept.Failures) > 0 && !f.options.ReportBatchItemFailures {
		return response{}, fmt.Errorf("job %s: %d of %d messages wait in the queue, and the invocation fails only so that Lambda keeps them: "+
			"to avoid this error, give the trigger FunctionResponseTypes: [ReportBatchItemFailures] and set %s=ReportBatchItemFailures",
			j.name, len(kept.Failures), len(records), ResponseTypesVariable)
	}
	return kept, nil
}

// triggeredBy returns the job of an SQS trigger, if it is safe to run from one.
func (f *Function) triggeredBy(queueARN string) (*job, pushTarget, error) {
	for _, j := range f.jobs {
		queue, ok := j.queue.(pushTarget)
		if !ok || queue.ARN() != queueARN {
			continue
		}
		if !j.traits.Ordered && !f.options.RecursiveLoopAllowed {
			return nil, nil, fmt.Errorf("job %s: each retry, hop and postponement is a new message, and Lambda's loop detection "+
				"would strand a task after about 16 of them: give the function `RecursiveLoop: Allow`, and then set %s=Allow",
				j.name, RecursiveLoopVariable)
		}
		return j, queue, nil
	}
	return nil, nil, fmt.Errorf("no job has the queue %.200q: remove that trigger, or make it a job's queue", queueARN)
}

// A watchedReceipt records whether its message is gone.
type watchedReceipt struct {
	afresh.Receipt
	removed bool
}

func (r *watchedReceipt) Ack(ctx context.Context) error {
	err := r.Receipt.Ack(ctx)
	r.removed = err == nil
	return err
}
