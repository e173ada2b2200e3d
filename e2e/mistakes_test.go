//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
)

func TestEveryMistakeNamesItsFix(t *testing.T) {
	t.Parallel()
	s := newSite(t, oneJob("schedule: 1h", polls)+"  other: {schedule: 1s, "+delivers+"}\n")
	for _, c := range []struct {
		command string
		code    int
		says    string
	}{
		{"statsu", 2, "status"},
		{"status --colour", 2, "afresh status --help"},
		{"status -c missing.yaml", 3, "afresh init"},
		{"run -c missing.yaml", 3, "afresh init"},
		{"status payments", 2, "work, other"},
		{"add wrok {}", 2, `"work"`},
		{"add", 2, "JOB is missing"},
		{"add work two words", 2, "quotes"},
		{"add work txn-1 {}", 2, "--key"},
		{"add work --key= {}", 2, "leave --key out"},
		{"add work --delay soon {}", 2, "30s"},
		{"add work --attribute tenant {}", 2, "NAME=VALUE"},
		{"add work --group a {}", 2, "FIFO"},
		{"add work --file missing.jsonl", 2, "missing.jsonl"},
		{"add work --file - --key a", 2, "--key-field"},
		{"add work --file - {}", 2, "not both"},
		{"add work --dry-run {}", 2, "--file"},
		{"add work {} --key " + strings.Repeat("k", afresh.MaxKey+1), 2, "512"},
		{"show work", 2, "KEY is missing"},
		{"resolve work a paid", 2, "success or failure"},
		{"list work --state stuck", 2, "waiting, running, dead"},
		{"list work --since yesterday", 2, "2h"},
		{"list work --limit 0", 2, "--all"},
		{"list work --cursor nonsense", 2, "cursor"},
		{"replay work", 2, "--all"},
		{"drop work a --all", 2, "either"},
		{"drop work --all --error=", 2, "leave --error out"},
		{"plan 1m 2m", 2, "commas"},
		{"plan 3650d x100", 2, "290 years"},
		{"run --listen nowhere", 2, "HOST:PORT"},
		{"run --log-level loud", 2, "debug, info, warn or error"},
		{"demo --listen 127.0.0.1:0", 2, "--serve"},
		{"handback work", 6, "RabbitMQ"},
		{"init", 5, "stays as it is"},
	} {
		s.refuses(c.code, words(c.command), c.says)
	}
	r := s.try(strings.Repeat("x", afresh.MaxPayload+1), "add", "work")
	equal(t, "exit code", r.code, 2)
	contains(t, r.stderr, "4194304 bytes")
	equal(t, "counts", s.counts(), api.Counts{})

	s.pipe(strings.Repeat("x", afresh.MaxPayload), "add", "work", "--key", strings.Repeat("k", afresh.MaxKey))
}

func TestLikelyMistakesGetAHint(t *testing.T) {
	t.Parallel()
	s := newSite(t, oneJob("schedule: 1h", polls))
	hints := func(command string) string { return s.try("", words(command)...).stderr }
	contains(t, hints("add work txn-1"), "--key")
	contains(t, hints("add work --key a {cents:1}"), "not valid JSON")
	contains(t, hints("show work a"), "No worker is running")
	w := s.start()
	equal(t, "hints for a sound add", hints(`add work --key b {"cents":1}`), "")
	equal(t, "hints for a task that will run", hints("show work b"), "")
	s.do("pause", "work")
	contains(t, hints("show work b"), "resume work")
	w.stop()
}

func TestWrongConfigStopsTheStart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config string
		says   []string
	}{
		"unknown key":    {oneJob("shedule: 1m", delivers), []string{"afresh.yaml:4:", `"schedule"`}},
		"bad schedule":   {oneJob(delivers, "schedule: 1m, soon"), []string{"afresh.yaml:5:", "30s"}},
		"bad expression": {oneJob("schedule: 1m", `poll: {url: "${PARTNER}", success: "json.status =="}`), []string{"afresh.yaml:5:", "success"}},
		"unset variable": {oneJob("schedule: 1m", `deliver: {url: "${NOT_SET}/x"}`), []string{"afresh.yaml:5:", "NOT_SET"}},
		"no ledger":      {oneJob("queue: sqs://work", "schedule: 1m", polls), []string{"afresh.yaml:4:", "ledger: dynamodb://"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSite(t, c.config).refuses(3, words("run"), c.says...)
		})
	}
}
