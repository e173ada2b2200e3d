package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh/internal/config"
)

// job is a file whose third line is the first of these.
func job(lines ...string) string { return "jobs:\n  a:\n    " + strings.Join(lines, "\n    ") + "\n" }

func deliver(lines ...string) string {
	return job(append(lines, "schedule: 1m", "deliver: {url: 'http://localhost/'}")...)
}

// poll is a file whose fifth line is the first of these.
func poll(lines ...string) string {
	return job("schedule: 1m", "poll:\n      "+strings.Join(lines, "\n      "))
}

const (
	anyURL     = "url: http://localhost/"
	anySuccess = "success: json.ok"
)

func TestEachFaultNamesItsLineAndFix(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	t.Setenv("WITH_NEWLINE", "s3cret\n")
	bomb := "x-0: &x0 [a, a, a, a, a, a, a, a]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("x-%d: &x%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*x%d, ", i), 8))
	}
	crowd := "jobs:\n"
	for i := range 1001 {
		crowd += fmt.Sprintf("  j%d: {}\n", i)
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"", 0, "no settings"},
		{"# " + strings.Repeat("x", config.MaxSize), 0, "limit of 1 MiB"},
		{bomb, 0, "aliases written out"},
		{"jobs: &a {a: *a}", 0, "aliases written out"},
		{"jobs: {a: {}}\n```", 2, "Markdown fence"},
		{crowd, 1, "the limit is 1000"},
		{"- a", 1, "write settings here"},
		{"listen: 80", 1, "jobs is missing"},
		{"jobs:", 1, "it is empty"},
		{"jobs: {a: {}}\n---\njobs: {b: {}}", 2, "second document"},
		{"jobs:\n\ta: {}", 2, "spaces, not tabs"},
		{"jobs:\n\u00a0\u00a0a: {}", 2, "no-break space"},
		{"jobs: {a: {}}\n# caf\xe9", 2, "save the file as UTF-8"},
		{"jobs: {a: {}}\ntoken: *s3cret", 2, "unknown anchor"},
		{"jobs: {a: {}}\ntoken: s3cret two", 2, "holds a space"},
		{"jobs: {a: {}}\nlisten: 0.0.0.0:7420", 2, "add `token:"},
		{"jobs: {a: {}}\nlisten: :7420", 2, "add `token:"},
		{"jobs: {a: {}}\nlisten: http://localhost:7420", 2, "write a host and a port"},
		{"jobs: {a/b: {}}", 1, "a job's name"},
		{"jobs:\n  a: {}\n  a: {}", 3, "already on line 2"},
		{"jobs:\n  a: {}\n  A: {}", 3, "other letter case"},
		{"jobs:\n  a:", 2, "write settings here"},
		{"Jobs: {a: {}}", 1, `did you mean "jobs"?`},

		{job("shedule: 1m", "deliver: {exec: [x]}"), 3, `jobs.a.shedule: unknown key: did you mean "schedule"?`},
		{deliver("onSuccess: {exec: [x]}"), 3, `did you mean "on_success"?`},
		{deliver("retries: 3"), 3, "choose from queue, dead"},
		{deliver("success: json.ok"), 3, "it belongs under poll"},
		{job("deliver: {exec: [x]}"), 2, "schedule is missing"},
		{job("schedule: 1m 2m", "deliver: {exec: [x]}"), 3, "commas between waits"},
		{job("schedule:", "  - 1m", "  - soon", "deliver: {exec: [x]}"), 5, "not a duration"},
		{job("schedule: ${SECRET}", "deliver: {exec: [x]}"), 3, "with its variables filled in, is not a duration"},
		{job("schedule: []", "poll: {exec: [x], success: json.ok}"), 3, "at least one wait"},
		{deliver("poll: {exec: [x], success: json.ok}"), 5, "already has the handler poll"},
		{job("on_success: {exec: [x]}"), 3, "has no handler"},
		{deliver("unanswered: 1"), 3, "only a poll"},
		{deliver("concurrency: [1]"), 3, "not a list"},
		{deliver("concurrency: 0"), 3, "from 1 to 100000"},
		{deliver("concurrency:"), 3, "has no value"},
		{deliver("rate: 10/fortnight"), 3, "such as 10/s"},
		{deliver("rate: 0/s"), 3, "above 0"},
		{deliver("jitter: 20"), 3, "0.2 or 20%"},
		{deliver("keep: 0"), 3, "above 0"},
		{deliver("deadline: 1s"), 3, "shorter than the first wait"},
		{deliver("breaker: {cooldown: 1m}"), 3, "failures is missing"},
		{deliver("key: orderId"), 3, "there are payload and attributes"},
		{deliver("key: '\"fixed\"'"), 3, "would not tell tasks apart"},
		{job("timeout: 1s", "schedule: 1", "deliver: {exec: [x], timeout: 5s}"), 5, "would end the call first"},

		{deliver("queue: payments"), 3, "write sqs://NAME"},
		{deliver("queue: sqs://user:s3cret@default/q"), 3, "write sqs://NAME"},
		{deliver("queue: amqp://user:s3cret@localhost/"), 3, "?queue=NAME"},
		{deliver("queue: amqp://user:12/s3cret@localhost/?queue=q"), 3, "percent-encode"},
		{deliver("queue: ${AFRESH_TEST_UNSET}"), 3, "${AFRESH_TEST_UNSET} is not set"},
		{deliver("queue: sqs://${oops"), 3, "$${ for the characters"},
		{deliver("ledger: local"), 3, "its own ledger"},
		{deliver("dead: d"), 3, "keeps its own dead letters"},
		{deliver("dead: q", "queue: sqs://q"), 3, "the job's own queue"},
		{deliver("ledger: redis", "queue: sqs://q"), 3, "write dynamodb://TABLE"},
		{deliver("queue: sqs://q", "on_failure: {exec: [x]}"), 3, "needs a ledger"},
		{job("queue: sqs://q", "schedule: 1", "poll: {exec: [x], success: json.ok}"), 3, "needs a ledger"},
		{deliver("queue: sqs://q.fifo"), 3, "FIFO queue keeps its attempts"},
		{deliver("ledger: none", "queue: sqs://q.fifo"), 3, "FIFO queue keeps its attempts"},
		{deliver("keep: 1d", "queue: sqs://q"), 3, "only a ledger remembers"},
		{"jobs:\n  a: {queue: sqs://q}\n  b: {queue: 'arn:aws:sqs:eu-west-1:123456789012:q'}", 3, "job a, on line 2, has this queue too"},
		{"jobs:\n  a: {queue: 'amqp://u:s3cret@h?queue=q'}\n  b: {queue: 'amqp://H:5672/%2f?queue=q'}", 3, "has this queue too"},
		{"jobs:\n  a: {queue: sqs://q}\n  b: {queue: sqs://q-dead}", 3, "for dead letters"},
		{"jobs:\n  a: {queue: sqs://q, ledger: local}\n  b: {queue: 'amqp://h?queue=q', ledger: local}", 3, "the same ledger"},
		{job("republish: {topics: [orders]}", "queue: sqs://q", "schedule: 1"), 3, "arn:aws:sns"},
		{job("republish: {topics: 'arn:aws:sns:eu-west-1:123456789012:t'}", "schedule: 1"), 3, "need a broker"},

		{job("schedule:1m", "deliver: {exec: [x]}"), 3, "a space after the colon"},
		{job("deliver: {exec: [x]}", "schedule:1m", "rate: 1/s"), 4, "a space after the colon"},
		{deliver("on_success: http://localhost/s3cret"), 3, `write on_success: {url:`},
		{deliver() + "  on_success: {url: 'http://localhost/'}", 5, "it belongs directly under a job's name"},
		{deliver() + "  rate: 1/s", 5, "it belongs directly under a job's name"},
		{deliver("url: http://localhost/"), 3, "under poll, deliver or a callback"},
		{poll(anyURL, "timeout: 1s", "method: GET", `success: "Success" == json.status`), 8, "put quotes round"},
		{poll(`success: status == "Success"`, anyURL), 5, "own field is json.status"},
		{poll(`success: body.status == "Success"`, anyURL), 5, "fields are under json"},
		{poll(`success: json.status === "Success"`, anyURL), 5, "two equals signs"},
		{poll("url: localhost:8080/{key}", anySuccess), 5, "start the address with http://"},
		{poll("url: http://h/${key}", anySuccess), 5, "a placeholder has no $"},
		{poll("url: http://h/${payload.id}", anySuccess), 5, "a placeholder has no $"},
		{poll(`exec: [sh, -c, 'check "${AFRESH_KEY}"']`, anySuccess), 5, "write $AFRESH_KEY"},
		{poll(`exec: [sh, -c, 'check "${AFRESH_ATTEMPT:-1}"']`, anySuccess), 5, "write $AFRESH_ATTEMPT"},
		{poll(anyURL), 4, "success is missing"},
		{poll(anySuccess), 4, "url is missing"},
		{poll("success: json.status == Success", anyURL), 5, "text needs quotes"},
		{poll("success: json.status = 1", anyURL), 5, "at character 13"},
		{poll("success: json.status == “a”", anyURL), 5, "straight quotes"},
		{poll("success: body", anyURL), 5, "not true or false"},
		{poll("success: status == 0", "exec: [x]"), 5, "has the status 200"},
		{poll("success: ! json.failed", anyURL), 5, "as a tag"},
		{poll("success: !json.failed", anyURL), 5, "as a tag"},
		{poll("url: partner.example/s3cret", anySuccess), 5, "not an HTTP address"},
		{poll("url: https://{payload.host}/s3cret", anySuccess), 5, "choose the host"},
		{poll("url: https://partner.example{key}", anySuccess), 5, "choose the host"},
		{poll("url: https://h/{id}?t=s3cret", anySuccess), 5, "{id} is not a placeholder"},
		{poll("url: https://h/{{key}}", anySuccess), 5, "{{key}} is not a placeholder"},
		{poll("url: https://h/{key", anySuccess), 5, "no partner"},
		{poll("url: https://h/#{key}", anySuccess), 5, "never sent"},
		{poll(anyURL, "exec: [x]", anySuccess), 5, "keep one of the two"},
		{poll("exec: php check.php", anySuccess), 5, "write a list"},
		{poll("exec: [sh, -c, 'check {key}']", anySuccess), 5, "choose what runs"},
		{poll("exec: [check, {key}]", anySuccess), 5, "put quotes round"},
		{poll("body: x", "exec: [x]", anySuccess), 5, "goes with url"},
		{poll("method: PSOT", anyURL, anySuccess), 5, `did you mean "POST"?`},
		{poll(`body: '{"a": "s3cret" "b": 1}'`, anyURL, anySuccess), 5, "not valid JSON"},
		{poll("body: '<a><![CDATA[{key}]]></a>'", anyURL, anySuccess), 5, "CDATA"},
		{poll("body: '<a {key}/>'", anyURL, anySuccess), 5, "in a tag"},
		{poll("headers: {A: '${WITH_NEWLINE}'}", anyURL, anySuccess), 5, "line break"},
		{poll("headers: {A: “s3cret”}", anyURL, anySuccess), 5, "curly quotes"},
		{poll("headers: {Host: '{key}'}", anyURL, anySuccess), 5, "may not choose this header"},
		{poll("headers: {'Authorization Bearer s3cret': x}", anyURL, anySuccess), 5, "not a header's name"},
		{poll("headers: {A: Bearer ${SECRET}}", anyURL, anySuccess), 5, "put quotes round a value that holds a placeholder"},
		{poll("oauth2: {token_url: 'http://h', client_id: a, client_secret: x,s3cret}", anyURL, anySuccess), 5, "a comma ends a value"},
		{poll("oauth2: {token_url: 'http://h', client_id: a}", anyURL, anySuccess), 5, "client_secret is missing"},
		{job("schedule: 1", "deliver: {url: http://h/{key}}"), 4, "put quotes round a value that holds a placeholder"},
	} {
		_, err := config.Parse("afresh.yaml", []byte(c.text))
		got, at := fmt.Sprint(err), config.Position{File: "afresh.yaml", Line: c.line}.String()+": "
		if !strings.HasPrefix(got, at) || !strings.Contains(got, c.want) || strings.Contains(got, "\n") || strings.Contains(got, "s3cret") {
			t.Errorf("%.300s\ngot  %s\nwant one fault at %swith %q, and no secret", c.text, got, at, c.want)
		}
	}
}

func TestAJobMayBeNamedAsASettingIs(t *testing.T) {
	if _, err := config.Parse("afresh.yaml", []byte("jobs: {poll: {}, deliver: {schedule: 1m, deliver: {exec: [x]}}}")); err != nil {
		t.Error(err)
	}
}

func TestFaultsAreReportedTogether(t *testing.T) {
	_, err := config.Parse("afresh.yaml", []byte(`jobs:
  a:
    rate: fast
    schedule: 1m
    poll: {url: "${AFRESH_TEST_UNSET}", success: nonsense}
  b: {qeueu: sqs://b}
listen: 0.0.0.0:80`))
	var got []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		got = append(got, strings.Join(strings.Fields(line)[:2], " "))
	}
	want := "[afresh.yaml:3: jobs.a.rate: afresh.yaml:5: jobs.a.poll.success: afresh.yaml:5: jobs.a.poll.url: afresh.yaml:6: jobs.b.qeueu: afresh.yaml:7: listen:]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v", err)
	}
}
