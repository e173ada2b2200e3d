package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/service"
)

const relayConfig = `
jobs:
  orders:
    schedule: 1ms
    deliver: {url: "%[1]s/deliver"}
  payments:
    schedule: 1ms
    poll: {url: "%[1]s/ask/{key}", success: json.paid}
    on_success: {url: "%[1]s/paid"}
`

func TestTraceAndAttributesReachTheOtherSide(t *testing.T) {
	const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	requests := make(chan *http.Request, 3)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		_, _ = io.WriteString(w, `{"paid": true}`)
	}))
	t.Cleanup(other.Close)
	cfg := must(config.Parse(filepath.Join(t.TempDir(), "afresh.yaml"), fmt.Appendf(nil, relayConfig, other.URL)))
	monitor := api.NewMonitor()
	svc := must(service.Open(t.Context(), cfg, service.Options{Hooks: monitor.Hooks(), Work: true}))
	t.Cleanup(func() { svc.Close() })
	s := serve(t, api.Options{Jobs: svc.Jobs, Monitor: monitor})

	for _, job := range svc.Jobs {
		s.expect(201, "", "POST /v1/jobs/"+job.Name+"/tasks?key=a&attribute=blob=%FF", "{}", "traceparent", traceparent)
		rig.Eventually(t, "a verdict", func() bool {
			return job.Drain(t.Context()) == nil && must(job.Get(t.Context(), "a")).State == afresh.Succeeded
		})
	}
	equal(t, "requests", len(requests), 3)
	delivery := <-requests
	for _, r := range []*http.Request{delivery, <-requests, <-requests} {
		equal(t, "the trace of "+r.URL.Path, r.Header.Get("traceparent"), traceparent)
	}
	s.expect(201, "", "POST /v1/jobs/orders/tasks?key=b", "", "Afresh-Attributes", delivery.Header.Get("Afresh-Attributes"))
	equal(t, "an attribute passed on", s.get("b").Attributes["blob"].ValueBase64, []byte{0xff})
}
