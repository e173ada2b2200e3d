package afresh_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNewJob() {
	ctx := context.Background()
	orders, err := afresh.NewJob(afreshtest.NewQueue("orders"), afresh.Retry[string]{
		Schedule: afresh.After(0, time.Minute), // once more at once, then after a minute
		Handle: func(_ context.Context, t afresh.Task[string]) error {
			fmt.Println("attempt", t.Attempt, "to ship", t.Payload)
			if t.Attempt == 1 {
				return errors.New("the warehouse is down")
			}
			return nil
		},
	})
	must(err)
	must(orders.Add(ctx, "order-1", "two teas"))
	must(orders.Drain(ctx))
	// Output:
	// attempt 1 to ship two teas
	// attempt 2 to ship two teas
}

// A webhook brings the answer before the first enquiry is due.
func ExampleEngine_Resolve() {
	ctx := context.Background()
	payments, err := afresh.NewPoll(afreshtest.NewQueue("payments"), afresh.Poll[int]{
		Schedule: afresh.After(time.Minute, 2*time.Minute, 3*time.Minute),
		Check: func(context.Context, afresh.Task[int]) (afresh.Answer, error) {
			return afresh.Pending(""), nil
		},
		OnSuccess: func(_ context.Context, t afresh.Task[int], o afresh.Outcome) error {
			fmt.Println(t.Key, o.Verdict, o.Reason, o.Answer)
			return nil
		},
	})
	must(err)
	must(payments.Add(ctx, "txn-42", 4200))

	must(payments.Resolve(ctx, "txn-42", afresh.Success("receipt 7")))
	must(payments.Drain(ctx))
	fmt.Println(payments.Resolve(ctx, "txn-42", afresh.Failure("declined")))
	// Output:
	// txn-42 succeeded resolved receipt 7
	// job payments: resolve "txn-42": conflict: the verdict is already succeeded
}

func ExampleEngine_Replay() {
	ctx := context.Background()
	orders, err := afresh.NewJob(afreshtest.NewQueue("orders"), afresh.Retry[string]{
		Handle: func(context.Context, afresh.Task[string]) error { return errors.New("HTTP 503") },
	})
	must(err)
	must(orders.Add(ctx, "order-1", "two teas"))
	must(orders.Drain(ctx))

	for letter, err := range orders.List(ctx, afresh.Filter{State: afresh.Dead}) {
		must(err)
		fmt.Println(letter.Key, "died of", letter.Error)
	}
	n, err := orders.Replay(ctx, afresh.Selection{Error: "503"})
	must(err)
	fmt.Println("replayed", n)
	// Output:
	// order-1 died of HTTP 503
	// replayed 1
}

func ExampleParseSchedule() {
	schedule, err := afresh.ParseSchedule("1s..1m x9")
	must(err)
	fmt.Println(schedule)
	// Output: 1s, 2s, 4s, 8s, 16s, 32s, 1m x3
}
