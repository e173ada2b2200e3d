package main

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/afresh-retry/afresh/dynamoledger"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// roundTrip is added to each call to an emulator.
const roundTrip = 10 * time.Millisecond

// A counter counts and delays an SDK client's requests. It does so in this process, so no proxy takes a share of the CPU.
type counter struct {
	*atomic.Int64
	service string
}

func (c counter) BeforeTransmit(context.Context, *smithyhttp.InterceptorContext) error {
	c.Add(1)
	time.Sleep(roundTrip)
	return nil
}

// An amazon is a trial's emulators.
type amazon struct {
	t        *trial
	emulator *rig.Emulator // of SQS
	sqs      *sqs.Client
	counters []counter
}

func newAmazon(t *trial) *amazon {
	a := &amazon{t: t, emulator: rig.Fauxqs(t)}
	a.sqs = sqs.NewFromConfig(a.config("SQS", a.emulator))
	return a
}

func (a *amazon) config(service string, emulator *rig.Emulator) aws.Config {
	c := counter{new(atomic.Int64), service}
	a.counters = append(a.counters, c)
	cfg := emulator.Config()
	cfg.BaseEndpoint, cfg.HTTPClient = &emulator.Direct, nil // the SDK's own
	cfg.Interceptors.AddBeforeTransmit(c)
	return cfg
}

func (a *amazon) requests() (n int64) {
	for _, c := range a.counters {
		n += c.Load()
	}
	return n
}

func (a *amazon) afresh(ledger bool) *workload.Afresh {
	t := a.t
	_, err := sqsqueue.Create(t.ctx, a.sqs, jobName, sqsqueue.Options{})
	t.check(err)
	queue, err := sqsqueue.Open(t.ctx, a.sqs, jobName, sqsqueue.Options{})
	t.check(err)
	system := on(queue)
	if ledger {
		emulator := rig.Dynalite(t)
		_, err = dynamoledger.Create(t.ctx, dynamodb.NewFromConfig(emulator.Config()), jobName)
		t.check(err)
		system.Ledger, err = dynamoledger.Open(t.ctx, dynamodb.NewFromConfig(a.config("DynamoDB", emulator)), jobName)
		t.check(err)
	}
	return system
}

// A plainQueue is a queue that a system other than afresh works.
type plainQueue struct {
	client *sqs.Client
	url    string
}

func (a *amazon) plainQueue(client aws.HTTPClient) plainQueue {
	queue, err := a.sqs.CreateQueue(a.t.ctx, &sqs.CreateQueueInput{QueueName: new(jobName)})
	a.t.check(err)
	return plainQueue{sqs.New(a.sqs.Options(), func(o *sqs.Options) { o.HTTPClient = client }), *queue.QueueUrl}
}

func (q plainQueue) Unfinished(ctx context.Context) (total int, err error) {
	out, err := q.client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl: &q.url, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return 0, err
	}
	for _, kind := range []string{"", "Delayed", "NotVisible"} {
		n, err := strconv.Atoi(out.Attributes["ApproximateNumberOfMessages"+kind])
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func sqsChurn(tasks int, open func(*amazon) workload.System) func(*trial) {
	return func(t *trial) {
		a := newAmazon(t)
		system, spec := open(a), workload.Churn(t.scaled(tasks), time.Second)
		for _, c := range a.counters {
			c.Store(0)
		}
		t.throughputBeside(a.emulator.Pid(), system, spec)
		for _, c := range a.counters {
			t.report(c.service+" requests a task", float64(c.Load())/float64(spec.Tasks))
		}
	}
}
