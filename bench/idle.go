package main

import (
	"os"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/workload"
)

// An idler is a system that is watched after its work is done, and before it stops.
type idler struct {
	workload.System
	watch func()
}

func (i idler) Stop() error {
	i.watch()
	return i.System.Stop()
}

// idle gives a system a little work and lets it calm down. It then reports the CPU share of its
// process for a while, and how often each of some counters goes up.
func (t *trial) idle(system workload.System, pid func() int, seconds int, counters ...counter) {
	t.run(idler{system, func() {
		t.sleep(2 * time.Second)
		began, cpu, before := time.Now(), t.cpuSeconds(pid()), make([]int64, len(counters))
		for i, c := range counters {
			before[i] = c.Load()
		}
		t.sleep(time.Duration(t.scaled(seconds)) * time.Second)
		window := time.Since(began)
		t.report("CPU, % of a core", 100*(t.cpuSeconds(pid())-cpu)/window.Seconds())
		for i, c := range counters {
			t.report(c.service+" requests a minute", float64(c.Load()-before[i])/window.Minutes())
		}
	}}, workload.Churn(200, time.Second))
}

func idleEmbedded(t *trial) { t.idle(embedded(t), os.Getpid, 10) }

func idleBinary(t *trial) {
	d := &daemon{t: t}
	t.idle(d, func() int { return d.process.Pid() }, 10)
}

func idleSQS(ledger bool) func(*trial) {
	return func(t *trial) {
		a := newAmazon(t)
		system := a.afresh(ledger)
		t.idle(system, os.Getpid, 60, a.counters...)

		job, err := afresh.NewJob(system.Queues[0], afresh.Retry[[]byte]{
			Schedule: afresh.After(time.Second), Options: afresh.Options{Ledger: system.Ledger},
		})
		t.check(err)
		for range 11 {
			t.sleep(100 * time.Millisecond)
			before := a.requests()
			t.timed("a lone Add", func() { t.check(job.Add(t.ctx, afresh.NewKey(), workload.Noise(256))) })
			t.report("a lone Add, requests", float64(a.requests()-before))
		}
	}
}
