//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
)

// withAndWithoutRun runs a test twice. It calls resume when the commands under test begin.
func withAndWithoutRun(t *testing.T, test func(t *testing.T, resume func(*site))) {
	t.Parallel()
	for name, resume := range map[string]func(*site){
		"alone":   func(*site) {},
		"withRun": func(s *site) { s.start("--listen", "off") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, resume)
		})
	}
}

func TestCommandsByKey(t *testing.T) {
	withAndWithoutRun(t, func(t *testing.T, resume func(*site)) {
		const key = `a/b?c&d "é" <e>`
		s := embedded(t, "schedule: 1h, 2h", polls)
		resume(s)

		contains(t, s.do("add", "work", "--key", key, "--attribute", "tenant=north", `{"n": 1}`), "Added "+key)
		contains(t, s.do("add", "work", "--key", key, `{"n": 2}`), "nothing was added")
		contains(t, s.do("show", "work", key), key+"  waiting", "due", `{"n": 1}`, "tenant", "north")

		binary := "\x00\xff\r\n"
		s.pipe(binary, "add", "work", "--key", "binary", "--delay", "2d")
		task := s.show("binary")
		equal(t, "payload", string(task.PayloadBase64), binary)
		equal(t, "hours to wait", task.Due.Sub(task.Added).Hours(), 48)

		contains(t, s.do("resolve", "work", key, "SUCCESS", "--answer", "by phone"), "succeeded")
		s.refuses(5, []string{"resolve", "work", key, "failure"}, "succeeded")
		s.refuses(5, []string{"cancel", "work", key}, "succeeded")
		contains(t, s.do("show", "work", key), "succeeded (resolved)", "by phone", "contradicted")
		contains(t, s.do("resolve", "work", "later", "failure"), "No task has this key yet")
		equal(t, "state", decoded[api.Task](s, "cancel", "work", "binary").State, afresh.Cancelled)
		s.refuses(4, words("show work nobody"), "no task has this key")
		s.refuses(4, words("cancel work nobody"), "no task has this key")

		generated := decoded[api.Added](s, "add", "work", "{}")
		equal(t, "state", s.show(generated.Key).State, afresh.Waiting)
	})
}

func TestTriage(t *testing.T) {
	withAndWithoutRun(t, func(t *testing.T, resume func(*site)) {
		s := embedded(t, "schedule: 1ms", "rate: 1000/s", delivers)
		s.partner.answers(func(v visit) (int, string) {
			if v.key < "task-0020" {
				return http.StatusBadGateway, ""
			}
			return http.StatusGone, ""
		})
		s.addMany(30, "")
		s.do("add", "work", "--key", "later", "--delay", "1d", "{}")
		w := s.start()
		w.awaitCounts(api.Counts{Dead: 30, Waiting: 1})
		w.stop()
		s.do("pause", "work")
		resume(s)

		equal(t, "status", strings.Join(words(strings.Split(s.do("status"), "\n")[1]), " "), "work 1 0 30 0 0 0 0s paused, rate 1000/s")
		contains(t, s.do("list", "work"), "KEY", "task-0029", "dead", "502", "later", "waiting")
		contains(t, s.do("show", "work", "task-0003"), "attempt 1", "attempt 2", "error", "502")
		equal(t, "by error", len(decoded[api.Page](s, "list", "work", "--state", "DEAD", "--error", "410", "--since", "1h").Tasks), 10)
		equal(t, "by time", len(decoded[api.Page](s, "list", "work", "--since", "2999-01-01T00:00:00Z").Tasks), 0)

		seen := map[string]bool{}
		for page := decoded[api.Page](s, "list", "work", "--limit", "12"); ; page = decoded[api.Page](s, "list", "work", "--limit", "12", "--cursor", page.Cursor) {
			for _, task := range page.Tasks {
				seen[task.Key] = true
			}
			if !page.More {
				break
			}
		}
		equal(t, "keys on all pages", len(seen), 31)

		contains(t, s.do("list", "work", "--by-error"), "20", "502", "10", "410")
		groups := decoded[api.Groups](s, "list", "work", "--by-error").Groups
		contains(t, s.do("drop", "work", "--all", "--dry-run"), "Would drop 30 dead letters", "task-0000", "20 more")
		contains(t, s.do("drop", "work", "--cause", groups[1].Cause), "Dropped 10 dead letters")
		partly := s.try("", "replay", "work", "task-0000", "nobody")
		equal(t, "exit code", partly.code, 4)
		contains(t, partly.stdout+partly.stderr, "Replayed 1 dead letter.", `"nobody"`)
		equal(t, "replayed", decoded[api.Progress](s, "replay", "work", "--error", "502").Count, 19)
		contains(t, s.do("retry", "work", "later"), "1 waiting task")
		equal(t, "counts", s.counts(), api.Counts{Waiting: 21, Cancelled: 10})
		if strings.Contains(s.do("list", "work", "--state", "waiting"), " in ") {
			t.Error("a task is still due later")
		}
	})
}

func TestPauseIsKeptAcrossARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t, oneJob("schedule: 1s", delivers)+"  other: {schedule: 1s, "+delivers+"}\n")
	w := s.start()
	contains(t, s.do("pause", "work"), "Paused work")
	s.do("add", "work", "--key", "held", "{}")
	w.Kill()

	w = s.start()
	s.do("add", "other", "--key", "free", "--delay", "1s", "{}")
	w.Await("work the other job", func() bool { return len(s.partner.saw("deliver", "free")) > 0 })
	equal(t, "runs while paused", len(s.partner.saw("deliver", "held")), 0)
	equal(t, "paused", decoded[api.Job](s, "status", "work").Paused, true)

	s.do("resume", "work")
	w.awaitCounts(api.Counts{Succeeded: 1})
	equal(t, "attempts", len(s.show("held").Attempts), 1)
}

func TestNothingFromATaskSteersTheTerminal(t *testing.T) {
	t.Parallel()
	const key, text = "rtl\u202ekey", "\x1b[2J\a\u009b31m\r\x7fend"
	s := embedded(t, "schedule: 1ms", delivers)
	s.partner.always(http.StatusInternalServerError, text)
	outputs := []string{s.do("add", "work", "--key", key, "--attribute", "note="+text, text)}
	w := s.start("--log-level", "debug")
	w.awaitCounts(api.Counts{Dead: 1})
	for _, args := range [][]string{
		{"show", "work", key}, {"show", "work", key, "--json"}, {"list", "work"}, {"list", "work", "--by-error"},
		{"replay", "work", "--all", "--dry-run"}, {"show", "work", text}, {"show", text, key}, {text},
	} {
		r := s.try("", args...)
		outputs = append(outputs, r.stdout+r.stderr)
	}
	for _, output := range append(outputs, w.Output()) {
		if strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' }) {
			t.Errorf("a control character got through: %q", output)
		}
	}
	contains(t, outputs[1], `\x1b[2J\a\u009b31m\r\x7fend`, `rtl\u202ekey`)
	var task api.Task
	if err := json.Unmarshal([]byte(outputs[2]), &task); err != nil {
		t.Fatal(err)
	}
	equal(t, "payload", *task.Payload, text)
}

func TestStatusShowsTheOtherJobsWhenABrokerIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, oneJob("schedule: 1h", polls)+"  away: {queue: \"sqs://away\"}\n", "AWS_MAX_ATTEMPTS=1")
	s.do("add", "work", "{}")
	r := s.try("", "status")
	equal(t, "exit code", r.code, 1)
	contains(t, strings.Join(words(r.stdout), " "), "work 1 0 0", "unreachable")
	contains(t, r.stderr, "away")
}
