// Package api is the binary's HTTP API, and a client for it. openapi.yaml describes it.
package api

import (
	"cmp"
	_ "embed"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/dashboard"
	"github.com/afresh-retry/afresh/internal/service"
)

// slowClient is how long a client may take to send a request, or to read one write of the answer.
const slowClient = time.Minute

//go:embed openapi.yaml
var description []byte

// Options say what a handler serves.
type Options struct {
	Jobs []*service.Job
	// Token guards all data. Without one, only requests for a loopback host are served.
	Token string
	// Monitor gives /metrics and the charts of outcomes. It may be nil, and serves one handler.
	Monitor *Monitor
}

type handler struct {
	Options
	guard  *guard
	routes []route
	pages  http.Handler
}

// New returns the handler of the API, /healthz, /metrics and the dashboard.
func New(o Options) http.Handler {
	h := &handler{Options: o, guard: newGuard(o.Token), pages: dashboard.Handler()}
	if h.Monitor == nil {
		h.Monitor = NewMonitor()
	}
	h.Monitor.watch(o.Jobs)
	h.routes = h.table()
	return h
}

// NewServer returns a server for a handler, with time limits for slow clients.
func NewServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       slowClient,
		WriteTimeout:      slowClient,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    1 << 20,
		ErrorLog:          slog.NewLogLogger(cmp.Or(logger, slog.Default()).Handler(), slog.LevelWarn),
	}
}

type route struct {
	method   string
	segments []string
	// params are the query parameters that it takes.
	params []string
	serve  func(*call) error
	public bool
}

func (h *handler) table() []route {
	on := func(pattern string, serve func(*call) error, params ...string) route {
		method, path, _ := strings.Cut(pattern, " ")
		return route{
			method: method, segments: strings.Split(path, "/"), params: params, serve: serve,
			public: path == "/healthz" || path == "/openapi.yaml",
		}
	}
	return []route{
		on("POST /v1/jobs/{job}/tasks", add, "key", "delay", "group", "attribute"),
		on("POST /v1/jobs/{job}/batch", addBatch, "key_field", "delay", "group", "attribute", "dry_run"),
		on("GET /v1/jobs/{job}/tasks", list, "state", "error", "cause", "since", "key", "limit", "cursor", "payloads", "quick"),
		on("GET /v1/jobs/{job}/errors", groups, "state", "error", "since", "limit", "scan"),
		on("GET /v1/jobs/{job}/tasks/{key}", get, "key"),
		on("DELETE /v1/jobs/{job}/tasks/{key}", cancel, "key"),
		on("POST /v1/jobs/{job}/tasks/{key}/resolve", resolve, "key"),
		on("POST /v1/jobs/{job}/replay", Replay.serve, "progress"),
		on("POST /v1/jobs/{job}/drop", Drop.serve, "progress"),
		on("POST /v1/jobs/{job}/retry", Retry.serve, "progress"),
		on("POST /v1/jobs/{job}/pause", pause),
		on("POST /v1/jobs/{job}/resume", resume),
		on("GET /v1/jobs", h.allJobs, "expiry", "charts"),
		on("GET /v1/jobs/{job}", h.oneJob, "expiry", "charts"),
		on("GET /metrics", h.Monitor.serve),
		on("GET /healthz", h.health),
		on("GET /openapi.yaml", func(c *call) error {
			c.w.Header().Set("Content-Type", "application/yaml")
			_, _ = c.w.Write(description)
			return nil
		}),
	}
}

// health fails once the embedded store has, which only a restart mends.
func (h *handler) health(c *call) error {
	for _, job := range h.Jobs {
		if store, embedded := job.Describe().Queue.(afresh.Store); embedded {
			if _, err := store.Paused(c.r.Context(), job.Name); err != nil {
				return refusal(CodeUnavailable, "the embedded store has failed: see the log")
			}
			break
		}
	}
	return c.reply(http.StatusOK, Health{Status: "ok"})
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, dashboard.Assets) {
		h.pages.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	c := &call{w: w, r: r}
	if err := h.dispatch(c); err != nil {
		code := codeOf(err)
		_ = c.reply(code.meaning().status, Error{Message: err.Error(), Code: code})
	}
}

// dispatch stands in for http.ServeMux, which cannot route the keys "/", "." and "..".
func (h *handler) dispatch(c *call) error {
	segments := strings.Split(cmp.Or(c.r.URL.RawPath, c.r.URL.EscapedPath()), "/")
	var allowed []string
	for _, route := range h.routes {
		if !slices.EqualFunc(route.segments, segments, fits) {
			continue
		}
		if route.method == c.r.Method || route.method == http.MethodGet && c.r.Method == http.MethodHead {
			return h.serve(c, route, segments)
		}
		allowed = append(allowed, route.method)
	}
	if allowed == nil {
		return refusal(CodeNoRoute, "there is no %.200q: %s, and see /openapi.yaml for the routes", c.r.URL.Path, fixForPath(c.r.URL.Path))
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refusal(CodeMethod, "this path does not take %.20s: use %s", c.r.Method, strings.Join(allowed, " or "))
}

func fixForPath(path string) string {
	switch {
	case !strings.HasPrefix(path, "/v1/jobs"):
		return "start the path with /v1/jobs"
	case strings.HasSuffix(path, "/"):
		return "remove the last slash, or put the key after it"
	case strings.Contains(path, "/tasks/"):
		return "escape a key's slashes as %2F"
	default:
		return "a job's tasks are at /v1/jobs/JOB/tasks"
	}
}

func fits(pattern, segment string) bool {
	return pattern == segment || segment != "" && strings.HasPrefix(pattern, "{")
}

func (h *handler) serve(c *call, route route, segments []string) (err error) {
	if !route.public {
		if err := h.guard.admit(c.w, c.r); err != nil {
			return err
		}
	}
	if err := c.parseQuery(route.params); err != nil {
		return err
	}
	for i, pattern := range route.segments {
		// The server has refused any path with a broken escape.
		value, _ := url.PathUnescape(segments[i])
		switch pattern {
		case "{job}":
			c.job, err = h.job(value)
		case "{key}":
			c.key, err = c.pathKey(value)
		}
		if err != nil {
			return err
		}
	}
	return route.serve(c)
}

func (h *handler) job(name string) (*service.Job, error) {
	if i := slices.IndexFunc(h.Jobs, func(job *service.Job) bool { return job.Name == name }); i >= 0 {
		return h.Jobs[i], nil
	}
	names := make([]string, len(h.Jobs))
	for i, job := range h.Jobs {
		names[i] = job.Name
	}
	return nil, refusal(CodeUnknownJob, "there is no job %.80q: the jobs are %s", name, strings.Join(names, ", "))
}
