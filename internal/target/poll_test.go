package target_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/target"
)

const (
	plain     = "success: json.status == 'Success'\nfailure: json.status in ['Declined', 'Expired']"
	postQuery = `body: {CheckoutRequestID: "{key}"}
success: json.ResultCode == "0"
failure: json.ResultCode != "0"
pending: status == 500 && json.errorMessage contains "being processed"`
	nested = `success: json.body.resultInfo.resultStatus == "TXN_SUCCESS" && float(json.body.txnAmount) == payload.amount
failure: json.body.resultInfo.resultStatus == "TXN_FAILURE" && json.body.resultInfo.resultCode != "501"
pending: json.body.resultInfo.resultStatus == "PENDING"`
	longRunning = `success: status == 200 && json?.status != "Failed"
failure: json.status == "Failed"
pending: status == 202`
	page = "<html>Please sign in</html>"
)

func pollOf(t testing.TB, address, rules string) *target.Poll {
	t.Helper()
	return jobFrom(t, address, "poll:\n  url: URL/tx/{key}\n  "+strings.ReplaceAll(rules, "\n", "\n  ")).Poll
}

func TestJudging(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		rules  string
		status int
		body   string
		// want is a verdict, "pending", or the end of the error for no answer.
		want string
	}{
		{postQuery, 500, `{"errorMessage":"The transaction is being processed"}`, "pending"},
		{postQuery, 200, `{"ResultCode":"0"}`, "succeeded"},
		{postQuery, 200, `{"ResultCode":"1032"}`, "failed"},
		{postQuery, 404, `{"errorMessage":"Invalid Access Token"}`, "HTTP 404 from HOST"},
		{postQuery, 200, `{"errorMessage":"Invalid Access Token"}`, "success: json.ResultCode is missing or null"},
		{postQuery, 200, `{"ResultCode":null}`, "json.ResultCode is missing or null"},
		{postQuery, 200, `{"ResultCode":0}`, "it compares a number with text"},

		{nested, 200, `{"body":{"resultInfo":{"resultStatus":"PENDING"}}}`, "pending"},
		{nested, 200, `{"body":{"txnAmount":"100.10","resultInfo":{"resultStatus":"TXN_SUCCESS"}}}`, "succeeded"},
		{nested, 200, `{"body":{"resultInfo":{"resultStatus":"TXN_FAILURE","resultCode":"227"}}}`, "failed"},
		{nested, 200, `{"body":{"resultInfo":{"resultStatus":"TXN_FAILURE","resultCode":"501"}}}`, "no expression is true"},
		{nested, 200, `{"body":{"txnAmount":"1.00","resultInfo":{"resultStatus":"TXN_SUCCESS"}}}`, "no expression is true"},
		{nested, 200, `{"body":{"txnAmount":"secret","resultInfo":{"resultStatus":"TXN_SUCCESS"}}}`, "got a value of the wrong kind"},

		{longRunning, 202, ``, "pending"},
		{longRunning, 200, ``, "succeeded"},
		{longRunning, 200, `{"id":7}`, "succeeded"},
		{longRunning, 200, `{"status":"Failed"}`, "failed"},
		{longRunning, 200, page, "the answer is not JSON, and no expression is true"},

		{plain, 200, `{"status":"Pending"}`, "pending"},
		{plain, 200, "\ufeff{\"status\":\"Success\"}\r\n", "succeeded"},
		{plain, 402, `{"status":"Declined"}`, "failed"},
		{plain, 500, `{"status":"Pending"}`, "HTTP 500 from HOST"},
		{plain, 200, `{"error":"bad token"}`, "json.status is missing or null"},
		{plain, 200, `{"status":401}`, "it compares a number with text"},
		{plain, 200, `{"status":{"code":401}}`, "it compares an object with text"},
		{plain, 200, `[]`, "json.status is missing or null"},
		{plain, 200, `{"status":"Success"} trailing`, "no expression is true"},
		{plain, 200, ``, "no expression is true"},
		{plain, 302, ``, "(redirects are not followed)"},
		{"success: json.code in [1, 2]", 200, `{"code":"1"}`, "it compares text with a number"},
		{"success: status == 200\nfailure: json.status == 'Failed'", 200, `{"status":"Failed"}`, "success and failure are true at once"},

		// Absence alone is never a failure, nor pending, which ends in one.
		{"success: json?.status == 'Success'", 200, `{"error":"bad token"}`, "none of the fields that were looked for"},
		{"success: json?.status == 'Success'", 200, `{"status":null}`, "pending"},
		{"success: json?.a?.b == 1\nfailure: json?.a?.b != 1", 200, `{"a":{"error":1}}`, "none of the fields that were looked for"},
		{"success: json.ok\nfailure: not (json.ok ?? false)", 200, `{"error":"bad token"}`, "json.ok is missing or null"},
		{"success: json.ok\nfailure: not json.ok", 200, `{"ok":false}`, "failed"},
		{"success: json.ok", 200, `{"ok":"yes"}`, "it gives text, not true or false"},
		{"success: json.s == 'ok'\nfailure: json.error != nil", 200, `{"s":"wait"}`, "pending"},
		{"success: json.s == 'ok'\nfailure: json.error != nil", 200, `{"error":"declined"}`, "failed"},
		{"success: json.error == nil", 200, page, "no expression is true"},
		{"success: status == 200 && json != nil", 200, page, "no expression is true"},

		// One operand can settle what the other leaves in doubt, in either order.
		{"success: json.a == 1 || json.b == 2", 200, `{"b":2}`, "succeeded"},
		{"success: json.a == 1 && json.b == 2", 200, `{"b":3}`, "pending"},
		{"success: not (json.a == 1 and json.b == 2)", 200, `{"b":3}`, "succeeded"},
		{"success: json.a == 1 || json.b == 2", 200, `{"b":3}`, "json.a is missing or null"},
		{"success: json.a == 1\nfailure: json.a == 2 or status == 410", 410, page, "failed"},

		{"success: json.id == payload.id", 200, `{"id":9007199254740993}`, "succeeded"},
		{"success: json.id == payload.id", 200, `{"id":9007199254740992}`, "pending"},
		{"success: json.id == payload.long", 200, `{"id":123456789012345678901234567890}`, "succeeded"},
		{"success: json.id == payload.long", 200, `{"id":123456789012345678901234567891}`, "pending"},
		{"success: json.n == 100 && json.n >= 99.5", 200, `{"n":100.00}`, "succeeded"},
		{"success: json.n == 1", 200, `{"n":1e999999999}`, "pending"},
		{"success: any(json.items, .id == key && .paid)", 200, `{"items":[{"id":"k","paid":true}]}`, "succeeded"},
		{"success: json.items[-1]['a b'] not in ['x'] && 'items' in json", 200, `{"items":[{"a b":"y"}]}`, "succeeded"},
		{"success: json.items[0].paid", 200, `{"items":[]}`, "json.items[0].paid is missing or null"},
		{"success: date(json.at).Year() == 2027 && lower(json.s) == 'ok'", 200, `{"at":"2027-01-02","s":"OK"}`, "succeeded"},
		{"success: let s = json.s; s startsWith 'o'", 200, `{"s":"ok"}`, "succeeded"},
		{"success: headers['x-STATE'] == 'paid' && status in 200..299", 204, ``, "succeeded"},
		{"success: body contains '<State>PAID'\npending: body contains '<State>OPEN'", 200, `<State>OPEN</State>`, "pending"},
	} {
		partner := answering(t, c.status, c.body, "X-State", "paid", "Location", "/elsewhere")
		answer, err := pollOf(t, partner.URL, c.rules).Check(t.Context(),
			task("k", `{"amount":100.1,"id":9007199254740993,"long":123456789012345678901234567890}`))
		got := strings.Replace(string(answer.Verdict)+"pending", "edpending", "ed", 1)
		if err != nil {
			got = strings.ReplaceAll(err.Error(), partner.host(), "HOST")
		} else if answer.Text != c.body {
			t.Errorf("the answer's text is %q, want %q", answer.Text, c.body)
		}
		if !strings.HasSuffix(got, c.want) || len(partner.requests()) != 1 {
			t.Errorf("%s\nHTTP %d %s: got %q after %d calls, want %q", c.rules, c.status, c.body, got, len(partner.requests()), c.want)
		}
		partner.Close()
	}
}

func TestPendingAnswerAsksForALongerWait(t *testing.T) {
	partner := answering(t, 202, "", "Retry-After", "40")
	answer, err := pollOf(t, partner.URL, longRunning).Check(t.Context(), task("k", ""))
	if err != nil || answer != (afresh.Answer{RetryAfter: 40 * time.Second}) {
		t.Errorf("got %+v, %v", answer, err)
	}
	if r := partner.last(); r.Method != "GET" || r.body != "" || r.Header.Get("Idempotency-Key")+r.Header.Get("Afresh-Key") != "" {
		t.Errorf("an enquiry is a bare GET, but got %s with %v", r.Method, r.Header)
	}
}

func TestBusyPartnerPostponesAPoll(t *testing.T) {
	_, err := pollOf(t, answering(t, 429, page).URL, plain).Check(t.Context(), task("k", ""))
	if info, _ := steering(t, err); info.Attempts[0].Result != afresh.ResultPostponed {
		t.Errorf("got %+v", info.Attempts)
	}
}

// finalState works one poll to its end, and counts the calls of its failure callback.
func finalState(t *testing.T, poll *target.Poll) (afresh.Info, int32) {
	var failures atomic.Int32
	job, err := afresh.NewPoll(afreshtest.NewQueue("pay"), afresh.Poll[[]byte]{
		Schedule: afresh.MustParseSchedule("1ms x3"), Check: poll.Check, Options: quiet,
		OnFailure: func(context.Context, target.Task, afresh.Outcome) error { failures.Add(1); return nil },
	})
	must(t, err)
	must(t, job.Add(t.Context(), "k", nil))
	for {
		must(t, job.Drain(t.Context()))
		info, err := job.Get(t.Context(), "k")
		if must(t, err); info.Due.IsZero() {
			return info, failures.Load()
		}
	}
}

func TestExpiredTokenIsNeverAFailure(t *testing.T) {
	tokens := serve(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":3600}`, n)
	})
	for _, c := range []struct {
		auth string
		want afresh.State
	}{
		{"headers: {Authorization: Bearer token-1}", afresh.Dead},
		{"oauth2: {token_url: " + tokens.URL + ", client_id: me, client_secret: s3cret, scopes: [a, b], params: {audience: pay}}", afresh.Succeeded},
	} {
		partner := serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
			switch {
			case n <= 2:
				fmt.Fprint(w, `{"status":"Pending"}`)
			case r.Header.Get("Authorization") == "Bearer token-2":
				fmt.Fprint(w, `{"status":"Success"}`)
			default:
				http.Error(w, `{"error":"expired"}`, http.StatusUnauthorized)
			}
		})
		info, failures := finalState(t, pollOf(t, partner.URL, c.auth+"\nsuccess: json.status == 'Success'\nfailure: json.status not in ['Success', 'Pending']"))
		if info.State != c.want || failures != 0 {
			t.Errorf("%s: the task is %s after %d failure callbacks, want %s", c.auth, info.State, failures, c.want)
		}
	}
	user, secret, _ := tokens.last().BasicAuth()
	if got := tokens.last().body; len(tokens.requests()) != 2 || user+secret != "mes3cret" || got != "audience=pay&grant_type=client_credentials&scope=a+b" {
		t.Errorf("got %d requests for a token, the last with %q", len(tokens.requests()), got)
	}
}

func TestEnquiriesShareOneToken(t *testing.T) {
	tokens := answering(t, 200, `{"access_token":"t"}`, "Content-Type", "application/json")
	poll := pollOf(t, answering(t, 200, `{"status":"Success"}`).URL, "oauth2: {token_url: "+tokens.URL+", client_id: a, client_secret: b}\n"+plain)
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if _, err := poll.Check(t.Context(), task("k", "")); err != nil {
				t.Error(err)
			}
		})
	}
	if all.Wait(); len(tokens.requests()) != 1 {
		t.Errorf("got %d requests for a token", len(tokens.requests()))
	}
}

func TestRefusedCredentialsStayOutOfTheError(t *testing.T) {
	tokens, partner := answering(t, 401, `{"error":"s3cret is wrong"}`, "Content-Type", "application/json"), serve(t, nil)
	_, err := pollOf(t, partner.URL, "oauth2: {token_url: "+tokens.URL+", client_id: a, client_secret: s3cret}\n"+plain).Check(t.Context(), task("k", ""))
	if want := "get an OAuth token: HTTP 401 from " + tokens.host(); fmt.Sprint(err) != want || len(partner.requests()) > 0 {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTokenThatCannotBeAHeaderIsNotSent(t *testing.T) {
	tokens, app := answering(t, 200, `{"access_token":"a\r\nb"}`, "Content-Type", "application/json"), serve(t, nil)
	deliver := jobFrom(t, app.URL, "deliver: {url: URL, oauth2: {token_url: "+tokens.URL+", client_id: a, client_secret: b}}").Deliver
	if wantError(t, deliver.Deliver(t.Context(), task("k", "")), "holds a control character"); len(app.requests()) > 0 {
		t.Error("the request was sent")
	}
}

func TestAnswerThatNeverEnds(t *testing.T) {
	t.Parallel()
	flood := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = w.Write(make([]byte, 64<<10))
		}
	})
	_, err := pollOf(t, flood.URL, plain).Check(t.Context(), task("k", ""))
	wantError(t, err, "over the limit of 4 MiB")

	stalled := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `{"status":"Declined"}`)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	_, err = pollOf(t, stalled.URL, "timeout: 100ms\n"+plain).Check(t.Context(), task("k", ""))
	wantError(t, err, "time-out waiting for "+stalled.host())

	// A delivery needs only the status.
	must(t, jobFrom(t, stalled.URL, "deliver: {url: URL, timeout: 1h}").Deliver.Deliver(t.Context(), task("k", "")))
}

func TestKey(t *testing.T) {
	for _, c := range []struct{ source, payload, want string }{
		{"payload.id", `{"id":"a/b"}`, "a/b"},
		{"payload.id", `{"id":9007199254740993}`, "9007199254740993"},
		{"payload.id", `{"id":123456789012345678901234567890}`, "123456789012345678901234567890"},
		{"payload.id", `{"id":42.0}`, "42"},
		{"payload", `plain text`, "plain text"},
		{"attributes.tenant + ':' + string(payload.id)", `{"id":12345678901234567}`, "acme:12345678901234567"},
		{"payload.id ?? payload.ref", `{"ref":"r"}`, "r"},
		{"payload.id", `{"id":1e30}`, "the key is a number, and must be text or an exact whole number"},
		{"payload.id", `{"id":""}`, "the key is empty"},
		{"payload.id", `not json`, "payload.id is missing or null"},
		{"'order-' + string(payload.id)", `{}`, "payload.id is missing or null"},
	} {
		key, err := target.ParseKey(c.source)
		must(t, err)
		got, err := key.Of(target.Task{Payload: []byte(c.payload), Attributes: afresh.Attributes{"tenant": {Type: "String", Value: "acme"}}})
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s of %s is %q, want %q", c.source, c.payload, got, c.want)
		}
	}
}
