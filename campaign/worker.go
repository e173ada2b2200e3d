//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

// A worker is a place for one "afresh run" after another, with its own ways to the broker and the ledger.
type worker struct {
	c       *campaign
	address string
	env     []string
	client  *api.Client
	ready   atomic.Bool
	links   []*link
	// doors are where its requests to AWS can be tampered with.
	doors []*rig.Emulator

	use     sync.Mutex // held by the fault that hits it
	process *rig.Process
	// serial numbers the process among all of the campaign's. It tells the partner so in each URL.
	serial int
}

func newWorker(c *campaign, partnerURL string) *worker {
	w := &worker{c: c, address: rig.Addr(rig.FreePort(c.t)), env: slices.Concat(rig.Env(), c.env, []string{"PARTNER=" + partnerURL})}
	transport := &http.Transport{MaxIdleConnsPerHost: 4 * maxAdds, IdleConnTimeout: 5 * time.Second}
	c.t.Cleanup(transport.CloseIdleConnections)
	w.client = &api.Client{URL: "http://" + w.address, Transport: transport}
	return w
}

func (w *worker) command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.c.binary, args...)
	cmd.Dir, cmd.Env = w.c.dir, append(slices.Clone(w.env), fmt.Sprint("PROCESS=", w.serial))
	return cmd
}

// start returns once a new process serves. Like a supervisor, it tries again while the broker is down.
func (w *worker) start() {
	for deadline := time.Now().Add(rig.Patience); w.c.ctx.Err() == nil; time.Sleep(time.Second) {
		w.launch()
		for !w.process.Exited() && time.Now().Before(deadline) {
			if w.client.Health(w.c.ctx) == nil {
				w.ready.Store(true)
				return
			}
			time.Sleep(20 * time.Millisecond)
		}
		if !w.c.backend.broker || time.Now().After(deadline) {
			w.abort("start", errors.New("it does not serve"))
		}
	}
}

func (w *worker) launch() {
	w.serial = int(w.c.processes.Add(1))
	log, err := os.Create(filepath.Join(w.c.dir, fmt.Sprintf("process-%d.log", w.serial)))
	if err != nil {
		w.c.t.Fatalf("make a log: %v", err)
	}
	w.c.t.Cleanup(func() { log.Close() })
	cmd := w.command("run", "--listen", w.address)
	// Hiding the file makes it a pipe, which a full disk leaves alone.
	cmd.Stdout = struct{ io.Writer }{log}
	cmd.Stderr = cmd.Stdout
	w.process = rig.Start(w.c.t, cmd)
}

func (w *worker) abort(what string, err error) {
	w.c.abort(fmt.Sprintf("%s process %d", what, w.serial), err)
}

// signal also catches a process that has died of its own accord.
func (w *worker) signal(sig syscall.Signal) {
	if w.process.Exited() {
		w.abort("signal", fmt.Errorf("it has ended by itself: %w", w.process.Wait()))
	} else if err := syscall.Kill(w.process.Pid(), sig); err != nil {
		w.abort("signal", err)
	}
}

func (w *worker) kill() {
	w.signal(syscall.SIGKILL)
	w.ready.Store(false)
	w.process.Kill()
}

func (w *worker) stop() {
	w.signal(syscall.SIGTERM)
	w.ready.Store(false)
	if err := w.process.Wait(); err != nil {
		w.abort("stop", err)
	}
}
