package rig

import (
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// A Process is a program that a test started.
type Process struct {
	t         TB
	cmd       *exec.Cmd
	output    *os.File
	killGroup func()
	exited    chan struct{}
	err       error // set before exited is closed
}

// Start runs cmd in a process group of its own. The group is killed when the test ends or this process
// dies, and the end of its output is logged if the test failed. A nil cmd.Env stands for [Env].
func Start(t TB, cmd *exec.Cmd) *Process {
	t.Helper()
	output, err := os.CreateTemp("", "afresh-rig-")
	if err != nil {
		t.Fatalf("start %s: %v", cmd.Path, err)
	}
	_ = os.Remove(output.Name()) // fails on Windows, which removes no open file
	t.Cleanup(func() { output.Close() })
	if cmd.Stdout == nil {
		cmd.Stdout = output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = output
	}
	if cmd.Env == nil {
		cmd.Env = Env()
	}
	killGroup, err := startGroup(cmd)
	if err != nil {
		t.Fatalf("start %s: %v", cmd.Path, err)
	}
	p := &Process{t: t, cmd: cmd, output: output, killGroup: sync.OnceFunc(killGroup), exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of %s (process %d):\n%s", p.name(), p.Pid(), p.lastOutput())
		}
	})
	return p
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Kill ends the process and its children as kill -9 does, and waits for it. It may be called again.
func (p *Process) Kill() {
	p.killGroup()
	<-p.exited
}

// Signal signals the process alone.
func (p *Process) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatalf("signal %s: %v", p.name(), err)
	}
}

// Wait returns what exec.Cmd.Wait does, and fails the test if the process outlasts [Patience].
func (p *Process) Wait() error {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %s", p.name(), Patience)
	}
	return p.err
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Output returns what the process has written so far to the streams that Start found nil.
func (p *Process) Output() string {
	out, err := io.ReadAll(io.NewSectionReader(p.output, 0, math.MaxInt64))
	if err != nil {
		p.t.Errorf("read the output of %s: %v", p.name(), err)
	}
	return string(out)
}

// AwaitPort waits until the process listens on a port.
func (p *Process) AwaitPort(port int) {
	p.t.Helper()
	p.Await("listen on "+Addr(port), func() bool {
		conn, err := net.Dial("tcp", Addr(port))
		return err == nil && conn.Close() == nil
	})
}

// AwaitOutput waits until the process has written text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await("write "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Await is [Eventually], but gives up at once if the process ends first.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	Eventually(p.t, p.name()+" to "+what, func() bool {
		exited := p.Exited()
		if done() {
			return true
		}
		if exited {
			p.t.Fatalf("%s ended (%s) and did not %s:\n%s", p.name(), p.cmd.ProcessState, what, p.lastOutput())
		}
		return false
	})
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

func (p *Process) lastOutput() string {
	out := p.Output()
	return out[max(0, len(out)-8<<10):]
}
