package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A suite is rows that are measured side by side, and printed as one table.
type suite struct {
	name, about string
	// servers are what bench/run must install.
	servers []string
	rows    []row
}

// A row is one system under one workload.
type row struct {
	name string
	// steps share a fresh folder, and each has a fresh process.
	steps []func(*trial)
	// maxRuns, if set, caps -runs.
	maxRuns int
}

func newRow(name string, steps ...func(*trial)) row { return row{name: name, steps: steps} }

func (r row) atMost(runs int) row {
	r.maxRuns = runs
	return r
}

// A sample is one measurement of a figure.
type sample struct {
	Figure string
	Value  float64
}

// An outcome is all that a row's runs gave. The first failure ends them.
type outcome struct {
	name    string
	samples []sample
	err     error
}

// runSuite takes the rows in turn in each run, so that a change in the machine's load meets them all.
func runSuite(ctx context.Context, o options, s suite) []outcome {
	outcomes := make([]outcome, len(s.rows))
	for run := 1; run <= o.runs; run++ {
		for i, r := range s.rows {
			if !o.only.MatchString(r.name) || r.maxRuns > 0 && run > r.maxRuns || outcomes[i].err != nil || ctx.Err() != nil {
				continue
			}
			began := time.Now()
			samples, err := runRow(ctx, o, s, i, run)
			outcomes[i] = outcome{r.name, append(outcomes[i].samples, samples...), err}
			fmt.Fprintf(os.Stderr, "bench: %s, run %d: %s took %.1f s\n", s.name, run, r.name, time.Since(began).Seconds())
		}
	}
	return outcomes
}

func runRow(ctx context.Context, o options, s suite, index, run int) (samples []sample, err error) {
	dir, err := os.MkdirTemp(o.dir, "afresh-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	r := s.rows[index]
	for step := range r.steps {
		args := []string{s.name, "-step", fmt.Sprint(index, step), "-scale", fmt.Sprint(o.scale)}
		if o.cpuProfile != "" {
			name := regexp.MustCompile(`\W+`).ReplaceAllString(fmt.Sprintf("%s %s run%d step%d", s.name, r.name, run, step+1), "-")
			args = append(args, "-cpuprofile", filepath.Join(o.cpuProfile, strings.ToLower(name)+".prof"))
		}
		more, err := runChild(ctx, o.limit, dir, args)
		if err != nil {
			return nil, err
		}
		samples = append(samples, more...)
	}
	return samples, nil
}

func runChild(ctx context.Context, limit time.Duration, dir string, args []string) (samples []sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("over the time limit of %s", limit))
	defer cancel()
	var stdout bytes.Buffer
	child := exec.CommandContext(ctx, self, args...)
	child.Stdout, child.Stderr = &stdout, os.Stderr
	// The child gets a moment to stop its servers. If it is killed, they are killed with it.
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(os.Interrupt) }, 15*time.Second
	child.Env = append(rig.Env(), "TMPDIR="+dir, startedVariable+"="+time.Now().Format(time.RFC3339Nano))
	if err := child.Run(); err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("%w, for the reason given above", err))
	}
	err = json.Unmarshal(stdout.Bytes(), &samples)
	return samples, err
}
