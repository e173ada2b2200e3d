package target_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/target"
)

// jobFrom reads a job's handlers, with URL standing for the address.
func jobFrom(t testing.TB, address, handlers string) *config.Job {
	t.Helper()
	text := "jobs:\n  pay:\n    schedule: 1ms x3\n    " + strings.ReplaceAll(strings.ReplaceAll(handlers, "URL", address), "\n", "\n    ")
	cfg, err := config.Parse("afresh.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Jobs[0]
}

func task(key, payload string) target.Task {
	return target.Task{Job: "pay", Key: key, Payload: []byte(payload), Attempt: 1}
}

// A request is one that a server saw.
type request struct {
	*http.Request
	body string
}

// A server records requests, and answers each with a function that is told its number, from 1.
type server struct {
	*httptest.Server
	mu   sync.Mutex
	seen []request
}

func serve(t testing.TB, answer func(n int, w http.ResponseWriter, r *http.Request)) *server {
	s := &server{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.seen = append(s.seen, request{r, string(body)})
		n := len(s.seen)
		s.mu.Unlock()
		if answer != nil {
			answer(n, w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// answering serves one answer. The headers are names and values in turn.
func answering(t testing.TB, status int, body string, headers ...string) *server {
	return serve(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func (s *server) requests() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func (s *server) last() request { return s.requests()[len(s.requests())-1] }

func (s *server) host() string { return s.Listener.Addr().String() }

var quiet = afresh.Options{Logger: slog.New(slog.DiscardHandler)}

// steering shows what the engine makes of a handler's error: the task after one attempt, and the job's status.
func steering(t *testing.T, handlerErr error) (afresh.Info, afresh.Status) {
	t.Helper()
	job, err := afresh.NewJob(afreshtest.NewQueue("pay"), afresh.Retry[[]byte]{
		Schedule: afresh.MustParseSchedule("10s"), Options: quiet,
		Handle: func(context.Context, target.Task) error { return handlerErr },
	})
	must(t, err)
	must(t, job.Add(t.Context(), "k", nil))
	must(t, job.Drain(t.Context()))
	info, err := job.Get(t.Context(), "k")
	must(t, err)
	status, err := job.Status(t.Context())
	must(t, err)
	return info, status
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}
