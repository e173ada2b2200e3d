package afreshprom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshprom"
	"github.com/afresh-retry/afresh/afreshtest"
)

func Example() {
	ctx, queue, registry := context.Background(), afreshtest.NewQueue("orders"), prometheus.NewRegistry()
	ship := func(context.Context, afresh.Task[string]) error { return nil }

	metrics := afreshprom.New()
	registry.MustRegister(metrics)
	orders, err := afresh.NewJob(queue, afresh.Retry[string]{
		Schedule: afresh.MustParseSchedule("1m, 10m"),
		Handle:   ship,
		Options:  afresh.Options{Hooks: []afresh.Hooks{metrics.Hooks()}},
	})
	if err != nil {
		log.Fatal(err)
	}
	metrics.Watch(orders.Engine)

	if err := orders.Add(ctx, "order-1", "one teapot"); err != nil {
		log.Fatal(err)
	}
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "afresh_tasks" && metric.GetGauge().GetValue() > 0 {
				fmt.Println(metric.GetLabel()[1].GetValue(), metric.GetGauge().GetValue())
			}
		}
	}
	// Output: waiting 1
}
