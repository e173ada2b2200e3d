package rabbitqueue_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/rabbitqueue"
)

func Example() {
	ctx := context.Background()
	// AMQP_URL is like amqp://user:password@localhost:5672/?queue=orders
	queue, err := rabbitqueue.Open(ctx, os.Getenv("AMQP_URL"), rabbitqueue.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer queue.Close()

	orders, err := afresh.NewJob(queue, afresh.Retry[string]{
		Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
		Handle: func(_ context.Context, t afresh.Task[string]) error {
			fmt.Println(t.Attributes[rabbitqueue.RoutingKeyAttribute].Value, t.Payload)
			return nil
		},
	})
	if err == nil {
		err = orders.Run(ctx)
	}
	if err != nil {
		log.Print(err)
	}
}
