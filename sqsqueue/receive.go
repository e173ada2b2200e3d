package sqsqueue

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/stack"
)

const (
	// briefPoll is the shortest long poll. A short poll asks only some of SQS's servers, and can miss a message.
	briefPoll = time.Second
	// replyGrace lets a reply that is on its way arrive after the caller has stopped, or its messages would stay hidden.
	replyGrace = 250 * time.Millisecond
	// pushDelay is more than Lambda's longest batching window, for which a pushed message may have been hidden already.
	pushDelay = 15 * time.Minute
)

// systemAttributes are those that delivery reads.
var systemAttributes = []types.MessageSystemAttributeName{"ApproximateReceiveCount", "MessageGroupId", "SentTimestamp"}

// Receive implements [afresh.Queue]. Even without wait, it takes a second to find that the queue is empty.
func (q *Queue) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	poll := briefPoll
	if wait {
		poll = maxPoll
	}
	deliveries, _, err := q.work.receive(ctx, limit, poll)
	return deliveries, err
}

// Pushed makes a delivery, for [afresh.Engine.Process], of a message that something else has received from the queue
// with all its attributes. It gets no heartbeat: Lambda requires a visibility timeout that outlasts the invocation.
func (q *Queue) Pushed(m types.Message) afresh.Delivery {
	return delivery(m, q.work.newReceipt(m, time.Now().Add(-pushDelay)))
}

// receive makes one call. It also returns the time on SQS's clock, to the second, or zero if the reply lacks it.
func (e *endpoint) receive(ctx context.Context, limit int, poll time.Duration) ([]afresh.Delivery, time.Time, error) {
	if err := ctx.Err(); err != nil || limit <= 0 {
		return nil, time.Time{}, err
	}
	calling, cancel := context.WithTimeout(context.WithoutCancel(ctx), poll+callTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		pause(calling, replyGrace)
		cancel()
	})()
	stack.Reserve()
	asked := time.Now()
	out, err := e.client.ReceiveMessage(calling, &sqs.ReceiveMessageInput{
		QueueUrl: &e.url, MaxNumberOfMessages: int32(min(limit, maxBatch)),
		WaitTimeSeconds: wholeSeconds(poll), VisibilityTimeout: wholeSeconds(e.lease()),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: systemAttributes,
	})
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, time.Time{}, e.failed("receive from", err)
	}
	deliveries := make([]afresh.Delivery, len(out.Messages))
	for i, m := range out.Messages {
		r := e.newReceipt(m, asked)
		r.startHeartbeat()
		deliveries[i] = delivery(m, r)
	}
	now, _ := awsmiddleware.GetServerTime(out.ResultMetadata)
	return deliveries, now, nil
}

func delivery(m types.Message, r *receipt) afresh.Delivery {
	d := afresh.Delivery{
		Message:      parcel{body: aws.ToString(m.Body), attributes: m.MessageAttributes}.unpack(),
		Receipt:      r,
		Redeliveries: max(number(m.Attributes["ApproximateReceiveCount"])-1, 0),
	}
	d.ID, d.Group = aws.ToString(m.MessageId), m.Attributes["MessageGroupId"]
	if sent, err := strconv.ParseInt(m.Attributes["SentTimestamp"], 10, 64); err == nil {
		d.Sent = time.UnixMilli(sent)
	}
	return d
}

// pause waits for d, or until ctx ends.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
