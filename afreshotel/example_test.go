package afreshotel_test

import (
	"context"
	"fmt"
	"log"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshotel"
	"github.com/afresh-retry/afresh/afreshtest"
)

func Example() {
	queue, provider := afreshtest.NewQueue("orders"), sdk.NewTracerProvider()
	ctx, checkout := provider.Tracer("shop").Start(context.Background(), "checkout")
	ship := func(ctx context.Context, _ afresh.Task[string]) error {
		fmt.Println("in the checkout's trace:", trace.SpanContextFromContext(ctx).TraceID() == checkout.SpanContext().TraceID())
		return nil
	}

	orders, err := afresh.NewJob(queue, afresh.Retry[string]{
		Schedule: afresh.MustParseSchedule("1m, 10m"),
		Handle:   ship,
		Options:  afresh.Options{Hooks: []afresh.Hooks{afreshotel.Hooks(provider)}},
	})
	if err != nil {
		log.Fatal(err)
	}

	if err := orders.Add(ctx, "order-1", "one teapot"); err != nil {
		log.Fatal(err)
	}
	checkout.End()
	if err := orders.Drain(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: in the checkout's trace: true
}
