package api_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/local"
)

// BenchmarkOutage times the calls behind each command and page, with 1,000,000 tasks waiting and 40,000 dead.
func BenchmarkOutage(b *testing.B) {
	ctx, store := b.Context(), must(local.Open(b.TempDir(), nil))
	defer store.Close()
	job := newJob(b, store.Queue("orders"), retry{})
	client := api.InProcess(api.New(api.Options{Jobs: []*service.Job{job}}))

	var failures []byte
	for i := range 40_000 {
		failures = fmt.Appendf(failures, `"HTTP 50%d: upstream failed, request %08d"`+"\n", i%5, i)
	}
	must(client.AddBatch(ctx, "orders", failures, api.AddOptions{}))
	if err := job.Drain(ctx); err != nil {
		b.Fatal(err)
	}
	lines := bytes.Repeat([]byte(`{"order": 1234567, "amount": "49.90", "currency": "EUR"}`+"\n"), 10_000)
	timed := func(unit string, calls int, call func()) {
		began := time.Now()
		for range calls {
			call()
		}
		b.ReportMetric(float64(time.Since(began).Microseconds())/1000/float64(calls), unit)
	}
	timed("ms/add-10k", 100, func() { must(client.AddBatch(ctx, "orders", lines, api.AddOptions{Delay: 2 * time.Hour})) })
	timed("ms/status", 5, func() { must(client.Jobs(ctx, false)) })
	timed("ms/list", 5, func() { must(client.List(ctx, "orders", api.Query{State: afresh.Waiting})) })
	timed("ms/group-waiting", 5, func() { must(client.Groups(ctx, "orders", api.Query{State: afresh.Waiting, Scan: 10_000})) })
	timed("ms/group-dead", 5, func() { must(client.Groups(ctx, "orders", api.Query{})) })
	timed("ms/replay", 1, func() { must(client.Do(ctx, "orders", api.Replay, api.Selection{All: true}, nil)) })
	b.ReportMetric(0, "ns/op")
}
