package sqsqueue

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/time/rate"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/batch"
)

// SQS's own limits.
const (
	maxBatch      = 10
	maxBatchBytes = 1 << 20
	maxDelay      = 900 * time.Second
	maxPoll       = 20 * time.Second
	maxHidden     = 12 * time.Hour
	maxRetention  = 14 * 24 * time.Hour
)

// callTimeout ends a call on a connection that has gone silent. The SDK has no such limit.
const callTimeout = 30 * time.Second

// A Queue is an SQS queue with its dead-letter queue. Hand it to [afresh.NewJob] or [afresh.NewPoll].
type Queue struct{ work, dead *endpoint }

var _ afresh.Broker = (*Queue)(nil)

// An endpoint is one SQS queue.
type endpoint struct {
	address
	settings
	sends   *batch.Batcher[types.SendMessageBatchRequestEntry]
	deletes *batch.Batcher[types.DeleteMessageBatchRequestEntry]
	changes *batch.Batcher[types.ChangeMessageVisibilityBatchRequestEntry]

	logger   *slog.Logger
	warnings rate.Sometimes
}

func newEndpoint(a address, logger *slog.Logger) *endpoint {
	e := &endpoint{address: a, logger: logger, warnings: rate.Sometimes{Interval: 5 * time.Second}}
	e.sends = batch.New(batch.Limits{Entries: maxBatch, Bytes: maxBatchBytes}, e.sendBatch)
	e.deletes = batch.New(batch.Limits{Entries: maxBatch}, e.deleteBatch)
	e.changes = batch.New(batch.Limits{Entries: maxBatch}, e.changeBatch)
	return e
}

// ARN returns the queue's ARN, by which a Lambda event names it.
func (q *Queue) ARN() string { return q.work.arn }

// URLs returns the URLs of the queue and of its dead-letter queue.
func (q *Queue) URLs() (queue, dead string) { return q.work.url, q.dead.url }

// Traits implements [afresh.Queue].
func (q *Queue) Traits() afresh.Traits {
	traits := afresh.Traits{
		Name: q.work.name, Batch: maxBatch, Ordered: q.work.fifo(),
		Retention: q.work.retention, DeadRetention: q.dead.retention,
	}
	if !traits.Ordered {
		traits.MaxDelay = q.work.longestDelay()
	}
	return traits
}

// Stats returns SQS's estimates, which can lag by a minute. On a FIFO queue a task that waits in place counts as running.
func (q *Queue) Stats(ctx context.Context) (afresh.Stats, error) {
	var stats afresh.Stats
	err := q.both(func(e *endpoint) error {
		attributes, err := e.attributes(ctx, e.url)
		waiting := number(attributes["ApproximateNumberOfMessages"]) + number(attributes["ApproximateNumberOfMessagesDelayed"])
		hidden := number(attributes["ApproximateNumberOfMessagesNotVisible"])
		if e == q.dead {
			stats.Dead = waiting + hidden
		} else {
			stats.Waiting, stats.Running = waiting, hidden
		}
		return e.failed("count the messages of", err)
	})
	return stats, err
}

// failed names the operation and the queue in an error, if there is one.
func (e *endpoint) failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", operation, e.name, err)
}

// wholeSeconds rounds up, so that nothing is early.
func wholeSeconds(d time.Duration) int32 { return int32((max(d, 0) + time.Second - 1) / time.Second) }
