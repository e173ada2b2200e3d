//go:build unix

package target

import (
	"os/exec"
	"syscall"
)

// killWithChildren gives the command a process group, and kills all of it when the context ends.
// The group also keeps a terminal's Ctrl-C from the command, which then gets its time to finish.
func killWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
