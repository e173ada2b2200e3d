package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/afresh-retry/afresh"
)

// A Client calls the API. A refusal comes back as an [*Error].
type Client struct {
	// URL has no path, as in "http://127.0.0.1:7420".
	URL   string
	Token string
	// Transport carries the requests. Redirects are not followed.
	Transport http.RoundTripper
}

// AddOptions go with Add and AddBatch.
type AddOptions struct {
	// Key is for Add. KeyField, a dotted path into each line, and DryRun are for AddBatch.
	Key, KeyField string
	DryRun        bool
	Delay         time.Duration
	Group         string
	Attributes    afresh.Attributes
}

// A Query picks tasks for List or Groups. Its zero fields are left out.
type Query struct {
	State afresh.State
	// Since is a duration before now, such as "2h", or an RFC 3339 time.
	Error, Since string
	Limit        int
	// Key (part of one), Cause, Cursor and Payloads are for List.
	Key, Cause, Cursor string
	Payloads           bool
	// Scan is the most tasks that Groups looks at.
	Scan int
}

// Health asks whether the server is up.
func (c *Client) Health(ctx context.Context) error {
	_, err := fetch[Health](ctx, c, request{method: http.MethodGet, path: "/healthz"})
	return err
}

// Jobs returns every job's status. With expiry, brokers' dead letters are scanned for the first to expire.
func (c *Client) Jobs(ctx context.Context, expiry bool) ([]Job, error) {
	jobs, err := fetch[Jobs](ctx, c, request{method: http.MethodGet, path: "/v1/jobs" + query("expiry", flagText(expiry))})
	return jobs.Jobs, err
}

// Job is Jobs for one job.
func (c *Client) Job(ctx context.Context, job string, expiry bool) (Job, error) {
	return fetch[Job](ctx, c, request{method: http.MethodGet, path: jobPath(job, query("expiry", flagText(expiry)))})
}

// Add adds one task.
func (c *Client) Add(ctx context.Context, job string, payload []byte, o AddOptions) (Added, error) {
	return fetch[Added](ctx, c, o.request(jobPath(job, "/tasks"), payload))
}

// AddBatch adds a task for each line of JSON, up to [MaxBatchLines] and [MaxBatchBytes].
// A line that fails is reported in the Batch, and not as an error.
func (c *Client) AddBatch(ctx context.Context, job string, lines []byte, o AddOptions) (Batch, error) {
	return fetch[Batch](ctx, c, o.request(jobPath(job, "/batch"), lines))
}

// Get returns one task.
func (c *Client) Get(ctx context.Context, job, key string) (Task, error) {
	return fetch[Task](ctx, c, request{method: http.MethodGet, path: taskPath(job, key, "")})
}

// Resolve gives a key its verdict.
func (c *Client) Resolve(ctx context.Context, job, key string, r Resolution) (Task, error) {
	return fetch[Task](ctx, c, request{method: http.MethodPost, path: taskPath(job, key, "/resolve"), body: encode(r)})
}

// Cancel ends a task without a callback.
func (c *Client) Cancel(ctx context.Context, job, key string) (Task, error) {
	return fetch[Task](ctx, c, request{method: http.MethodDelete, path: taskPath(job, key, "")})
}

// List returns one page of tasks.
func (c *Client) List(ctx context.Context, job string, q Query) (Page, error) {
	return fetch[Page](ctx, c, request{method: http.MethodGet, path: jobPath(job, "/tasks"+q.encode())})
}

// Groups counts tasks by their error. The default state is dead.
func (c *Client) Groups(ctx context.Context, job string, q Query) (Groups, error) {
	return fetch[Groups](ctx, c, request{method: http.MethodGet, path: jobPath(job, "/errors"+q.encode())})
}

// SetPaused pauses or resumes a job.
func (c *Client) SetPaused(ctx context.Context, job string, paused bool) error {
	verb := "/resume"
	if paused {
		verb = "/pause"
	}
	_, err := fetch[Paused](ctx, c, request{method: http.MethodPost, path: jobPath(job, verb)})
	return err
}

// Do replays, drops or retries tasks, and tells progress, if that is set, the count so far.
// With an error too, it returns how far it came.
func (c *Client) Do(ctx context.Context, job string, a Action, s Selection, progress func(count int)) (Progress, error) {
	// Progress is always asked for: a silent connection may not outlast a long replay.
	response, err := c.send(ctx, request{method: http.MethodPost, path: jobPath(job, "/"+string(a)+"?progress=true"), body: encode(s)})
	if err != nil {
		return Progress{}, err
	}
	defer response.Body.Close()
	var p Progress
	for lines := json.NewDecoder(response.Body); !p.Done; {
		if err := lines.Decode(&p); err != nil {
			return p, c.unreadable(response, err)
		}
		if p.Error != "" {
			return p, &Error{Message: p.Error, Code: p.Code}
		}
		if progress != nil {
			progress(p.Count)
		}
	}
	return p, nil
}

type request struct {
	method, path string
	body         []byte
	attributes   afresh.Attributes
}

func (o AddOptions) request(path string, body []byte) request {
	var delay string
	if o.Delay != 0 {
		delay = afresh.FormatDuration(o.Delay)
	}
	path += query("key", o.Key, "key_field", o.KeyField, "dry_run", flagText(o.DryRun), "delay", delay, "group", o.Group)
	return request{method: http.MethodPost, path: path, body: body, attributes: o.Attributes}
}

func (q Query) encode() string {
	return query("state", string(q.State), "error", q.Error, "since", q.Since, "limit", numberText(q.Limit), "key", q.Key,
		"cause", q.Cause, "cursor", q.Cursor, "payloads", flagText(q.Payloads), "scan", numberText(q.Scan))
}

// query encodes names and values in turn, without the empty values.
func query(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return (&url.URL{RawQuery: values.Encode()}).String()
}

func flagText(on bool) string {
	if on {
		return "true"
	}
	return ""
}

func numberText(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func encode[T Resolution | Selection | afresh.Attributes](value T) []byte {
	text, _ := json.Marshal(value) // these types cannot fail
	return text
}

func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.method, c.URL+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		out.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if len(r.attributes) > 0 {
		out.Header.Set(attributesHeader, toHeader(r.attributes))
	}
	response, err := c.Transport.RoundTrip(out)
	if err != nil {
		return nil, fmt.Errorf("call afresh at %s: %w", c.URL, err)
	}
	return response, nil
}

func fetch[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refused := new(Error)
		if err := json.NewDecoder(response.Body).Decode(refused); err != nil || refused.Code == "" {
			return answer, c.unreadable(response, errors.New("it is not one of afresh's"))
		}
		return answer, refused
	}
	body, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	if err != nil {
		return answer, c.unreadable(response, err)
	}
	return answer, nil
}

func (c *Client) unreadable(response *http.Response, cause error) error {
	return fmt.Errorf("cannot read the answer of %s (HTTP %d): %w", c.URL, response.StatusCode, cause)
}
