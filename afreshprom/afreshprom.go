// Package afreshprom reports afresh's jobs to Prometheus.
//
// The job's name is in the label afresh_job, because Prometheus sets the label job itself.
package afreshprom

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/afresh-retry/afresh"
)

const jobLabel = "afresh_job"

// statusTimeout keeps a silent broker from failing the whole scrape, which by default may take ten seconds.
const statusTimeout = 4 * time.Second

// Metrics is a [prometheus.Collector] for any number of jobs. Register it, put its Hooks in each job's options,
// and Watch each job.
type Metrics struct {
	attempts, callbacks, requests *prometheus.CounterVec
	duration, lateness            *prometheus.HistogramVec

	up, tasks, overdue, paused, breaker *prometheus.Desc

	mu   sync.Mutex
	jobs map[string]*afresh.Engine
}

// New returns Metrics that are in no registry yet.
func New() *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{jobLabel}, labels...))
	}
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{jobLabel})
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{jobLabel}, labels...), nil)
	}
	return &Metrics{
		attempts:  counter("afresh_attempts_total", "Runs of the handler, by result.", "result"),
		callbacks: counter("afresh_callbacks_total", "Runs of a callback, by result.", "result"),
		requests:  counter("afresh_broker_requests_total", "Requests to a broker or ledger.", "service", "action"),
		duration: histogram("afresh_attempt_duration_seconds", "How long the handler ran.",
			.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300),
		lateness: histogram("afresh_attempt_lateness_seconds", "How long after its due time an attempt began.",
			.001, .005, .025, .1, .25, 1, 5, 15, 60, 300, 900, 3600),
		up:      gauge("afresh_queue_up", "Whether the job's queue and ledger answered this scrape."),
		tasks:   gauge("afresh_tasks", "Tasks by state. A broker counts only waiting, running and dead, and roughly.", "state"),
		overdue: gauge("afresh_overdue_seconds", "How long the most overdue task has been due. A broker cannot tell."),
		paused:  gauge("afresh_paused", "Whether the job is paused."),
		breaker: gauge("afresh_breaker_open", "Whether this process's circuit breaker holds the job."),
		jobs:    map[string]*afresh.Engine{},
	}
}

// Hooks count and time a job's runs.
func (m *Metrics) Hooks() afresh.Hooks {
	return afresh.Hooks{End: func(_ context.Context, e afresh.Event) {
		if e.Callback {
			m.callbacks.WithLabelValues(e.Job, string(e.Result)).Inc()
			return
		}
		m.attempts.WithLabelValues(e.Job, string(e.Result)).Inc()
		m.duration.WithLabelValues(e.Job).Observe(e.Duration.Seconds())
		m.lateness.WithLabelValues(e.Job).Observe(max(e.Started.Sub(e.Due), 0).Seconds())
	}}
}

// Watch adds a job's counts and brakes to every scrape, which then asks its queue. It replaces a job of the same name.
func (m *Metrics) Watch(job *afresh.Engine) {
	name := job.Describe().Options.Name
	// A counter that starts at 0 lets increase() see its first event.
	for _, result := range []afresh.Result{
		afresh.ResultSuccess, afresh.ResultError, afresh.ResultPermanent, afresh.ResultPending,
		afresh.ResultUnanswered, afresh.ResultPostponed, afresh.ResultRejected,
	} {
		m.attempts.WithLabelValues(name, string(result))
	}
	m.callbacks.WithLabelValues(name, string(afresh.ResultSuccess))
	m.callbacks.WithLabelValues(name, string(afresh.ResultError))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[name] = job
}

// CountRequest counts one request that a job made, such as "sqs" and "SendMessageBatch".
// Call it from the middleware of the job's AWS client.
func (m *Metrics) CountRequest(job, service, action string) {
	m.requests.WithLabelValues(job, service, action).Inc()
}

func (m *Metrics) vectors() []prometheus.Collector {
	return []prometheus.Collector{m.attempts, m.callbacks, m.requests, m.duration, m.lateness}
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, vector := range m.vectors() {
		vector.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{m.up, m.tasks, m.overdue, m.paused, m.breaker} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector]. A job whose queue fails has afresh_queue_up 0, and no other gauges.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	jobs := maps.Clone(m.jobs)
	m.mu.Unlock()
	var asking sync.WaitGroup
	for name, job := range jobs {
		asking.Go(func() { m.collectJob(out, name, job) })
	}
	asking.Wait()
	for _, vector := range m.vectors() {
		vector.Collect(out)
	}
}

func (m *Metrics) collectJob(out chan<- prometheus.Metric, name string, job *afresh.Engine) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{name}, labels...)...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	s, err := job.Status(ctx)
	if gauge(m.up, bit(err == nil)); err != nil {
		return
	}
	gauge(m.paused, bit(s.Paused))
	gauge(m.breaker, bit(s.BreakerOpen))
	counts := map[afresh.State]int{afresh.Waiting: s.Waiting, afresh.Running: s.Running, afresh.Dead: s.Dead}
	if s.Exact {
		counts[afresh.Succeeded], counts[afresh.Failed], counts[afresh.Cancelled] = s.Succeeded, s.Failed, s.Cancelled
		gauge(m.overdue, bit(!s.NextDue.IsZero())*max(time.Since(s.NextDue), 0).Seconds())
	}
	for state, count := range counts {
		gauge(m.tasks, float64(count), string(state))
	}
}

func bit(on bool) float64 {
	if on {
		return 1
	}
	return 0
}
