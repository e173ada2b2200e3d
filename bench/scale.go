package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
)

const (
	fillers = 256
	// The sizes of the store that an operator looks at.
	operateWaiting, operateDead = 1_000_000, 40_000
)

// job returns a job that logs nothing, and whose handler may be nil.
func (t *trial) job(queue afresh.Queue, handle func(context.Context, afresh.Task[[]byte]) error) *afresh.Job[[]byte] {
	job, err := afresh.NewJob(queue, afresh.Retry[[]byte]{
		Schedule: afresh.After(time.Second), Handle: handle,
		Options: afresh.Options{Concurrency: 1000, Logger: slog.New(slog.DiscardHandler)},
	})
	t.check(err)
	return job
}

// addWaiting adds tasks that fall due over two days, starting in an hour.
func (t *trial) addWaiting(job *afresh.Job[[]byte], tasks int, keys workload.Spec) {
	t.check(workload.Each(t.ctx, tasks, fillers, func(ctx context.Context, _ int) error {
		return job.Add(ctx, keys.Key(), workload.Noise(256), afresh.WithDelay(time.Hour+rand.N(48*time.Hour)))
	}))
}

// leaveOneDue gives the next step's restart a task to serve.
func (t *trial) leaveOneDue(job *afresh.Job[[]byte]) { t.check(job.Add(t.ctx, "", nil)) }

func fill(tasks int, randomKeys bool) func(*trial) {
	return func(t *trial) {
		job, began := t.job(t.openStore().Queue(jobName), nil), time.Now()
		t.addWaiting(job, t.scaled(tasks), workload.Spec{RandomKeys: randomKeys})
		t.report("filling, adds/s", float64(t.scaled(tasks))/time.Since(began).Seconds())
		t.report("filling, peak RSS, MB", t.peakMemory(os.Getpid()))
		t.leaveOneDue(job)
	}
}

// restart opens a store that was not closed, serves its one due task, and then churns on the same queue.
func restart(tasks int, randomKeys bool) func(*trial) {
	return func(t *trial) {
		queue := t.openStore().Queue(jobName)
		working, stop := context.WithTimeout(t.ctx, rig.Patience)
		defer stop()
		var served atomic.Int64
		job := t.job(queue, func(context.Context, afresh.Task[[]byte]) error {
			served.CompareAndSwap(0, int64(time.Since(t.started)))
			stop()
			return nil
		})
		t.check(job.Run(working))
		if served.Load() == 0 {
			t.Fatalf("no task was served after the restart")
		}
		t.report("restart to first task, ms", workload.Milliseconds(time.Duration(served.Load())))

		t.report("after a crash, tasks/s", t.run(on(queue), t.keyedChurn(1, randomKeys)).PerSecond())
		t.report("restart and churn, peak RSS, MB", t.peakMemory(os.Getpid()))
		stats, err := queue.Stats(t.ctx)
		t.check(err)
		if stats.Waiting != t.scaled(tasks) {
			t.Fatalf("%d tasks wait, want %d", stats.Waiting, t.scaled(tasks))
		}
		t.leaveOneDue(job)
	}
}

// longChurn is long enough to pay for the compactions that it causes.
func longChurn(figure string, randomKeys bool) func(*trial) {
	return func(t *trial) {
		queue := t.openStore().Queue(jobName)
		t.check(t.job(queue, func(context.Context, afresh.Task[[]byte]) error { return nil }).Drain(t.ctx)) // the last restart left one due
		t.sleep(headStart)
		t.report(figure+", tasks/s", t.run(on(queue), t.keyedChurn(10, randomKeys)).PerSecond())
		t.report(figure+", peak RSS, MB", t.peakMemory(os.Getpid()))
	}
}

func (t *trial) keyedChurn(times int, randomKeys bool) workload.Spec {
	spec := t.churn()
	spec.Tasks, spec.RandomKeys = times*spec.Tasks, randomKeys
	return spec
}

// onEmptyStore gives a step a store of its own.
func onEmptyStore(step func(*trial)) func(*trial) {
	return func(t *trial) {
		var err error
		t.dir, err = os.MkdirTemp(t.dir, "empty-")
		t.check(err)
		step(t)
	}
}

// largeStore is the steps that fill a store, restart on it, and then churn on it for longer.
// The same churn on an empty store goes before each, so that a change in the machine's load meets both.
func largeStore(tasks int, randomKeys bool) []func(*trial) {
	short := onEmptyStore(func(t *trial) {
		t.report("empty store, tasks/s", t.run(on(t.openStore().Queue(jobName)), t.keyedChurn(1, randomKeys)).PerSecond())
	})
	long := onEmptyStore(longChurn("empty store, ten times as many", randomKeys))
	return slices.Concat(
		[]func(*trial){fill(tasks, randomKeys)},
		slices.Repeat([]func(*trial){short, restart(tasks, randomKeys)}, 3),
		slices.Repeat([]func(*trial){long, longChurn("ten times as many", randomKeys)}, 5),
	)
}

// burst times the drain of tasks that are all due at one moment. They succeed at once.
func burst(t *trial) {
	store, spec := t.runningStore(), workload.Churn(t.scaled(200_000), time.Second)
	spec.Producers, spec.Failures = fillers, 0
	// The moment must come after the last Add, so time a tenth of the adds on another queue, and allow double.
	began := time.Now()
	t.addWaiting(t.job(store.Queue("rehearsal"), nil), spec.Tasks/10, spec)
	spec.Due = time.Now().Add(20*time.Since(began) + 3*time.Second)
	t.throughput(on(store.Queue(jobName)), spec)
	t.report("peak RSS, MB", t.peakMemory(os.Getpid()))
}

func fillWithDeadLetters(t *trial) {
	job := t.job(t.openStore().Queue(jobName), func(_ context.Context, task afresh.Task[[]byte]) error {
		return afresh.Permanent(errors.New([]string{"HTTP 410", "no such customer", "order " + task.Key + " is locked"}[rand.N(3)]))
	})
	t.check(workload.Each(t.ctx, t.scaled(operateDead), fillers, func(ctx context.Context, i int) error {
		return job.Add(ctx, fmt.Sprint("dead-", i), workload.Noise(256))
	}))
	t.check(job.Drain(t.ctx))
	t.addWaiting(job, t.scaled(operateWaiting), workload.Spec{})
}

// dashboardCalls are the requests that the dashboard's pages make, after /v1/jobs.
var dashboardCalls = []struct{ page, path string }{
	{"jobs page", "?charts=5m"},
	{"job page, counts", "/" + jobName + "?charts=5m"},
	{"job page, causes", "/" + jobName + "/errors?state=waiting&limit=6&scan=10000"},
	{"dead letters page", "/" + jobName + "/errors"},
	{"tasks page, waiting", "/" + jobName + "/tasks?state=waiting&limit=50"},
	{"tasks page, dead", "/" + jobName + "/tasks?state=dead&limit=50"},
	{"tasks page, a key filter that finds nothing", "/" + jobName + "/tasks?state=waiting&limit=50&quick=true&key=absent"},
	{"tasks page, an error filter that finds nothing", "/" + jobName + "/tasks?state=waiting&limit=50&quick=true&error=absent"},
	{"task page", "/" + jobName + "/tasks/-?key=dead-0"},
}

// operate does through the binary what an operator does on a bad day.
func operate(t *trial) {
	const repeats = 3
	waiting, dead := t.scaled(operateWaiting), t.scaled(operateDead)
	var delivered atomic.Int64
	port := t.configure(t.churn(), func(http.ResponseWriter, *http.Request) { delivered.Add(1) })
	status := func() { t.expectCounts(api.Counts{Waiting: waiting, Dead: dead}) }
	for range repeats {
		t.timed("status, without afresh run", status)
	}
	d := &daemon{t: t}
	d.start(port)
	for range repeats {
		t.timed("status", status)
		for _, call := range dashboardCalls {
			t.timed(call.page, func() { t.get(d.client.URL + "/v1/jobs" + call.path) })
		}
		t.timed("replay dialog, count", func() {
			counted, err := d.client.Do(t.ctx, jobName, api.Replay, api.Selection{All: true, DryRun: true}, nil)
			if err != nil || counted.Count != dead {
				t.Fatalf("a dry run counted %d of %d dead letters: %v", counted.Count, dead, err)
			}
		})
	}
	t.timed("replay --all, until all are delivered", func() {
		t.timed("replay --all", func() { t.afresh("replay", jobName, "--all", "--json") })
		d.process.Await("deliver the dead letters", func() bool { return delivered.Load() >= int64(dead) })
	})
	t.report("afresh run, peak RSS, MB", t.peakMemory(d.process.Pid()))
	t.check(d.Stop())
	t.expectCounts(api.Counts{Waiting: waiting, Succeeded: dead})
	if n := delivered.Load(); n != int64(dead) {
		t.Fatalf("%d dead letters made %d deliveries", dead, n)
	}
}

func (t *trial) get(url string) {
	response, err := http.Get(url)
	t.check(err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s, %v: %s", url, response.Status, err, body)
	}
}
