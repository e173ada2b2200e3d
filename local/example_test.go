package local_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/local"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A task outlives the Store that it was added to.
func ExampleOpen() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "afresh-example"))
	defer os.RemoveAll(dir)
	for range 2 {
		store := must(local.Open(dir, nil))
		orders := must(afresh.NewJob(store.Queue("orders"), afresh.Retry[string]{}))
		fmt.Println(orders.Add(ctx, "order-1", "two teas"), store.Close())
	}
	// Output:
	// <nil> <nil>
	// job orders: add "order-1": the key exists <nil>
}
