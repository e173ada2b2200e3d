package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
)

// startedVariable tells a child when its parent started it.
const startedVariable = "AFRESH_BENCH_STARTED"

// A trial is one step of one run of a row, in a process of its own. It fails as a test does.
type trial struct {
	rig.TB
	ctx   context.Context
	scale float64
	// dir is shared by the steps of this run.
	dir     string
	started time.Time
	samples []sample
}

func runStep(ctx context.Context, o options, s suite) (err error) {
	var row, step int
	if _, err := fmt.Sscan(o.step, &row, &step); err != nil {
		return fmt.Errorf("-step: %w", err)
	}
	t := &trial{ctx: ctx, scale: o.scale, dir: os.TempDir()}
	if t.started, err = time.Parse(time.RFC3339Nano, os.Getenv(startedVariable)); err != nil {
		return fmt.Errorf("-step is for child processes: %w", err)
	}
	err = rig.Run(func(tb rig.TB) {
		if t.TB = tb; o.cpuProfile != "" {
			t.profile(o.cpuProfile)
		}
		s.rows[row].steps[step](t)
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(t.samples)
}

func (t *trial) profile(path string) {
	t.check(os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.Create(path)
	t.check(err)
	t.check(pprof.StartCPUProfile(file))
	t.Cleanup(func() {
		pprof.StopCPUProfile()
		t.check(file.Close())
		var allocations bytes.Buffer
		t.check(pprof.Lookup("allocs").WriteTo(&allocations, 0))
		t.check(os.WriteFile(path+".allocs", allocations.Bytes(), 0o644))
	})
}

func (t *trial) check(err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func (t *trial) report(figure string, value float64) {
	t.samples = append(t.samples, sample{figure, value})
}

// scaled applies -scale to a number of tasks.
func (t *trial) scaled(n int) int { return max(int(float64(n)*t.scale), 1) }

func (t *trial) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
		t.check(t.ctx.Err())
	}
}

// timed reports how many milliseconds f takes.
func (t *trial) timed(figure string, f func()) {
	began := time.Now()
	f()
	t.report(figure+", ms", workload.Milliseconds(time.Since(began)))
}

func (t *trial) run(system workload.System, spec workload.Spec) workload.Result {
	result, err := workload.Run(t.ctx, system, spec)
	t.check(err)
	return result
}

// throughput runs a workload for its tasks a second.
func (t *trial) throughput(system workload.System, spec workload.Spec) {
	t.report("tasks/s", t.run(system, spec).PerSecond())
}

// throughputBeside also reports how this process and a server's share the cores.
func (t *trial) throughputBeside(server int, system workload.System, spec workload.Spec) {
	serverBefore, clientBefore := t.cpuSeconds(server), t.cpuSeconds(os.Getpid())
	result := t.run(system, spec)
	t.report("tasks/s", result.PerSecond())
	t.report("elapsed, s", result.Elapsed.Seconds())
	t.report("server CPU, s", t.cpuSeconds(server)-serverBefore)
	t.report("client CPU, s", t.cpuSeconds(os.Getpid())-clientBefore)
}

// churn is the usual workload of a system that keeps its own clock.
func (t *trial) churn() workload.Spec { return workload.Churn(t.scaled(20_000), 100*time.Millisecond) }
