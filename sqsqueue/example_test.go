package sqsqueue_test

import (
	"context"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/sqsqueue"
)

func ship(context.Context, afresh.Task[string]) error { return nil }

func Example() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	queue, err := sqsqueue.Open(ctx, sqs.NewFromConfig(cfg), "orders", sqsqueue.Options{})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := afresh.NewJob(queue, afresh.Retry[string]{
		Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
		Handle:   ship,
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := orders.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
