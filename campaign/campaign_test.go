//go:build linux

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh/internal/rig"
)

// Each back end gets each of its faults once, except the long freeze.
func TestShortCampaign(t *testing.T) {
	t.Parallel()
	for _, p := range []plan{
		{backend: embedded, seed: 1, tasks: 1500, faults: 8, rate: 150},
		{backend: amazonSQS, seed: 1, tasks: 250, faults: 10, rate: 25},
		{backend: rabbitMQ, seed: 1, tasks: 250, faults: 9, rate: 25},
	} {
		t.Run(p.backend.name, func(t *testing.T) {
			t.Parallel()
			r := run(t, p)
			if conclude(t, r); r.accepted != p.tasks {
				t.Errorf("%d tasks were accepted, want %d", r.accepted, p.tasks)
			}
		})
	}
}

// A bug is code that is put into the engine after an anchor, and runs if $BUG names it.
type bug struct {
	name, file, anchor, code string
	plan                     plan
	caught                   breach
}

func TestBrokenEngineIsCaught(t *testing.T) {
	t.Parallel()
	calm := plan{backend: embedded, seed: 1, tasks: 300, rate: 150}
	unsent := plan{backend: amazonSQS, seed: 1, tasks: 150, faults: 4, rate: 15, silence: 3 * time.Second}
	unsent.backend.workers, unsent.backend.faults = 1, []fault{killWhileUnsent}
	bugs := []bug{
		{"ack-before-send", "settle.go", "func (h *holding) settle(step func(*record)) fate {", "_ = h.Ack(h.storing)", unsent, lost},
		{"short-wait", "decide.go", "func (p *policy) jittered(wait time.Duration, luck float64) time.Duration {", "wait /= 3", calm, early},
		{"runs-twice", "attempt.go", "func (h *holding) invoke() *report {", "_, _ = h.call(h.handling)", calm, unexplained},
		{"resolve-overrules", "bykey.go", "now, overtaken := time.Now(), t.token", `t.outcome.Verdict = ""`, calm, bothVerdicts},
	}
	binary := buildWith(t, bugs)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			b.plan.binary, b.plan.env = binary, []string{"BUG=" + b.name}
			r := run(t, b.plan)
			// Only once the queues are dry is a missing task sure to be lost.
			if t.Log(r); r.breaches[b.caught] == 0 || r.undrained || r.err() == nil {
				t.Errorf("the campaign did not report %q", b.caught)
			}
		})
	}
}

// buildWith builds afresh from an overlay, so the checkout stays as it is.
func buildWith(t *testing.T, bugs []bug) (binary string) {
	dir, replaced := t.TempDir(), map[string]string{}
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replaced[filepath.Join(rig.Root(), "bug.go")] = write("bug.go", `package afresh; import "os"; var bug = os.Getenv("BUG")`)
	for _, b := range bugs {
		path := filepath.Join(rig.Root(), b.file)
		source, err := os.ReadFile(path)
		if err != nil || strings.Count(string(source), b.anchor) != 1 {
			t.Fatalf("%s does not have %q once (%v): give the bug %s a new anchor", b.file, b.anchor, err, b.name)
		}
		replaced[path] = write(b.file, strings.Replace(string(source), b.anchor, b.anchor+"\nif bug == `"+b.name+"` {"+b.code+"}", 1))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replaced})
	if err != nil {
		t.Fatal(err)
	}
	binary = filepath.Join(dir, "afresh")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-overlay", write("overlay.json", string(overlay)), "-o", binary, "./cmd/afresh")
	build.Dir = rig.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the broken afresh: %v\n%s", err, out)
	}
	return binary
}
