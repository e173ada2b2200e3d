//go:build unix

package rig

import (
	"os"
	"os/exec"
	"syscall"
)

const exeSuffix = ""

// startGroup starts cmd in a new group, led by a shell that kills the group when its input ends.
// That happens however this process dies. While the shell lives, the group's id cannot be reused.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	leader := exec.Command("/bin/sh", "-c", `trap "" HUP INT TERM; read -r _; kill -s KILL 0`)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, err
	}
	kill = func() {
		_ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL) // the group may have ended
		_ = leader.Wait()                                      // reports the signal
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Process.Pid}
	if err := cmd.Start(); err != nil {
		kill()
		return nil, err
	}
	return kill, nil
}

// lock waits for its turn at f, which lasts until f is closed.
func lock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX) }
