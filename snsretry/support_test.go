package snsretry_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(t *testing.T) afresh.Options {
	return afresh.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// background runs f until stop is called or the test ends.
func background(t *testing.T, f func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := f(ctx); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func awaitDead(t *testing.T, job *afresh.Engine, n int) (letters []afresh.Info) {
	t.Helper()
	rig.Eventually(t, "the dead letters", func() bool {
		letters = nil
		for info, err := range job.List(t.Context(), afresh.Filter{State: afresh.Dead}) {
			check(t, err)
			letters = append(letters, info)
		}
		return len(letters) == n
	})
	return letters
}

func replayAll(t *testing.T, job *afresh.Engine, want int) {
	t.Helper()
	rig.Eventually(t, "the replay", func() bool {
		n, err := job.Replay(t.Context(), afresh.Selection{All: true})
		check(t, err)
		want -= n
		return want == 0
	})
}

// A topic is an emulated SNS topic.
type topic struct {
	arn string
	sns *sns.Client
	sqs *sqs.Client
}

func newTopic(t *testing.T, config aws.Config) topic {
	t.Helper()
	client := sns.NewFromConfig(config)
	created, err := client.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new(rig.Name("orders"))})
	check(t, err)
	return topic{*created.TopicArn, client, sqs.NewFromConfig(config)}
}

// subscribe returns a new queue on which the topic's messages arrive.
func (p topic) subscribe(t *testing.T, attributes map[string]string) *sqsqueue.Queue {
	t.Helper()
	name := rig.Name("subscriber")
	_, err := sqsqueue.Create(t.Context(), p.sqs, name, sqsqueue.Options{})
	check(t, err)
	found, err := p.sqs.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &name})
	check(t, err)
	settings, err := p.sqs.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{QueueUrl: found.QueueUrl, AttributeNames: []types.QueueAttributeName{"QueueArn"}})
	check(t, err)
	_, err = p.sns.Subscribe(t.Context(), &sns.SubscribeInput{
		TopicArn: &p.arn, Protocol: new("sqs"), Endpoint: new(settings.Attributes["QueueArn"]), Attributes: attributes,
	})
	check(t, err)
	queue, err := sqsqueue.Open(t.Context(), p.sqs, name, sqsqueue.Options{})
	check(t, err)
	return queue
}

// invoke plays Lambda: it calls function with an SNS event for each of the topic's messages.
func (p topic) invoke(t *testing.T, function func(ctx context.Context, event []byte) error) {
	queue := p.subscribe(t, nil)
	background(t, func(ctx context.Context) error {
		for {
			deliveries, err := queue.Receive(ctx, 1, true)
			for _, d := range deliveries {
				err = errors.Join(function(ctx, snsEvent(d.Body)), d.Ack(ctx))
			}
			if err != nil {
				return err
			}
		}
	})
}

func snsEvent(envelope []byte) []byte {
	return []byte(`{"Records": [{"EventSource": "aws:sns", "Sns": ` + string(envelope) + `}]}`)
}

// An application is a handler that fails its first runs, and keeps a record of all.
type application struct {
	failures int
	mu       sync.Mutex
	runs     []run
}

type run struct {
	afresh.Task[string]
	at time.Time
}

func (a *application) handle(_ context.Context, task afresh.Task[string]) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs = append(a.runs, run{task, time.Now()}); len(a.runs) <= a.failures {
		return errors.New("the database is down")
	}
	return nil
}

func (a *application) all() []run {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.runs)
}

func (a *application) await(t *testing.T, n int) []run {
	t.Helper()
	rig.Eventually(t, "the application to run", func() bool { return len(a.all()) >= n })
	return a.all()
}
