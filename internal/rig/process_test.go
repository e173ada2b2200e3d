//go:build unix

package rig_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/afresh-retry/afresh/internal/rig"
)

func TestProcess(t *testing.T) {
	t.Parallel()
	p := rig.Start(t, exec.Command("sh", "-c", `trap "echo bye; exit 3" TERM; echo ready >&2; while sleep 0.05; do :; done`))
	p.AwaitOutput("ready")
	p.Signal(syscall.SIGTERM)
	if err := p.Wait(); err == nil || err.Error() != "exit status 3" || p.Output() != "ready\nbye\n" {
		t.Errorf("Wait = %v, with output %q", err, p.Output())
	}
}

func TestAwaitReportsAnEarlyExit(t *testing.T) {
	t.Parallel()
	err := rig.Run(func(t rig.TB) {
		rig.Start(t, exec.Command("sh", "-c", "echo no such flag; exit 2")).AwaitPort(rig.FreePort(t))
	})
	if err == nil || !strings.Contains(err.Error(), "no such flag") {
		t.Errorf("Run = %v, want the process's output", err)
	}
}

// The test runs itself as a child that starts a family of processes, and kills only that child.
// All of them hold one pipe, which ends when the last has gone.
func TestProcessesDieWithTheTestBinary(t *testing.T) {
	t.Parallel()
	if os.Getenv("RIG_TEST_CHILD") != "" {
		family := exec.Command("sh", "-c", "sleep 600 & echo started; wait")
		family.Stdout = os.Stdout
		_ = rig.Start(t, family).Wait()
		return
	}
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	must(t, r.SetReadDeadline(time.Now().Add(rig.Patience)))
	child := exec.Command(os.Args[0], fmt.Sprintf("-test.run=^%s$", t.Name()))
	child.Env, child.Stdout = append(rig.Env(), "RIG_TEST_CHILD=1"), w
	p := rig.Start(t, child)
	w.Close()
	if line, err := bufio.NewReader(r).ReadString('\n'); line != "started\n" {
		t.Fatalf("the child wrote %q, %v", line, err)
	}
	p.Signal(syscall.SIGKILL)
	if _, err := io.ReadAll(r); err != nil {
		t.Errorf("a process outlived the test binary: %v", err)
	}
}
