package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
)

// A daemon is "afresh run" with one job, which delivers to a server in this process.
type daemon struct {
	t       *trial
	process *rig.Process
	client  *api.Client
	pool    *http.Transport
	// cpuSeconds is what the process had used when it was stopped.
	cpuSeconds float64
}

// configure writes a config whose job delivers to handle, and returns the port of its API.
func (t *trial) configure(s workload.Spec, handle http.HandlerFunc) (port int) {
	target := httptest.NewServer(handle)
	t.Cleanup(target.Close)
	return t.configureFor(s, target.URL)
}

func (t *trial) configureFor(s workload.Spec, target string) (port int) {
	port = rig.FreePort(t)
	t.check(os.WriteFile(filepath.Join(t.dir, "afresh.yaml"), fmt.Appendf(nil, `listen: %s
data: data
jobs:
  %s: {schedule: %s x%d, concurrency: %d, deliver: {url: "%s"}}
`, rig.Addr(port), jobName, s.Wait, s.Failures, s.Handlers, target), 0o600))
	return port
}

// command is the binary that bench/run has built beside this one.
func (t *trial) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	t.check(err)
	cmd := exec.CommandContext(t.ctx, filepath.Join(filepath.Dir(self), "afresh"), args...)
	cmd.Dir = t.dir
	return cmd
}

// afresh runs a command to its end, and returns its output.
func (t *trial) afresh(args ...string) []byte {
	cmd := t.command(args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("afresh %s: %v", args[0], err)
	}
	return out
}

// expectCounts fails unless "afresh status" gives the job these counts.
func (t *trial) expectCounts(want api.Counts) {
	var status api.Jobs
	t.check(json.Unmarshal(t.afresh("status", "--json"), &status))
	if got := status.Jobs[0].Counts; got != want {
		t.Fatalf("the counts are %+v, want %+v", got, want)
	}
}

func (d *daemon) start(port int) {
	d.process = rig.Start(d.t, d.t.command("run"))
	d.pool = &http.Transport{MaxIdleConnsPerHost: 2000}
	d.client = &api.Client{URL: "http://" + rig.Addr(port), Transport: d.pool}
	d.process.Await("answer", func() bool { return d.client.Health(d.t.ctx) == nil })
	d.t.sleep(headStart)
}

func (d *daemon) Start(_ context.Context, s workload.Spec, t *workload.Tally) error {
	d.start(d.t.configure(s, func(w http.ResponseWriter, r *http.Request) {
		payload, readErr := io.ReadAll(r.Body)
		attempt, err := strconv.Atoi(r.Header.Get("Afresh-Attempt"))
		t.Fail(errors.Join(readErr, err))
		if t.Attempt(payload, attempt) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	return nil
}

func (d *daemon) Add(ctx context.Context, key string, payload []byte) error {
	_, err := d.client.Add(ctx, jobName, payload, api.AddOptions{Key: key})
	return err
}

func (d *daemon) Unfinished(ctx context.Context) (int, error) {
	job, err := d.client.Job(ctx, jobName, false)
	c := job.Counts
	return c.Waiting + c.Running + c.Dead + c.Failed + c.Cancelled, err
}

func (d *daemon) Stop() error {
	d.cpuSeconds = d.t.cpuSeconds(d.process.Pid())
	d.pool.CloseIdleConnections() // a server that stops gives an unused connection five seconds
	d.process.Signal(os.Interrupt)
	return d.process.Wait()
}

// binaryChurn runs the churn with a number of handlers, from a client and to a target that use net/http unless lean.
func binaryChurn(handlers int, lean bool) func(*trial) {
	return func(t *trial) {
		s, d := t.churn(), &daemon{t: t}
		if s.Handlers = handlers; lean {
			t.throughput(&leanLoad{daemon: d}, s)
		} else {
			t.throughput(d, s)
		}
		t.report("server CPU, s", d.cpuSeconds)
		t.report("client CPU, s", t.cpuSeconds(os.Getpid()))
	}
}

func addFile(throughDaemon bool) func(*trial) {
	return func(t *trial) {
		lines := t.scaled(1_000_000)
		file, err := os.Create(filepath.Join(t.dir, "tasks.jsonl"))
		t.check(err)
		w := bufio.NewWriter(file)
		for i := range lines {
			fmt.Fprintf(w, `{"order":%d,"token":"%x"}`+"\n", i, workload.Noise(40))
		}
		t.check(errors.Join(w.Flush(), file.Sync(), file.Close()))

		port := t.configure(t.churn(), func(http.ResponseWriter, *http.Request) { t.Errorf("a task ran a day early") })
		if throughDaemon {
			(&daemon{t: t}).start(port)
		}
		began := time.Now()
		t.afresh("add", jobName, "--file", file.Name(), "--delay", "1d", "--json")
		t.report("elapsed, s", time.Since(began).Seconds())
		t.expectCounts(api.Counts{Waiting: lines})
	}
}
