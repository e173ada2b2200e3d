package rig_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh/internal/rig"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFreePortNeverRepeats(t *testing.T) {
	seen := map[int]bool{}
	for range 600 { // among so many, unclaimed ports would repeat
		port := rig.FreePort(t)
		if seen[port] || port >= 32768 {
			t.Fatalf("port %d is repeated or ephemeral", port)
		}
		seen[port] = true
	}
}

func TestAMissingToolIsSkippedExceptInCI(t *testing.T) {
	skips := filepath.Join(t.TempDir(), "skips")
	t.Setenv("AFRESH_TEST_SKIPS", skips)
	for ci, want := range map[string]string{"": "skipped: no-such-tool", "true": "CI skips nothing"} {
		t.Setenv("CI", ci)
		err := rig.Run(func(t rig.TB) { rig.Tool(t, "no-such-tool") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with CI=%s: %v, want %q", ci, err, want)
		}
	}
	if got, _ := os.ReadFile(skips); string(got) != "no-such-tool\n" {
		t.Errorf("recorded skips: %q", got)
	}
}

func TestEnvDropsTheUsersAWSSettings(t *testing.T) {
	t.Setenv("AWS_PROFILE", "production")
	env := rig.Env()
	if slices.Contains(env, "AWS_PROFILE=production") || !slices.Contains(env, "AWS_EC2_METADATA_DISABLED=true") {
		t.Error("the environment is not safe")
	}
}
