package service_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/service"
)

func TestAWorkerWarnsOfTasksThatNoJobWillRun(t *testing.T) {
	t.Parallel()
	before := load(t, "jobs: {busy: {}, done: {}}")
	s := open(t, before, service.Options{})
	for _, job := range s.Jobs {
		_, _, err := job.Add(t.Context(), "k", nil)
		must(t, err)
	}
	must(t, s.Jobs[1].Cancel(t.Context(), "k"))
	must(t, s.Close())

	onBroker := "{queue: 'amqp://" + rig.Addr(rig.FreePort(t)) + "/?queue=busy'}"
	for jobs, want := range map[string]string{
		"busy: {}":                    "",
		"renamed: {}":                 "job=busy waiting=1 dead=0",
		"done: {}, busy: " + onBroker: "job=busy waiting=1 dead=0",
		"busy: " + onBroker:           "no job uses the embedded store",
	} {
		after, err := config.Parse(before.File, []byte("jobs: {"+jobs+"}"))
		must(t, err)
		var log strings.Builder
		// No broker is there, and the warning comes before one is needed.
		if s, err := service.Open(t.Context(), after, service.Options{Work: true, Logger: slog.New(slog.NewTextHandler(&log, nil))}); err == nil {
			must(t, s.Close())
		}
		if got := log.String(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: logged %q, want %q", jobs, got, want)
		}
	}
}
