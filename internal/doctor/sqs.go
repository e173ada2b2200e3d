package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
)

const (
	day              = 24 * time.Hour
	maxRetention     = 14 * day
	defaultRetention = 4 * day
	longestHop       = 15 * time.Minute
	// leastReceives is AWS's own advice for a redrive policy.
	leastReceives = 5

	lengthenRetention = "set its MessageRetentionPeriod to 1209600 (14 days)"
	removeRedrive     = "remove its RedrivePolicy: afresh moves dead letters itself"
	runSetup          = "create it with `afresh setup`, or correct the name or the region"
)

// An sqsQueue is a queue's settings.
type sqsQueue struct {
	*subject
	arn, policy, redrive  string
	retention, visibility time.Duration
	maxSize               int
}

func (q *sqsQueue) fifo() bool { return strings.HasSuffix(q.arn, ".fifo") }

func (e *exam) sqsQueues(ctx context.Context) {
	name, deadName := e.job.Queue.Name, e.job.Queue.DeadName()
	client, err := e.aws.SQS(ctx, e.job)
	if err != nil {
		e.subject("queue "+name).failed(Unchecked, "sqs:GetQueueAttributes", err)
		return
	}
	if e.queue = e.readQueue(ctx, client, "queue", name); e.queue != nil {
		e.checkRetention()
		e.checkRedrive()
	}
	if e.dead = e.readQueue(ctx, client, "dead-letter queue", deadName); e.dead != nil {
		e.checkDeadQueue()
	}
}

// queueFolder returns the URL of the job's queue without the name, if the config gives a URL.
func (e *exam) queueFolder() (string, bool) {
	q := e.job.Queue
	return strings.TrimSuffix(q.Address, q.Name), strings.Contains(q.Address, "://")
}

// readQueue returns nil, and reports why, if the queue cannot be read.
func (e *exam) readQueue(ctx context.Context, client *sqs.Client, kind, name string) *sqsQueue {
	s := e.subject(kind + " " + name)
	fail := func(action string, err error) *sqsQueue {
		if _, missing := errors.AsType[*types.QueueDoesNotExist](err); missing {
			// SQS says the same of a queue that the caller may not see.
			s.problem("missing", "it does not exist in "+client.Options().Region+", or your credentials may not see it", runSetup)
		} else {
			s.failed(e.ifDenied(), action, err)
		}
		return nil
	}
	folder, known := e.queueFolder()
	url := folder + name
	if !known {
		input := &sqs.GetQueueUrlInput{QueueName: &name}
		if account := e.job.Queue.Account; account != "" {
			input.QueueOwnerAWSAccountId = &account
		}
		located, err := ask(ctx, client.GetQueueUrl, input)
		if err != nil {
			return fail("sqs:GetQueueUrl", err)
		}
		url = aws.ToString(located.QueueUrl)
	}
	out, err := ask(ctx, client.GetQueueAttributes, &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return fail("sqs:GetQueueAttributes", err)
	}
	number := func(attribute string) int {
		n, _ := strconv.Atoi(out.Attributes[attribute]) // SQS always gives these
		return n
	}
	return &sqsQueue{
		subject: s, arn: out.Attributes["QueueArn"], policy: out.Attributes["Policy"], redrive: out.Attributes["RedrivePolicy"],
		retention:  time.Duration(number("MessageRetentionPeriod")) * time.Second,
		visibility: time.Duration(number("VisibilityTimeout")) * time.Second,
		maxSize:    number("MaximumMessageSize"),
	}
}

func (e *exam) checkRetention() {
	q, span := e.queue, e.longestWait()
	keeps := "it keeps a message for " + afresh.FormatDuration(q.retention)
	// The engine leaves a twentieth of a FIFO queue's retention spare.
	outlasts := func(retention time.Duration) bool { return span > retention-retention/20 }
	switch {
	case q.fifo() && outlasts(q.retention):
		fix := lengthenRetention
		if outlasts(maxRetention) {
			fix = "shorten the schedule to 13 days, or use a standard queue, on which a wait has no limit"
		}
		q.problem("retention", fmt.Sprintf("%s, and a FIFO task waits in place for up to %s: it would become a dead letter before its schedule ends",
			keeps, afresh.FormatDuration(span.Round(time.Second))), fix)
	case q.retention < 2*longestHop:
		q.problem("retention", keeps+", which is too short for waits in hops of 15m: SQS deletes tasks if workers stop or lag for half that long", lengthenRetention)
	case q.retention < defaultRetention:
		q.warn("retention", keeps+": SQS deletes every task if workers stop, or the job is paused, for that long", lengthenRetention)
	}
}

// longestWait is the most that one task waits in all.
func (e *exam) longestWait() time.Duration {
	var sum float64
	for _, wait := range e.job.Schedule {
		sum += float64(wait) * (1 + e.job.Options.Jitter)
	}
	if deadline := e.job.Options.Deadline; deadline > 0 {
		sum = min(sum, float64(deadline))
	}
	return time.Duration(min(sum, math.MaxInt64/2))
}

func (e *exam) checkRedrive() {
	q := e.queue
	if q.redrive == "" {
		return
	}
	var policy struct {
		DeadLetterTargetARN string
		MaxReceiveCount     json.Number // SQS returns a number or a string, whichever it was given
	}
	err := json.Unmarshal([]byte(q.redrive), &policy)
	receives, _ := policy.MaxReceiveCount.Int64()
	switch target := nameIn(policy.DeadLetterTargetARN); {
	case q.fifo():
		q.problem("redrive", "afresh refuses a FIFO queue with a redrive policy, which would take away messages that only wait their turn", removeRedrive)
	case err != nil:
		q.add(Unchecked, "redrive", "its redrive policy cannot be read: "+err.Error(), removeRedrive)
	case receives < leastReceives:
		q.problem("redrive", fmt.Sprintf("its redrive policy has a maxReceiveCount of %d, so a restart or a throttle can move a task to %s before its schedule ends",
			receives, target), removeRedrive)
	case target != e.job.Queue.DeadName():
		q.warn("redrive", fmt.Sprintf("during an outage its redrive policy can move tasks to %s, where afresh does not list, replay or renew them", target),
			"remove its RedrivePolicy, or give the job `dead: "+target+"`")
	}
}

func (e *exam) checkDeadQueue() {
	dead := e.dead
	keeps := "it keeps a dead letter for " + afresh.FormatDuration(dead.retention)
	switch {
	case dead.retention <= 2*day:
		dead.problem("retention", keeps+", and afresh renews one halfway through: a day without a worker or a scheduled drain can lose it", lengthenRetention)
	case dead.retention < maxRetention:
		dead.warn("retention", keeps+" when no worker renews it", lengthenRetention)
	}
	if dead.redrive != "" {
		dead.problem("redrive", "afresh refuses a dead-letter queue with a redrive policy, which would take away letters that are listed often", removeRedrive)
	}
	if e.queue != nil && dead.maxSize < e.queue.maxSize {
		dead.problem("message-size", fmt.Sprintf("it takes only %d bytes, so a large message could never leave the job's queue", dead.maxSize),
			fmt.Sprintf("raise its MaximumMessageSize to %d", e.queue.maxSize))
	}
}
