package sqsqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Options are a queue's settings. The zero value is ready to use.
type Options struct {
	// Dead is the dead-letter queue's name, URL or ARN. The default is NAME-dead, or NAME-dead.fifo.
	// A name is looked up in the account and region of the job's queue.
	Dead string
	// Logger gets what no call can return, such as a failed visibility heartbeat. The default is [slog.Default].
	Logger *slog.Logger
}

// Open connects to a queue, given its name, URL or ARN, and to its dead-letter queue. Both must exist: see [Create].
// It reads their settings once, so open the queue again after changing them.
func Open(ctx context.Context, client *sqs.Client, queue string, o Options) (*Queue, error) {
	work, dead, err := addresses(client, queue, o.Dead)
	if err != nil {
		return nil, fmt.Errorf("sqsqueue: open: %w", err)
	}
	logger := cmp.Or(o.Logger, slog.Default())
	q := &Queue{work: newEndpoint(work, logger), dead: newEndpoint(dead, logger)}
	err = q.both(func(e *endpoint) (err error) {
		if e.settings, err = e.inspect(ctx); missing(err) {
			return fmt.Errorf("the queue %s does not exist in %s: create it with `afresh setup` or sqsqueue.Create: %w",
				e.name, e.client.Options().Region, err)
		}
		return e.failed("read the settings of", err)
	})
	if err == nil {
		err = q.check()
	}
	if err != nil {
		return nil, fmt.Errorf("sqsqueue: open %s: %w", work.name, err)
	}
	return q, nil
}

// both calls f for the queue and its dead-letter queue at once. The queue's own error comes first.
func (q *Queue) both(f func(*endpoint) error) error {
	var other sync.WaitGroup
	var deadErr error
	other.Go(func() { deadErr = f(q.dead) })
	err := f(q.work)
	other.Wait()
	return cmp.Or(err, deadErr)
}

// check refuses queues on which a task could be lost or misplaced.
func (q *Queue) check() error {
	switch work, dead := q.work, q.dead; {
	case work.url == dead.url || work.arn != "" && work.arn == dead.arn:
		return errors.New("a queue cannot be its own dead-letter queue: name another")
	case work.fifo() && work.redrives:
		return errors.New("the FIFO queue has a redrive policy, which would take away messages that only wait their turn: " +
			"remove its RedrivePolicy, as afresh moves dead letters itself")
	case dead.redrives:
		return fmt.Errorf("the dead-letter queue %s has a redrive policy, which would take away letters that are listed often: "+
			"remove its RedrivePolicy", dead.name)
	case dead.maxSize < work.maxSize:
		return fmt.Errorf("the dead-letter queue %s takes only %d bytes, so a large message could never leave the queue: "+
			"raise its MaximumMessageSize to %d", dead.name, dead.maxSize, work.maxSize)
	}
	return nil
}

// Create makes a queue and its dead-letter queue, with 14 days' retention, and returns the names of those it made.
// It leaves a queue that exists as it is.
func Create(ctx context.Context, client *sqs.Client, queue string, o Options) (created []string, err error) {
	work, dead, err := addresses(client, queue, o.Dead)
	if err != nil {
		return nil, fmt.Errorf("sqsqueue: create: %w", err)
	}
	for _, a := range []address{work, dead} {
		if _, err = a.inspect(ctx); missing(err) {
			if err = a.create(ctx); err == nil {
				created = append(created, a.name)
			}
		}
		if err != nil {
			return created, fmt.Errorf("sqsqueue: create %s: %w", a.name, err)
		}
	}
	return created, nil
}

func (a address) create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	attributes := map[string]string{"MessageRetentionPeriod": strconv.Itoa(int(maxRetention.Seconds()))}
	if a.fifo() {
		// High-throughput mode costs nothing, and a repeated send is always to the same group.
		attributes["FifoQueue"] = "true"
		attributes["DeduplicationScope"] = "messageGroup"
		attributes["FifoThroughputLimit"] = "perMessageGroupId"
	}
	out, err := a.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &a.name, Attributes: attributes})
	if err != nil {
		return err
	}
	if made := aws.ToString(out.QueueUrl); !strings.HasSuffix(made, a.account+"/"+a.name) {
		return fmt.Errorf("SQS made %s, which is not in account %s: delete it, and use that account's credentials", made, a.account)
	}
	return nil
}

// settings are what SQS says about a queue.
type settings struct {
	url, arn                     string
	maxSize                      int
	retention, delay, visibility time.Duration
	redrives                     bool
}

func (a address) inspect(ctx context.Context) (settings, error) {
	url, err := a.locate(ctx)
	if err != nil {
		return settings{}, err
	}
	attributes, err := a.attributes(ctx, url)
	if err != nil {
		return settings{}, err
	}
	seconds := func(name string) time.Duration { return time.Duration(number(attributes[name])) * time.Second }
	return settings{
		url: url, arn: attributes["QueueArn"], redrives: attributes["RedrivePolicy"] != "",
		maxSize:   cmp.Or(number(attributes["MaximumMessageSize"]), maxBatchBytes),
		retention: seconds("MessageRetentionPeriod"), delay: seconds("DelaySeconds"), visibility: seconds("VisibilityTimeout"),
	}, nil
}

func (a address) attributes(ctx context.Context, url string) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := a.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	return out.Attributes, nil
}

// number reads one of SQS's numeric attributes. One that is absent is 0.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func missing(err error) bool {
	_, ok := errors.AsType[*types.QueueDoesNotExist](err)
	return ok
}
