package service_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/service"
)

func TestTheLogSaysWhyCallsFailAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	partner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/Declined", "/Pending":
			fmt.Fprintf(w, `{"status": %q, "card": "s3cret"}`, r.URL.Path[1:])
		case "/unpaid":
			http.Error(w, "s3cret", http.StatusNotFound)
		default:
			http.Error(w, "s3cret", http.StatusBadGateway)
		}
	}))
	defer partner.Close()
	cfg := load(t, `jobs:
  a:
    schedule: 1ms, 1h
    concurrency: 1
    poll: {url: "%s/{key}?token=s3cret", success: json.status == "Success", failure: json.status == "Declined"}
    on_failure: {url: "%[1]s/unpaid"}`, partner.URL)
	var log strings.Builder
	s, err := service.Open(t.Context(), cfg, service.Options{Work: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	must(t, err)
	job := s.Jobs[0]
	run := func(key string, done func(afresh.Info) bool) {
		_, _, err := job.Add(t.Context(), key, []byte("s3cret"))
		must(t, err)
		rig.Eventually(t, key+" has run", func() bool {
			must(t, job.Drain(t.Context()))
			info, err := job.Get(t.Context(), key)
			return err == nil && done(info)
		})
	}
	run("Pending", func(info afresh.Info) bool { return len(info.Attempts) > 0 })
	run("Declined", func(info afresh.Info) bool { return len(info.Attempts) > 1 })
	const outage = 30
	for i := range outage {
		run(fmt.Sprint("down-", i), func(info afresh.Info) bool { return len(info.Attempts) > 0 })
	}
	must(t, s.Close())

	got := log.String()
	for _, want := range []string{
		`"an attempt failed" job=a key=down-0 result=unanswered error="HTTP 502 from`,
		`"a callback failed" job=a key=Declined result=error error="HTTP 404 from`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the log lacks %s:\n%s", want, got)
		}
	}
	if strings.Contains(got, "s3cret") || strings.Count(got, "an attempt failed") >= outage {
		t.Errorf("the log holds a secret, or every failure:\n%s", got)
	}
}
