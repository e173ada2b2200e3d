package rig

import (
	"os"
	"os/exec"
)

const exeSuffix = ".exe"

// startGroup starts cmd. On Windows, kill ends that process only.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	return func() { _ = cmd.Process.Kill() }, cmd.Start()
}

// lock does nothing on Windows, where builds may overlap.
func lock(*os.File) error { return nil }
