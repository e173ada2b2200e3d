package lambdaretry_test

import (
	"context"
	"fmt"
	"log"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/lambdaretry"
)

// On Lambda the queue comes from sqsqueue.Open, and the program ends with lambda.Start(function).
func Example() {
	ctx := context.Background()
	job, err := afresh.NewJob(afreshtest.NewBroker(afresh.Traits{Name: "orders"}), afresh.Retry[string]{
		Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
		Handle: func(_ context.Context, t afresh.Task[string]) error {
			fmt.Println("shipping", t.Payload)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := job.Add(ctx, "order-7", "two lamps"); err != nil {
		log.Fatal(err)
	}

	function := lambdaretry.Handler(job.Engine)
	if _, err := function.Invoke(ctx, []byte(`{"queue": "orders"}`)); err != nil {
		log.Fatal(err)
	}
	// Output: shipping two lamps
}
