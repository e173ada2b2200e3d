// Command subscriber shows three applications on one SNS topic, each of which retries only its own failures.
// It needs no set-up: brokers in memory stand in for the subscribers' queues.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/snsretry"
)

// An Order is what the topic's publisher sends.
type Order struct {
	ID string `json:"id"`
}

// envelope is what SNS puts on each subscribed queue.
const envelope = `{
	"Type": "Notification", "MessageId": "7d3c1f0e", "TopicArn": "arn:aws:sns:eu-central-1:123456789012:orders",
	"Subject": "placed", "Message": "{\"id\":\"A-17\"}"
}`

func main() {
	var applications errgroup.Group
	for name, failures := range map[string]int{"billing": 2, "shipping": 3, "email": 0} {
		applications.Go(func() error { return subscribe(name, failures) })
	}
	if err := applications.Wait(); err != nil {
		log.Fatal(err)
	}
}

// subscribe runs one application until it has handled the order.
func subscribe(name string, failures int) error {
	ctx, done := context.WithCancel(context.Background())
	defer done()

	// In production this is sqsqueue.Open or rabbitqueue.Open.
	queue := afreshtest.NewBroker(afresh.Traits{Name: name})
	if err := queue.Send(ctx, afresh.Message{Body: []byte(envelope)}); err != nil {
		return err
	}

	handle := func(_ context.Context, t afresh.Task[Order]) error {
		if t.Attempt <= failures {
			fmt.Printf("%s: attempt %d failed\n", name, t.Attempt)
			return errors.New("the database is down")
		}
		fmt.Printf("%s: attempt %d handled order %s (%s)\n", name, t.Attempt, t.Payload.ID, t.SNS.Subject)
		done()
		return nil
	}
	job, err := snsretry.NewSubscriber(queue, snsretry.Subscriber[Order]{
		Schedule: afresh.After(200*time.Millisecond, 400*time.Millisecond, 800*time.Millisecond),
		Handle:   handle,
	})
	if err != nil {
		return err
	}
	return job.Run(ctx)
}
