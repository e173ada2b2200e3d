package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/afresh-retry/afresh/internal/workload"
)

func printMachine(w io.Writer, o options) error {
	fsync, fsyncErr := workload.Fsync(o.dir)
	memory, memoryErr := procMegabytes("/proc/meminfo", "MemTotal")
	load, loadErr := os.ReadFile("/proc/loadavg")
	if err := errors.Join(fsyncErr, memoryErr, loadErr); err != nil {
		return err
	}
	processor, _ := procField("/proc/cpuinfo", "model name") // Arm has none
	fmt.Fprintf(w, "# Benchmarks\n\n%d cores (%s), %.0f GB of memory, %s. An fsync takes %.2f ms. Load average at the start: %s. Scale: %g.\n",
		runtime.NumCPU(), strings.TrimSpace(runtime.GOARCH+" "+processor), memory/1000, runtime.Version(),
		workload.Milliseconds(fsync), bytes.Fields(load)[0], o.scale)
	return nil
}

func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*)$`).FindSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("%s has no %s", path, name)
	}
	return string(match[1]), nil
}

func procMegabytes(path, name string) (float64, error) {
	text, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64)
	return kib * 1024 / 1e6, err
}

// peakMemory is the most megabytes that a process has had resident.
func (t *trial) peakMemory(pid int) float64 {
	peak, err := procMegabytes(fmt.Sprintf("/proc/%d/status", pid), "VmHWM")
	t.check(err)
	return peak
}

// cpuSeconds is a process's user and system time so far, to a hundredth of a second.
func (t *trial) cpuSeconds(pid int) float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	t.check(err)
	afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system float64
	_, err = fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system)
	t.check(err)
	return (user + system) / 100
}
