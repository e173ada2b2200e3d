package target

import (
	"os/exec"
	"strconv"
	"syscall"
)

// killWithChildren ends the command's process tree when the context ends.
// Its own group keeps a console's Ctrl-C from the command, which then gets its time to finish.
func killWithChildren(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
}
