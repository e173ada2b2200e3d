package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshotel"
	"github.com/afresh-retry/afresh/afreshprom"
	"github.com/afresh-retry/afresh/internal/service"
)

// A Monitor watches a process's jobs, for /metrics and the dashboard's charts, and carries their trace contexts.
// Give Hooks and OnRequest to the service, and the Monitor itself to [New].
type Monitor struct {
	metrics  *afreshprom.Metrics
	page     http.Handler
	outcomes outcomes
}

// NewMonitor returns a Monitor with a registry of its own.
func NewMonitor() *Monitor {
	metrics, registry := afreshprom.New(), prometheus.NewRegistry()
	registry.MustRegister(metrics, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &Monitor{
		metrics:  metrics,
		page:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		outcomes: outcomes{rings: map[string]*[len(spans)][chartSteps]slot{}},
	}
}

// Hooks are for every job's options.
func (m *Monitor) Hooks() []afresh.Hooks {
	return []afresh.Hooks{m.metrics.Hooks(), {End: m.outcomes.record}, afreshotel.Relay()}
}

// OnRequest counts a request to a broker or ledger.
func (m *Monitor) OnRequest(job, service, action string) {
	m.metrics.CountRequest(job, service, action)
}

func (m *Monitor) watch(jobs []*service.Job) {
	for _, job := range jobs {
		m.metrics.Watch(job.Engine)
	}
}

func (m *Monitor) serve(c *call) error {
	m.page.ServeHTTP(c.w, c.r)
	return nil
}
