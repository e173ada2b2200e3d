package snsretry_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/lambdaretry"
	"github.com/afresh-retry/afresh/rabbitqueue"
	"github.com/afresh-retry/afresh/snsretry"
)

type Order struct{ ID string }

func invoice(_ context.Context, t afresh.Task[Order]) error {
	fmt.Println("invoicing", t.Payload.ID)
	return nil
}

func ExampleNewSubscriber() {
	ctx := context.Background()
	queue := afreshtest.NewBroker(afresh.Traits{Name: "billing"}) // stands in for SQS or RabbitMQ
	job, err := snsretry.NewSubscriber(queue, snsretry.Subscriber[Order]{
		Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
		Handle:   invoice,
	})
	if err != nil {
		log.Fatal(err)
	}

	const fromSNS = `{"Type": "Notification", "MessageId": "m-1",
		"TopicArn": "arn:aws:sns:eu-central-1:123456789012:orders", "Message": "{\"ID\": \"order-7\"}"}`
	if err := queue.Send(ctx, afresh.Message{Body: []byte(fromSNS)}); err != nil {
		log.Fatal(err)
	}
	if err := job.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: invoicing order-7
}

func ExampleNewRepublishingSubscriber() {
	ctx := context.Background()
	exchange, err := rabbitqueue.OpenExchange(ctx, os.Getenv("AMQP_URL"), snsretry.Exchange, rabbitqueue.Options{})
	if err != nil {
		log.Fatal(err)
	}
	job, err := snsretry.NewRepublishingSubscriber(exchange, snsretry.Subscriber[Order]{
		Application: "billing",
		Handle:      invoice,
	})
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(lambdaretry.Handler(job.Engine))
}

func ExampleNewRepublisher() {
	ctx := context.Background()
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	queue, err := rabbitqueue.Open(ctx, os.Getenv("AMQP_URL")+"?queue=sns_retry", rabbitqueue.Options{Sources: snsretry.Sources()})
	if err != nil {
		log.Fatal(err)
	}
	job, err := snsretry.NewRepublisher(queue, snsretry.Republisher{
		Client:   sns.NewFromConfig(settings),
		Topics:   []string{"arn:aws:sns:eu-central-1:123456789012:orders"},
		Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
	})
	if err == nil {
		err = job.Run(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleFilterPolicy() {
	for _, existing := range []string{"", `{"kind": ["order"]}`} {
		filter, err := snsretry.FilterPolicy("billing", existing)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(filter.Policy, "drops messages without attributes:", filter.Warning != "")
	}
	// Output:
	// {"application_id": ["billing", {"exists": false}]} drops messages without attributes: true
	// {"$or":[{"application_id":["billing"]},{"application_id":[{"exists":false}],"kind":["order"]}]} drops messages without attributes: false
}
