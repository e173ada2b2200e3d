//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

// demoSite has no config, and checks that the demo leaves nothing behind.
func demoSite(t *testing.T) *site {
	temporary := t.TempDir()
	s := newSite(t, "", "TMPDIR="+temporary)
	t.Cleanup(func() {
		for _, dir := range []string{temporary, s.dir} {
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("left behind: %v, %v", left, err)
			}
		}
	})
	return s
}

func TestDemo(t *testing.T) {
	t.Parallel()
	contains(t, strings.Join(words(demoSite(t).do("demo")), " "),
		"txn-1001 → on_success paid at enquiry 1",
		"txn-1002 → on_success paid at enquiry 3",
		"txn-1003 → on_failure failed after 3 enquiries",
		"txn-1004 → on_success paid by the webhook",
		"4 paid, 1 failed, 0 still waiting",
		"stand in for SNS and SQS",
		"email 1, shipping 1, billing 4")
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	p := rig.Start(t, demoSite(t).command("demo"))
	p.AwaitOutput("Poll until final")
	p.Signal(os.Interrupt)
	if err := p.Wait(); err == nil || err.Error() != "exit status 130" {
		t.Errorf("the demo ended with %v, want exit status 130", err)
	}
}

func TestDemoServesLiveWork(t *testing.T) {
	t.Parallel()
	p := rig.Start(t, demoSite(t).command("demo", "--serve", "--listen", "127.0.0.1:0"))
	p.AwaitOutput("Ctrl-C")
	w := &worker{p, &api.Client{URL: regexp.MustCompile(`http://\S+`).FindString(p.Output()), Transport: http.DefaultTransport}, t}
	var groups api.Groups
	w.Await("have dead letters of three kinds", func() bool {
		groups, _ = w.Groups(t.Context(), "invoices", api.Query{})
		return len(groups.Groups) == 3
	})
	key := groups.Groups[0].Key
	if _, err := w.Do(t.Context(), "invoices", api.Replay, api.Selection{Keys: []string{key}}, nil); err != nil {
		t.Fatal(err)
	}
	w.Await("finish the replayed task", func() bool {
		task, _ := w.Get(t.Context(), "invoices", key)
		return task.State == afresh.Succeeded
	})
	w.stop()
}

func TestInitLeadsToAWorkingPoll(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.partner.always(says("Success"))
	printed := s.do("init")
	contains(t, s.do("plan", "payments"), "enquiry 3", "In 6m")
	contains(t, s.do("setup"), "Nothing to create")
	contains(t, s.do("__complete", "show", ""), "payments\t", "orders\t")

	starter, err := os.ReadFile(filepath.Join(s.dir, "afresh.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	s.write("afresh.yaml", strings.ReplaceAll(string(starter), "http://localhost:8080", s.partner.url))
	w := s.start("--listen", "127.0.0.1:0")
	for _, step := range regexp.MustCompile(`(?m)^  afresh (.*?) +#`).FindAllStringSubmatch(printed, -1)[1:] {
		s.do(words(strings.ReplaceAll(step[1], "'", ""))...)
	}
	w.Await("call back", func() bool { return len(s.partner.saw("paid", "txn-1")) == 1 })
}

func TestPlan(t *testing.T) {
	t.Parallel()
	s := newSite(t, oneJob("schedule: 1h x5", "deadline: 150m", "jitter: 20%", delivers))
	equal(t, "table", strings.Split(s.do("plan", "60,", "2m", "x2"), "\n\n")[0], strings.TrimSpace(`
WAIT  ELAPSED  PLAIN JOB  POLL
           0s  attempt 1  added
  1m       1m  attempt 2  enquiry 1
  2m       3m  attempt 3  enquiry 2
  2m       5m  attempt 4  enquiry 3`))
	contains(t, s.do("plan", "work"), "up to 3 attempts", "leaves out the last 3 steps", "20%")
	plan := decoded[struct {
		Total float64 `json:"total_seconds"`
	}](s, "plan", "1m x2, 10m x2, 2h x36")
	equal(t, "seconds", plan.Total, 2*60+2*600+36*7200)
}

func TestFilterPolicyComesWithItsWarning(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	r := s.try("", "filter-policy", "billing")
	equal(t, "the policy alone is on standard output", json.Valid([]byte(r.stdout)), true)
	contains(t, r.stdout, "billing", `"exists": false`)
	contains(t, r.stderr, "no attributes")

	s.write("present.json", `{"kind": ["order"]}`)
	contains(t, s.do("filter-policy", "billing", "--merge", "present.json"), "$or", "order")
}

func TestEveryCommandIsDocumented(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "cli.md"))
	if err != nil {
		t.Fatal(err)
	}
	commands := regexp.MustCompile(`(?m)^([a-z-]+)\t`).FindAllStringSubmatch(s.do("__complete", ""), -1)
	if len(commands) < 18 {
		t.Fatalf("found only %v", commands)
	}
	for _, command := range commands {
		if !strings.Contains(string(page), "`"+command[1]) {
			t.Errorf("docs/cli.md lacks the command %s", command[1])
		}
	}
	contains(t, s.do("version"), "afresh ", "go1.")
}
