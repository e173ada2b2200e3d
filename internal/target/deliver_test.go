package target_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

func TestDeliveryCarriesTheTask(t *testing.T) {
	app := serve(t, nil)
	deliver := jobFrom(t, app.URL, "deliver: {url: URL/orders}").Deliver
	sent := task("k-1", "\xff\x00 any bytes")
	sent.Attempt, sent.Attributes = 3, afresh.Attributes{"a": {Type: "String", Value: "é"}, "b": {Type: "Binary", Value: "\xff"}}
	must(t, deliver.Deliver(t.Context(), sent))

	r := app.last()
	attributes, err := base64.StdEncoding.DecodeString(r.Header.Get("Afresh-Attributes"))
	must(t, err)
	got := fmt.Sprintln(r.Method, r.URL, r.Header["Afresh-Job"], r.Header["Afresh-Key"], r.Header["Afresh-Attempt"], r.Header["Content-Type"], string(attributes))
	want := `POST /orders [pay] [k-1] [3] [application/octet-stream] {"a":{"Type":"String","Value":"é"},"b":{"Type":"Binary","Value":"/w=="}}` + "\n"
	if got != want || r.body != string(sent.Payload) {
		t.Errorf("got %s with %q", got, r.body)
	}
	wantError(t, deliver.Deliver(t.Context(), task("k ", "")), "Afresh-Key header would lose")
}

func TestCallbacksAndIdempotencyKeys(t *testing.T) {
	app := serve(t, nil)
	to := jobFrom(t, app.URL, "deliver: {url: URL}").Deliver
	again := task("k", "changed")
	again.Attempt = 2
	must(t, to.Deliver(t.Context(), task("k", "")))
	must(t, to.Deliver(t.Context(), again))
	must(t, to.Callback(t.Context(), task("k", `{"a":1}`), afresh.Outcome{Verdict: afresh.Succeeded, Reason: afresh.Answered, Answer: "ok"}))
	must(t, to.Callback(t.Context(), task("k", "\xff"), afresh.Outcome{Verdict: afresh.Failed, Reason: afresh.Exhausted, Truncated: true}))

	// Receivers store these keys: printf 'pay\0k\0deliver' | sha256sum
	for i, want := range []string{
		`"9a52318c8ac490305b6fcda45258de62" `,
		`"9a52318c8ac490305b6fcda45258de62" changed`,
		`"682d8778600870a69b37bcf0b5707698" {"job":"pay","key":"k","verdict":"succeeded","reason":"answered","payload":"{\"a\":1}","answer":"ok"}`,
		`"a3b2495513138492dfae5e4eb04f1714" {"job":"pay","key":"k","verdict":"failed","reason":"exhausted","payload_base64":"/w==","answer":"","answer_truncated":true}`,
	} {
		if r := app.requests()[i]; r.Header.Get("Idempotency-Key")+" "+r.body != want {
			t.Errorf("got  %s %s\nwant %s", r.Header.Get("Idempotency-Key"), r.body, want)
		}
	}
}

func TestStatusSteersADelivery(t *testing.T) {
	const schedule = 10 * time.Second
	now := time.Now().UTC()
	for _, c := range []struct {
		status     int
		retryAfter string
		result     afresh.Result
		wait       time.Duration
		holdsJob   bool
	}{
		{status: 204, result: afresh.ResultSuccess},
		{status: 410, result: afresh.ResultPermanent},
		{302, "", afresh.ResultError, schedule, false},
		{404, "", afresh.ResultError, schedule, false},
		{500, "120", afresh.ResultError, 2 * time.Minute, false},
		{500, "1", afresh.ResultError, schedule, false},
		{500, "99999999999999999999999", afresh.ResultError, 24 * time.Hour, false},
		{503, "", afresh.ResultError, schedule, false},
		{503, "-5", afresh.ResultError, schedule, false},
		{503, "1.5", afresh.ResultError, schedule, false},
		{503, "90", afresh.ResultPostponed, 90 * time.Second, false},
		{503, now.Add(time.Hour).Format(http.TimeFormat), afresh.ResultPostponed, time.Hour, false},
		{503, now.Add(-time.Hour).Format(time.ANSIC), afresh.ResultPostponed, schedule, false},
		{429, "", afresh.ResultPostponed, schedule, false},
		{429, "90", afresh.ResultPostponed, 90 * time.Second, true},
	} {
		app := answering(t, c.status, "", "Retry-After", c.retryAfter, "Location", "/elsewhere", "Date", now.Format(http.TimeFormat))
		info, status := steering(t, jobFrom(t, app.URL, "deliver: {url: URL}").Deliver.Deliver(t.Context(), task("k", "")))
		attempt := info.Attempts[0]
		wait := max(info.Due.Sub(attempt.Started.Add(attempt.Duration)), 0).Round(time.Second)
		if attempt.Result != c.result || wait != c.wait || status.HeldUntil.After(now) != c.holdsJob || len(app.requests()) != 1 {
			t.Errorf("%+v: got %s, a wait of %v and %+v", c, attempt.Result, wait, status)
		}
	}
}

func TestBrokenConnectionNeverRepeatsARequest(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		other := serve(t, func(n int, w http.ResponseWriter, _ *http.Request) {
			if n%2 == 0 {
				panic(http.ErrAbortHandler)
			}
			fmt.Fprint(w, `{"status":"Pending"}`)
		})
		poll := pollOf(t, other.URL, "method: "+method+"\n"+plain)
		for _, call := range []func() error{
			func() error { _, err := poll.Check(t.Context(), task("k", "")); return err },
			func() error { return poll.Deliver(t.Context(), task("k", "{}")) },
			func() error { return poll.Deliver(t.Context(), task("k", strings.Repeat("x", 20<<10))) },
		} {
			must(t, call())
			wantError(t, call(), "closed the connection without a whole answer")
		}
		if n := len(other.requests()); n != 6 {
			t.Errorf("six calls made %d %s requests", n, method)
		}
	}
}

func TestErrorsNameTheHostAndNothingElse(t *testing.T) {
	closed := serve(t, nil)
	closed.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	garbled := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		connection, _, _ := w.(http.Hijacker).Hijack()
		defer connection.Close()
		fmt.Fprintf(connection, "%s\r\n\r\n", r.URL)
	})
	for address, want := range map[string]string{
		answering(t, 503, "s3cret").URL: "HTTP 503 from HOST",
		closed.URL:                      "cannot connect to HOST: ",
		untrusted.URL:                   "the certificate of HOST is not trusted: ",
		garbled.URL:                     "HOST gave no valid HTTP answer",
		"https://" + garbled.host():     "HOST does not speak TLS",
	} {
		scheme, host, _ := strings.Cut(address, "://")
		deliver := jobFrom(t, scheme+"://me:s3cret@"+host, `deliver: {url: "URL/s3cret/{key}?t=s3cret", headers: {X-Key: s3cret}}`).Deliver
		first, second := deliver.Deliver(t.Context(), task("one", "")), deliver.Deliver(t.Context(), task("two", ""))
		wantError(t, first, strings.ReplaceAll(want, "HOST", host))
		if fmt.Sprint(first) != fmt.Sprint(second) || strings.Contains(fmt.Sprint(first), "s3cret") {
			t.Errorf("got %q and %q", first, second)
		}
	}
}

func TestPoolHoldsAConnectionForEachTask(t *testing.T) {
	const concurrency, rounds = 50, 10
	var arrived sync.WaitGroup
	app := serve(t, func(int, http.ResponseWriter, *http.Request) { arrived.Done(); arrived.Wait() })
	deliver := jobFrom(t, app.URL, "concurrency: 50\ndeliver: {url: URL}").Deliver
	for range rounds {
		var calls sync.WaitGroup
		arrived.Add(concurrency)
		for range concurrency {
			calls.Go(func() {
				if err := deliver.Deliver(t.Context(), task("k", "{}")); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	connections := map[string]bool{}
	for _, r := range app.requests() {
		connections[r.RemoteAddr] = true
	}
	// A stall of the machine can let one round's connections expire.
	if len(connections) > concurrency*rounds/2 {
		t.Errorf("%d deliveries used %d connections", concurrency*rounds, len(connections))
	}
}

func BenchmarkDeliver(b *testing.B) {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	deliver := jobFrom(b, app.URL, "concurrency: 1000\ndeliver: {url: URL}").Deliver
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := deliver.Deliver(b.Context(), task("order-1", `{"id":1}`)); err != nil {
				b.Error(err)
			}
		}
	})
}
