package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func toolsDir() string { return filepath.Join(Root(), ".tools") }

// Tool returns the path of something that scripts/tools installs, or calls [Missing].
// A bare name, such as "aws", is a program in .tools/*/bin or on PATH.
// Any other is a file: absolute, or under .tools, such as "cfn-lint/bin/python".
func Tool(t TB, name string) string {
	t.Helper()
	path, err := findTool(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

func findTool(name string) (string, error) {
	if strings.Contains(name, "/") {
		if !filepath.IsAbs(name) {
			name = filepath.Join(toolsDir(), name)
		}
		_, err := os.Stat(name)
		return name, err
	}
	if found, _ := filepath.Glob(filepath.Join(toolsDir(), "*", "bin", name)); len(found) > 0 {
		return found[0], nil
	}
	return exec.LookPath(name)
}

// Missing skips a test for want of a tool. Where CI is set, it fails the test.
func Missing(t TB, tool string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed, and CI skips nothing: run scripts/tools", tool)
	}
	// go test shows skips only with -v, so scripts/test collects them in a file.
	if path := os.Getenv("AFRESH_TEST_SKIPS"); path != "" {
		if err := appendLine(path, tool); err != nil {
			t.Errorf("record a skipped test: %v", err)
		}
	}
	t.Skipf("skipped: %s is not installed: run scripts/tools", tool)
}

func appendLine(path, line string) error {
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = fmt.Fprintln(f, line)
	return err
}

// Binary returns the path of the afresh binary, built from this checkout.
func Binary(t TB) string {
	t.Helper()
	path, err := buildBinary()
	if err != nil {
		t.Fatalf("build afresh: %v", err)
	}
	return path
}

// Test binaries share one output file, which go build leaves alone when it is up to date.
var buildBinary = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(toolsDir(), "build")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	turn, err := os.Create(filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer turn.Close()
	if err := lock(turn); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "afresh"+exeSuffix)
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/afresh")
	build.Dir = Root()
	// On one file system, the new binary replaces the old in one step.
	build.Env = append(os.Environ(), "GOTMPDIR="+dir)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})
