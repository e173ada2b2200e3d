//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

// A site is a folder with an afresh.yaml, in which ${PARTNER} is the test's partner.
type site struct {
	t       *testing.T
	dir     string
	env     []string
	partner *partner
}

func newSite(t *testing.T, config string, env ...string) *site {
	s := &site{t: t, dir: t.TempDir(), partner: newPartner(t)}
	s.env = slices.Concat(rig.Env(), env, []string{"PARTNER=" + s.partner.url})
	if config != "" {
		s.write("afresh.yaml", config)
	}
	return s
}

// oneJob is a config whose only job, "work", has these settings.
func oneJob(settings ...string) string {
	return "listen: 127.0.0.1:0\njobs:\n  work:\n    " + strings.Join(settings, "\n    ") + "\n"
}

// Settings for oneJob.
const (
	delivers  = `deliver: {url: "${PARTNER}/deliver"}`
	polls     = `poll: {url: "${PARTNER}/enquire/{key}", success: json.status == "Success", failure: json.status == "Declined"}`
	onSuccess = `on_success: {url: "${PARTNER}/paid"}`
	onFailure = `on_failure: {url: "${PARTNER}/unpaid"}`
	keyedByID = "key: payload.id"
)

func (s *site) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Binary(s.t), args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

type result struct {
	stdout, stderr string
	code           int
}

// try runs a command to its end.
func (s *site) try(stdin string, args ...string) result {
	s.t.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	_ = rig.Start(s.t, cmd).Wait() // the exit code tells
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// do runs a command that must succeed, and returns its standard output.
func (s *site) do(args ...string) string {
	s.t.Helper()
	return s.pipe("", args...)
}

func (s *site) pipe(stdin string, args ...string) string {
	s.t.Helper()
	r := s.try(stdin, args...)
	if r.code != 0 {
		s.t.Fatalf("afresh %s: exit code %d\n%s%s", strings.Join(args, " "), r.code, r.stdout, r.stderr)
	}
	return r.stdout
}

// refuses runs a command that must end with this code, and say these things.
func (s *site) refuses(code int, args []string, says ...string) {
	s.t.Helper()
	r := s.try("", args...)
	if r.code != code {
		s.t.Errorf("afresh %.200s: exit code %d, want %d\n%s%s", strings.Join(args, " "), r.code, code, r.stdout, r.stderr)
	}
	contains(s.t, r.stderr, says...)
}

func decoded[T any](s *site, args ...string) (value T) {
	s.t.Helper()
	text := s.do(append(args, "--json")...)
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.t.Fatalf("afresh %s --json: %v\n%s", strings.Join(args, " "), err, text)
	}
	return value
}

func (s *site) show(key string) api.Task {
	s.t.Helper()
	return decoded[api.Task](s, "show", "work", key)
}

func (s *site) counts() api.Counts {
	s.t.Helper()
	return decoded[api.Job](s, "status", "work").Counts
}

// addMany adds n tasks whose payloads have an id, and returns the ids.
func (s *site) addMany(n int, padding string) (keys []string) {
	s.t.Helper()
	var lines strings.Builder
	for i := range n {
		keys = append(keys, fmt.Sprintf("task-%04d", i))
		fmt.Fprintf(&lines, "{\"id\":%q%s}\n", keys[i], padding)
	}
	s.pipe(lines.String(), "add", "work", "--file", "-", "--key-field", "id")
	return keys
}

// A worker is an "afresh run".
type worker struct {
	*rig.Process
	*api.Client
	t *testing.T
}

var startLine = regexp.MustCompile(`msg=started .*listen=(\S+)\n`)

func (s *site) start(args ...string) *worker {
	s.t.Helper()
	p := rig.Start(s.t, s.command(append([]string{"run"}, args...)...))
	p.Await("start", func() bool { return startLine.MatchString(p.Output()) })
	return &worker{p, &api.Client{URL: startLine.FindStringSubmatch(p.Output())[1], Transport: http.DefaultTransport}, s.t}
}

func (w *worker) stop() {
	w.t.Helper()
	w.Signal(syscall.SIGTERM)
	w.endsWell()
}

func (w *worker) endsWell() {
	w.t.Helper()
	if err := w.Wait(); err != nil {
		w.t.Fatalf("afresh run: %v", err)
	}
}

func (w *worker) awaitCounts(want api.Counts) {
	w.t.Helper()
	var job api.Job
	defer func() {
		if job.Counts != want {
			w.t.Logf("the counts were last %+v %s", job.Counts, job.Error)
		}
	}()
	w.Await(fmt.Sprintf("count %+v", want), func() bool {
		var err error
		job, err = w.Job(w.t.Context(), "work", false)
		return err == nil && job.Error == "" && job.Counts == want
	})
}

// holdsOnlyDead reports whether there are at least so many dead letters, and nothing is left to run.
func (w *worker) holdsOnlyDead(least int) bool {
	job, err := w.Job(w.t.Context(), "work", false)
	return err == nil && job.Counts.Dead >= least && job.Counts.Waiting+job.Counts.Running == 0
}

// deadKeys lists the keys of all dead letters, each once.
func (s *site) deadKeys() (keys []string) {
	for _, task := range decoded[api.Page](s, "list", "work", "--state", "dead", "--all").Tasks {
		keys = append(keys, task.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func words(text string) []string { return strings.Fields(text) }
