package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/awssnssqs"
	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh/internal/awsconn"
	"github.com/afresh-retry/afresh/internal/workload"
)

// A goCDK retries by sending a delayed copy before it acknowledges. Go CDK batches sends, receives and deletes.
type goCDK struct {
	plainQueue
	topic        *pubsub.Topic
	subscription *pubsub.Subscription
	stop         func()
}

func newGoCDK(a *amazon) workload.System {
	sdk := a.sqs.Options().HTTPClient.(*awshttp.BuildableClient)
	return &goCDK{plainQueue: a.plainQueue(sdk.WithTransportOptions(awsconn.Size))}
}

func (g *goCDK) Start(ctx context.Context, s workload.Spec, t *workload.Tally) error {
	g.topic = awssnssqs.OpenSQSTopic(ctx, g.client, g.url, nil)
	g.subscription = awssnssqs.OpenSubscription(ctx, g.client, g.url, &awssnssqs.SubscriptionOptions{Raw: true, WaitTime: 20 * time.Second})
	receiving, cancel := context.WithCancel(ctx)
	var workers errgroup.Group
	workers.SetLimit(s.Handlers + 1)
	workers.Go(func() error {
		for {
			m, err := g.subscription.Receive(receiving)
			if receiving.Err() != nil {
				return nil
			} else if err != nil {
				t.Fail(err)
				return nil
			}
			workers.Go(func() error {
				t.Fail(g.handle(ctx, m, s.Wait, t))
				return nil
			})
		}
	})
	g.stop = func() {
		cancel()
		t.Fail(workers.Wait())
	}
	return nil
}

func (g *goCDK) handle(ctx context.Context, m *pubsub.Message, wait time.Duration, t *workload.Tally) error {
	attempt, err := strconv.Atoi(m.Metadata["attempt"])
	if err == nil && t.Attempt(m.Body, attempt) != nil {
		err = g.send(ctx, m.Body, attempt+1, wait)
	}
	if err == nil {
		m.Ack()
	}
	return err
}

func (g *goCDK) send(ctx context.Context, payload []byte, attempt int, wait time.Duration) error {
	return g.topic.Send(ctx, &pubsub.Message{
		Body: payload, Metadata: map[string]string{"attempt": strconv.Itoa(attempt)},
		BeforeSend: func(as func(any) bool) error {
			var entry *types.SendMessageBatchRequestEntry
			if !as(&entry) {
				return errors.New("cannot set a message's delay")
			}
			entry.DelaySeconds = int32(wait / time.Second)
			return nil
		},
	})
}

func (g *goCDK) Add(ctx context.Context, _ string, payload []byte) error {
	return g.send(ctx, payload, 1, 0)
}

func (g *goCDK) Stop() error {
	g.stop()
	return errors.Join(g.subscription.Shutdown(context.Background()), g.topic.Shutdown(context.Background()))
}
