package service_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/local"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}

func write(t *testing.T, format string, args ...any) string {
	path := filepath.Join(t.TempDir(), "afresh.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return path
}

func load(t *testing.T, format string, args ...any) *config.Config {
	t.Helper()
	cfg, err := config.Load(write(t, format, args...))
	must(t, err)
	return cfg
}

func open(t *testing.T, cfg *config.Config, o service.Options) *service.Service {
	t.Helper()
	o.Logger = slog.New(slog.DiscardHandler)
	s, err := service.Open(t.Context(), cfg, o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// work runs the config's jobs until the test ends.
func work(t *testing.T, cfg *config.Config, o service.Options) *service.Service {
	o.Work = true
	s := open(t, cfg, o)
	done := make(chan error)
	go func() { done <- s.Run(t.Context()) }()
	t.Cleanup(func() { must(t, <-done) })
	return s
}

// An app is a partner that says "Success" at /tx/paid and "Pending" elsewhere. It counts calls by path.
type app struct {
	url   string
	mu    sync.Mutex
	calls map[string]int
}

func newApp(t *testing.T) *app {
	a := &app{calls: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.calls[r.URL.Path]++; r.URL.Path == "/tx/paid" {
			fmt.Fprint(w, `{"status":"Success"}`)
		} else {
			fmt.Fprint(w, `{"status":"Pending"}`)
		}
	}))
	t.Cleanup(server.Close)
	a.url = server.URL
	return a
}

func (a *app) await(t *testing.T, want string) {
	t.Helper()
	rig.Eventually(t, want, func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return fmt.Sprint(a.calls) == want
	})
}

// payments is a poll against an app. Its first argument is more settings.
const payments = `jobs:
  payments:
    %s
    key: payload.id
    schedule: 10ms x3
    poll: {url: "%s/tx/{key}", success: json.status == "Success"}
    on_success: {url: "%[2]s/yes/{key}"}
    on_failure: {url: "%[2]s/no/{key}"}
`

func pollTwoPayments(t *testing.T, job *service.Job, partner *app) {
	t.Helper()
	for i, id := range []string{"paid", "open", "paid"} {
		key, created, err := job.Add(t.Context(), "", fmt.Appendf(nil, `{"id":%q}`, id))
		if err != nil || key != id || created != (i < 2) {
			t.Fatalf("add %d gave %q, %v, %v", i, key, created, err)
		}
	}
	partner.await(t, "map[/no/open:1 /tx/open:3 /tx/paid:1 /yes/paid:1]")
}

func TestPollOnTheEmbeddedStore(t *testing.T) {
	t.Parallel()
	partner := newApp(t)
	cfg := load(t, payments, "", partner.url)
	pollTwoPayments(t, work(t, cfg, service.Options{}).Jobs[0], partner)
	if _, err := service.Open(t.Context(), cfg, service.Options{}); !errors.Is(err, local.ErrLocked) {
		t.Errorf("a second Open gave %v", err)
	}
}

func TestCommandsRunBesideTheConfig(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "/bin/sh")
	cfg := load(t, "jobs: {a: {schedule: 1h, deliver: {exec: [./handle]}}}")
	dir := filepath.Dir(cfg.File)
	_, err := service.Open(t.Context(), cfg, service.Options{Work: true})
	wantError(t, err, "afresh.yaml:1: jobs.a: cannot run handle")

	must(t, os.Symlink("/bin/sh", filepath.Join(dir, "handle")))
	job := open(t, cfg, service.Options{Work: true}).Jobs[0]
	_, _, err = job.Add(t.Context(), "k", []byte(`echo "$AFRESH_KEY" >seen`))
	must(t, err)
	must(t, job.Drain(t.Context()))
	if seen, err := os.ReadFile(filepath.Join(dir, "seen")); string(seen) != "k\n" {
		t.Errorf("got %q, %v", seen, err)
	}
}

func TestManagingAddsWithTheFirstWait(t *testing.T) {
	t.Parallel()
	for _, secret := range []string{"plain", "${AFRESH_TEST_UNSET}"} {
		cfg, err := config.LoadToManage(write(t, "jobs: {a: {schedule: 1h, poll: {exec: [absent, %q], success: json.ok}}}", secret))
		must(t, err)
		s, before := open(t, cfg, service.Options{}), time.Now()
		key, _, err := s.Jobs[0].Add(t.Context(), "", nil)
		must(t, err)
		if info, err := s.Jobs[0].Get(t.Context(), key); err != nil || info.Due.Sub(before) < time.Hour {
			t.Errorf("got %+v, %v", info, err)
		}
		wantError(t, s.Run(t.Context()), "without Options.Work")
	}
}

func TestAddRefusesWhatCouldNeverRun(t *testing.T) {
	t.Parallel()
	job := open(t, load(t, `jobs:
  a:
    key: payload.id
    schedule: 1h
    deliver: {url: "http://localhost/{key}"}
    on_failure: {url: "http://localhost/{payload.shop}"}`), service.Options{}).Jobs[0]
	for payload, want := range map[string]string{
		`{"shop":1}`: "payload.id is missing", `{"id":1}`: "cannot fill {payload.shop}", `{"id":"..","shop":1}`: "another path",
		`{"id":" a","shop":1}`: "starts or ends with a space",
	} {
		_, _, addErr := job.Add(t.Context(), "", []byte(payload))
		_, checkErr := job.Check("", []byte(payload))
		if wantError(t, addErr, want); !errors.Is(addErr, afresh.ErrInvalid) || !errors.Is(checkErr, afresh.ErrInvalid) {
			t.Errorf("%s: got %v and %v", payload, addErr, checkErr)
		}
	}
	if key, err := job.Check("", []byte(`{"id":7,"shop":1}`)); key != "7" || err != nil {
		t.Errorf("got %q, %v", key, err)
	}
	if _, err := job.Check(strings.Repeat("k", afresh.MaxKey+1), []byte(`{"shop":1}`)); !errors.Is(err, afresh.ErrTooLarge) {
		t.Errorf("a long key gave %v", err)
	}
	if status, err := job.Status(t.Context()); status.Waiting != 0 || err != nil {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestOnlyTheChosenJobsAreOpened(t *testing.T) {
	t.Parallel()
	cfg := load(t, "jobs:\n  here: {}\n  away: {queue: 'amqp://user:s3cret@%s/?queue=q'}", rig.Addr(rig.FreePort(t)))
	_, err := service.Open(t.Context(), cfg, service.Options{})
	if wantError(t, err, "afresh.yaml:3: jobs.away: "); strings.Contains(fmt.Sprint(err), "s3cret") {
		t.Errorf("the password is in %v", err)
	}
	_, err = service.Open(t.Context(), cfg, service.Options{Only: []string{"hree"}})
	wantError(t, err, `did you mean "here"?`)
	_, err = service.Open(t.Context(), cfg, service.Options{Lambda: true})
	wantError(t, err, "afresh.yaml:2: jobs.here: the disk does not last in Lambda")

	// The failed Open has let go of the store, and a job without a handler is no reason for Run to end.
	s := open(t, cfg, service.Options{Only: []string{"here"}, Work: true})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := s.Run(ctx); err != nil || ctx.Err() == nil || len(s.Jobs) != 1 {
		t.Errorf("Run gave %v", err)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
