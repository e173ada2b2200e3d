package afreshtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

// A message from another producer is a task.
func ExampleNewBroker() {
	ctx, queue := context.Background(), afreshtest.NewBroker(afresh.Traits{Name: "orders"})
	orders, err := afresh.NewJob(queue, afresh.Retry[string]{
		Handle: func(_ context.Context, t afresh.Task[string]) error {
			fmt.Println(t.Key, t.Payload)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(queue.Send(ctx, afresh.Message{Body: []byte("two teas")}), orders.Drain(ctx))
	// Output:
	// orders-1 two teas
	// <nil> <nil>
}
