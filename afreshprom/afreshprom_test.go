package afreshprom_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshprom"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
)

const alerts = "../deploy/alerts.yml"

type silentBroker struct{ afresh.Broker }

func (silentBroker) Stats(ctx context.Context) (afresh.Stats, error) {
	<-ctx.Done()
	return afresh.Stats{}, ctx.Err()
}

// scrape returns the page of three jobs: one on a store with some history, one on a broker, and one that does not answer.
func scrape(t *testing.T) (page string) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		metrics, registry, ctx := afreshprom.New(), prometheus.NewPedanticRegistry(), t.Context()
		registry.MustRegister(metrics)
		watched := func(queue afresh.Queue) *afresh.Job[string] {
			job, err := afresh.NewJob(queue, afresh.Retry[string]{
				Schedule: afresh.After(time.Minute),
				Handle: func(_ context.Context, task afresh.Task[string]) error {
					if time.Sleep(time.Second); task.Key == "bad" {
						return errors.New("down")
					}
					return nil
				},
				OnSuccess: func(context.Context, afresh.Task[string], afresh.Outcome) error { return nil },
				Options:   afresh.Options{Hooks: []afresh.Hooks{metrics.Hooks()}, Logger: slog.New(slog.DiscardHandler)},
			})
			check(err)
			metrics.Watch(job.Engine)
			return job
		}
		orders := watched(afreshtest.NewQueue("orders"))
		watched(afreshtest.NewBroker(afresh.Traits{Name: "broker"}))
		watched(silentBroker{afreshtest.NewBroker(afresh.Traits{Name: "silent"})})

		check(orders.Add(ctx, "bad", ""))
		check(orders.Drain(ctx))
		time.Sleep(90 * time.Second)
		check(orders.Add(ctx, "good", ""))
		check(orders.Drain(ctx))
		check(orders.Pause(ctx))
		check(orders.Add(ctx, "overdue", ""))
		time.Sleep(7 * time.Second)
		metrics.CountRequest("broker", "sqs", "ReceiveMessage")

		answer := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		page = answer.Body.String()
	})
	return page
}

func TestMetrics(t *testing.T) {
	page := scrape(t)
	for line := range strings.Lines(`afresh_attempts_total{afresh_job="orders",result="error"} 2
afresh_attempts_total{afresh_job="orders",result="success"} 1
afresh_attempts_total{afresh_job="broker",result="error"} 0
afresh_callbacks_total{afresh_job="orders",result="success"} 1
afresh_attempt_duration_seconds_sum{afresh_job="orders"} 3
afresh_attempt_lateness_seconds_bucket{afresh_job="orders",le="15"} 2
afresh_attempt_lateness_seconds_bucket{afresh_job="orders",le="60"} 3
afresh_tasks{afresh_job="orders",state="dead"} 1
afresh_tasks{afresh_job="orders",state="waiting"} 1
afresh_overdue_seconds{afresh_job="orders"} 7
afresh_paused{afresh_job="orders"} 1
afresh_queue_up{afresh_job="broker"} 1
afresh_queue_up{afresh_job="silent"} 0
afresh_broker_requests_total{action="ReceiveMessage",afresh_job="broker",service="sqs"} 1
`) {
		if !strings.Contains(page, line) {
			t.Errorf("missing: %s", line)
		}
	}
	for _, unknowable := range []string{`afresh_overdue_seconds{afresh_job="broker"`, `"broker",state="succeeded"`, `afresh_tasks{afresh_job="silent"`} {
		if strings.Contains(page, unknowable) {
			t.Errorf("a value is reported for %s", unknowable)
		}
	}
	if t.Failed() {
		t.Log(page)
	}
}

func TestAlertsUseRealMetrics(t *testing.T) {
	rules, err := os.ReadFile(alerts)
	if err != nil {
		t.Fatal(err)
	}
	page := scrape(t)
	for _, name := range regexp.MustCompile(`afresh_\w+`).FindAllString(string(rules), -1) {
		if name != "afresh_job" && !strings.Contains(page, "\n"+name+"{") {
			t.Errorf("no metric is called %s", name)
		}
	}
}

func TestPromtool(t *testing.T) {
	promtool, page := rig.Tool(t, "promtool"), scrape(t)
	for _, args := range []string{"check metrics", "check rules " + alerts, "test rules testdata/alerts_test.yml"} {
		cmd := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(page)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}
