package api_test

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestAddKeepsTheFirstTask(t *testing.T) {
	s := serveJobs(t)
	before := time.Now()
	s.expect(201, `{"key":"a","created":true}`, "POST /v1/jobs/orders/tasks?key=a&delay=1h", "first=1&b", "Content-Type", "application/x-www-form-urlencoded")
	s.expect(200, `{"key":"a","created":false}`, "POST /v1/jobs/orders/tasks?key=a", "second")
	got := s.get("a")
	equal(t, "task", []any{got.State, *got.Payload, len(got.Attempts)}, []any{afresh.Waiting, "first=1&b", 0})
	if got.Due.Before(before.Add(time.Hour)) {
		t.Errorf("due at %v, within the delay", got.Due)
	}
	generated := must(s.Add(t.Context(), "orders", nil, api.AddOptions{}))
	equal(t, "an empty payload", s.get(generated.Key).Payload, new(""))
}

func TestBytesAndAttributesComeBackExactly(t *testing.T) {
	s := serveJobs(t)
	attributes := afresh.Attributes{"blob": {Type: "Binary", Value: "\xff\x00"}, "n": {Type: "Number", Value: "1.50"}}
	must(s.Add(t.Context(), "orders", []byte("\xfe\x00"), api.AddOptions{Key: "a", Attributes: attributes}))
	equal(t, "stored attributes", must(s.jobs[0].Get(t.Context(), "a")).Attributes, attributes)
	s.expect(200, `"payload_base64":"/gA=","attributes":{"blob":{"type":"Binary","value_base64":"/wA="},"n":{"type":"Number","value":"1.50"}}`,
		"GET /v1/jobs/orders/tasks/a", "")

	s.expect(201, "", "POST /v1/jobs/orders/tasks?key=b&attribute=tenant=a=b&attribute=x=y", "")
	equal(t, "attribute from the query", s.get("b").Attributes["tenant"], api.Attribute{Type: "String", Value: new("a=b")})
}

func TestAwkwardKeys(t *testing.T) {
	s := serveJobs(t)
	for _, key := range []string{"a/b", "/", "//", "a/resolve", "a?b", "a&b=c", `"q"`, "<b>", "a b", " ", "é", ".", "..", "../x", "-", "%2F", "%", "a+b", "#", "a;b"} {
		s.add(key, key)
		equal(t, "payload", *s.get(key).Payload, key)
		s.expect(200, `"waiting"`, "GET /v1/jobs/orders/tasks/"+url.PathEscape(key), "")
		s.expect(200, `"waiting"`, "GET /v1/jobs/orders/tasks/-?key="+url.QueryEscape(key), "")
		resolved := must(s.Resolve(t.Context(), "orders", key, api.Resolution{Outcome: "success"}))
		equal(t, "resolved", []any{resolved.Key, resolved.State}, []any{key, afresh.Succeeded})
	}
}

func TestHistoryKeepsAttemptsApart(t *testing.T) {
	runs := 0
	s := serveJobs(t, newJob(t, afreshtest.NewQueue("orders"), retry{
		Handle: func(context.Context, task) error {
			if runs++; runs <= 2 {
				return errors.New("down")
			}
			return nil
		},
		OnSuccess: func(context.Context, task, afresh.Outcome) error { return nil },
	}))
	s.add("a", "")
	rig.Eventually(t, "a dead letter", func() bool { s.drain(); return s.get("a").State == afresh.Dead })
	must(s.Do(t.Context(), "orders", api.Replay, api.Selection{Keys: []string{"a"}}, nil))
	s.drain()

	got := s.get("a")
	var attempts []any
	for _, run := range got.Attempts {
		attempts = append(attempts, run.Number, string(run.Result), run.Error)
	}
	equal(t, "attempts", attempts, []any{1, "error", "down", 2, "error", "down", 1, "success", ""})
	equal(t, "the rest", []any{len(got.Callbacks), len(got.Events), got.Events[0].Result, got.Verdict, got.Reason, got.Due == nil},
		[]any{1, 1, afresh.ResultReplayed, afresh.Succeeded, afresh.Answered, true})
}

func TestResolveAndCancel(t *testing.T) {
	s := serveJobs(t)
	s.add("a", "", "b", "")
	const resolve = "POST /v1/jobs/orders/tasks/a/resolve"
	s.expect(200, `"verdict":"succeeded","reason":"resolved","answer":"paid"`, resolve, "\ufeff"+`{"outcome": "Success", "answer": "paid"}`+"\r\n")
	s.expect(200, `"answer":"paid"`, resolve, `{"outcome": "success"}`)
	s.expect(409, "already succeeded", resolve, `{"outcome": "failure"}`)
	s.expect(409, "already succeeded", "DELETE /v1/jobs/orders/tasks/a", "")
	s.expect(200, `"awaiting_add":true`, "POST /v1/jobs/orders/tasks/early/resolve", `{"outcome": "failure"}`)
	equal(t, "state", must(s.Cancel(t.Context(), "orders", "b")).State, afresh.Cancelled)

	_, err := s.Cancel(t.Context(), "orders", "nobody")
	equal(t, "the client's error is ErrNotFound", errors.Is(err, afresh.ErrNotFound), true)
}

func TestRefusalsNameTheCause(t *testing.T) {
	s := serveJobs(t, newJob(t, afreshtest.NewQueue("orders"), retry{}), newJob(t, afreshtest.NewBroker(afresh.Traits{Name: "plain"}), retry{}))
	const add, resolve = "POST /v1/jobs/orders/tasks", "POST /v1/jobs/orders/tasks/a/resolve"
	for _, c := range []struct {
		status           int
		text, line, body string
	}{
		{404, "the jobs are orders, plain", "POST /v1/jobs/order/tasks", ""},
		{404, "start the path with /v1/jobs", "GET /jobs", ""},
		{404, "remove the last slash", "POST /v1/jobs/orders/tasks/", ""},
		{404, "/v1/jobs/JOB/tasks", "POST /v1/jobs/orders/task", ""},
		{404, "%2F", "GET /v1/jobs/orders/tasks/a/b", ""},
		{404, "no task has this key", "GET /v1/jobs/orders/tasks/a", ""},
		{405, "use POST or GET", "PUT /v1/jobs/orders/tasks", ""},
		{400, "takes key, delay", add + "?dealy=5", ""},
		{400, "key is empty", add + "?key=", ""},
		{400, "key twice", add + "?key=a&key=b", ""},
		{400, "percent-encode", add + "?key=100%", ""},
		{400, "control characters", add + "?key=%00", ""},
		{400, "not a duration", add + "?delay=soon", ""},
		{400, "FIFO", add + "?group=g", ""},
		{400, "NAME=VALUE", add + "?attribute=x", ""},
		{413, "the limit is 512", add + "?key=" + strings.Repeat("k", 513), ""},
		{400, "it is empty", resolve, ""},
		{400, "unknown field", resolve, `{"outcome": "success", "anwser": ""}`},
		{400, "answer cannot be a JSON object", resolve, `{"outcome": "success", "answer": {}}`},
		{400, "text follows", resolve, `{"outcome": "success"} {}`},
		{400, "outcome is", resolve, `{"outcome": "paid"}`},
		{400, "both the path and the query", "GET /v1/jobs/orders/tasks/a?key=b", ""},
		{400, "use waiting", "GET /v1/jobs/orders/tasks?state=stuck", ""},
		{400, "1 to 10000", "GET /v1/jobs/orders/tasks?limit=0", ""},
		{400, "cursor", "GET /v1/jobs/orders/tasks?cursor=nonsense", ""},
		{400, "such as 2h", "GET /v1/jobs/orders/errors?since=yesterday", ""},
		{400, "true or false", "GET /v1/jobs?expiry=maybe", ""},
		{400, "5m, 1h or 24h", "GET /v1/jobs?charts=1y", ""},
		{422, "needs a ledger", "GET /v1/jobs/plain/tasks/a", ""},
		{422, "only dead letters", "GET /v1/jobs/plain/tasks?state=waiting", ""},
	} {
		s.expect(c.status, c.text, c.line, c.body)
	}
	s.expect(400, "uncompressed", add, "", "Content-Encoding", "gzip")
	s.expect(400, "base64 of JSON", add, "", "Afresh-Attributes", "tenant=acme")
	s.expect(400, "Value in base64", add, "", "Afresh-Attributes", base64.StdEncoding.EncodeToString([]byte(`{"a": {"Type": "Binary", "Value": "?"}}`)))
	equal(t, "counts", must(s.Job(t.Context(), "orders", false)).Counts, api.Counts{})
}

func TestPayloadLimit(t *testing.T) {
	s := serveJobs(t)
	full := strings.Repeat("x", afresh.MaxPayload)
	s.expect(201, "", "POST /v1/jobs/orders/tasks", full)
	s.expect(413, "the limit is 4194304", "POST /v1/jobs/orders/tasks", full+"x")

	unsized := must(http.NewRequest(http.MethodPost, s.URL+"/v1/jobs/orders/tasks", io.MultiReader(strings.NewReader(full+"x"))))
	response, err := s.Transport.RoundTrip(unsized)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "status without a Content-Length", response.StatusCode, 413)
}
