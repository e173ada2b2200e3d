package api_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
)

type (
	task  = afresh.Task[[]byte]
	retry = afresh.Retry[[]byte]
)

// A server is the API on loopback. Every answer that it gives is checked against the OpenAPI description.
type server struct {
	*api.Client
	t    *testing.T
	jobs []*service.Job
}

func newJob(t testing.TB, queue afresh.Queue, r retry) *service.Job {
	t.Helper()
	r.Options.Logger = slog.New(slog.DiscardHandler)
	if r.Schedule == nil {
		r.Schedule = afresh.MustParseSchedule("1ms")
	}
	if r.Handle == nil {
		r.Handle = failWithPayload
	}
	job, err := afresh.NewJob(queue, r)
	if err != nil {
		t.Fatal(err)
	}
	return &service.Job{Job: job, Name: queue.Traits().Name, Kind: config.Deliver, QueueLabel: "memory"}
}

// failWithPayload succeeds for "ok". Any other payload is its permanent error.
func failWithPayload(_ context.Context, t task) error {
	if string(t.Payload) == "ok" {
		return nil
	}
	return afresh.Permanent(errors.New(string(t.Payload)))
}

// serve serves the jobs or, if there are none, the job "orders" on a store.
func serve(t *testing.T, o api.Options) *server {
	t.Parallel()
	if o.Jobs == nil {
		o.Jobs = []*service.Job{newJob(t, afreshtest.NewQueue("orders"), retry{})}
	}
	web := httptest.NewUnstartedServer(nil)
	web.Config = api.NewServer(heldToDescription(t, api.New(o)), nil)
	web.Start()
	t.Cleanup(web.Close)
	return &server{Client: &api.Client{URL: web.URL, Token: o.Token, Transport: web.Client().Transport}, t: t, jobs: o.Jobs}
}

func serveJobs(t *testing.T, jobs ...*service.Job) *server { return serve(t, api.Options{Jobs: jobs}) }

// raw sends a request such as "GET /healthz", with headers as names and values in turn, and without the token.
func (s *server) raw(line, body string, headers ...string) (int, string) {
	s.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	r := must(http.NewRequestWithContext(s.t.Context(), method, s.URL+target, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := s.Transport.RoundTrip(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// expect sends a request, and wants a status and some text in the answer.
func (s *server) expect(status int, text, line, body string, headers ...string) {
	s.t.Helper()
	if got, answer := s.raw(line, body, headers...); got != status || !strings.Contains(answer, text) {
		s.t.Errorf("%.100s: got %d %.300s, want %d with %q", line, got, answer, status, text)
	}
}

// add adds keys and payloads, in turn, to the first job.
func (s *server) add(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		must(s.Add(s.t.Context(), s.jobs[0].Name, []byte(pairs[i+1]), api.AddOptions{Key: pairs[i]}))
	}
}

func (s *server) get(key string) api.Task { return must(s.Get(s.t.Context(), s.jobs[0].Name, key)) }

func (s *server) drain() {
	s.t.Helper()
	if err := s.jobs[0].Drain(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
