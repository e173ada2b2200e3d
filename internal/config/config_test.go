package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
)

const fullFile = "testdata/full.yaml"

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse(fullFile, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func summary(cfg *config.Config) string {
	text := cfg.Listen + " " + filepath.Base(cfg.Data) + "\n"
	for _, job := range cfg.Jobs {
		text += fmt.Sprintf("%s %s %s dead=%s ledger=%s [%s] %d targets\n",
			job.Name, job.Kind, job.Queue.Label, job.Queue.DeadName(), job.Ledger.Table, job.Schedule, len(job.Targets()))
	}
	return text
}

const fullSummary = `127.0.0.1:7420 afresh-data
payments poll sqs://payments dead=payments-dead ledger=afresh [1m, 2m, 3m] 3 targets
orders deliver amqp://localhost:5672/?queue=orders dead=orders-graveyard ledger= [1m x2, 10m x2, 2h x36] 1 targets
sns-retry republish amqp://localhost:5672/?queue=sns_retry dead=sns_retry-dead ledger= [1m x2, 10m] 0 targets
emails external https://sqs.eu-west-1.amazonaws.com/123456789012/emails dead=emails-dead ledger= [] 0 targets
`

func TestEverySetting(t *testing.T) {
	t.Setenv("PARTNER_TOKEN", "s3cret")
	cfg, err := config.Load(fullFile)
	if err != nil {
		t.Fatal(err)
	}
	if got := summary(cfg); got != fullSummary {
		t.Errorf("got\n%s", got)
	}
	if want, _ := filepath.Abs("testdata/afresh-data"); cfg.Data != want {
		t.Errorf("data is %s, want %s", cfg.Data, want)
	}
	want := afresh.Options{
		Name: "payments", Rate: 10, Concurrency: 8, Breaker: afresh.Breaker{Failures: 10, Cooldown: time.Minute},
		Jitter: 0.2, Deadline: time.Hour, Keep: 30 * 24 * time.Hour, Grace: 5 * time.Second,
	}
	if job := cfg.Jobs[0]; !reflect.DeepEqual(job.Options, want) || *job.Unanswered != 0 || job.Key == nil || job.Queue.Line != 5 {
		t.Errorf("got %+v", job)
	}
	if got := cfg.Jobs[1].Options.Timeout; got != 5*time.Minute {
		t.Errorf("the job's timeout is %v, which would cut its command short", got)
	}
	if _, err := cfg.Job("paymnets"); err == nil || !strings.Contains(err.Error(), `did you mean "payments"?`) {
		t.Errorf("got %v", err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("PARTNER_TOKEN", "s3cret")
	raw, err := os.ReadFile(fullFile)
	if err != nil {
		t.Fatal(err)
	}
	clean := strings.ReplaceAll(string(raw), "\r\n", "\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":       utf16,
		"loose spaces": strings.ReplaceAll(clean, "\n", "  \n\n"),
		"markers":      "# afresh\n---\n" + clean + "---\n",
		"letter case":  strings.NewReplacer("sqs://", "SQS://", "dynamodb://", "DynamoDB://", "1m, 2m", "1M,2M").Replace(clean),
	} {
		if got := summary(parse(t, text)); got != fullSummary {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestFormsOfValues(t *testing.T) {
	for setting, want := range map[string]string{
		"schedule: 60": "1m 0", "schedule: 0.5": "500ms 0", "schedule: 60,120": "1m, 2m 0", "schedule: [60, 1s..4s x3]": "1m, 1s, 2s, 4s 0",
		"schedule: []\n    rate: 7": " 7", "schedule: 1\n    rate: 5 / 10s": "1s 0.5", "schedule: 1\n    rate: 120/Min": "1s 2",
	} {
		job := parse(t, "jobs:\n  a:\n    deliver: {exec: [true]}\n    "+setting).Jobs[0]
		if got := fmt.Sprint(job.Schedule, " ", job.Options.Rate); got != want {
			t.Errorf("%s: got %q, want %q", setting, got, want)
		}
	}
	for address, want := range map[string]string{
		"arn:aws-cn:sqs:cn-north-1:123456789012:q":                            "q cn-north-1 ",
		"https://eu-west-1.queue.amazonaws.com/123456789012/q":                "q eu-west-1 ",
		"https://vpce-1.sqs.us-gov-west-1.vpce.amazonaws.com/123456789012/q/": "q us-gov-west-1 ",
		"http://127.0.0.1:9324/000000000000/q":                                "q  http://127.0.0.1:9324",
	} {
		if q := parse(t, "jobs: {a: {queue: '"+address+"'}}").Jobs[0].Queue; q.Name+" "+q.Region+" "+q.Endpoint != want {
			t.Errorf("%s: got %+v", address, q)
		}
	}
	for _, listen := range []string{"8080", "off", "localhost:0", "'[::1]:80'", "':80'\ntoken: abc"} {
		parse(t, "jobs: {a: {}}\nlisten: "+listen)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	cfg := parse(t, `
x-usual: &usual {schedule: 1m, concurrency: 4, deliver: {url: "http://localhost/"}}
jobs:
  a: *usual
  b: {concurrency: 9, <<: [*usual]}`)
	if a, b := cfg.Jobs[0], cfg.Jobs[1]; a.Options.Concurrency != 4 || b.Options.Concurrency != 9 || b.Deliver == nil {
		t.Errorf("got %+v and %+v", a, b)
	}
}

func TestVariablesAreOnlyText(t *testing.T) {
	t.Setenv("FOLDER", "a\nlisten: 0.0.0.0:1 ${OTHER}")
	t.Setenv("WORKERS", "7")
	cfg := parse(t, `
data: ${FOLDER}-${AFRESH_TEST_UNSET:-b}-$${C}-$D
jobs: {a: {concurrency: "${WORKERS}", schedule: 1, deliver: {exec: [x]}}}`)
	if filepath.Base(cfg.Data) != "a\nlisten: 0.0.0.0:1 ${OTHER}-b-${C}-$D" || cfg.Listen != config.DefaultListen || cfg.Jobs[0].Options.Concurrency != 7 {
		t.Errorf("got %+v", cfg)
	}
}

func TestManagingNeedsNoHandlersSecret(t *testing.T) {
	t.Setenv("PARTNER_TOKEN", "")
	if _, err := config.Load(fullFile); err == nil {
		t.Error("Load took an empty variable")
	}
	cfg, err := config.LoadToManage(fullFile)
	if err != nil {
		t.Fatal(err)
	}
	if job := cfg.Jobs[0]; !job.Incomplete || job.Kind != config.Poll || len(job.Targets()) != 2 || cfg.Jobs[1].Incomplete {
		t.Errorf("got %+v", job)
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := config.Load("absent.yaml"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "afresh init") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	full, err := os.ReadFile(fullFile)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(full)
	f.Add([]byte("x-a: &a {url: 'http://h/{key}', body: {a: [{key}, 1]}, oauth2: {token_url: 'http://h'}}\njobs: {j: {schedule: 1, deliver: {<<: *a}}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		cfg, err := config.Parse("afresh.yaml", text)
		if err == nil && len(cfg.Jobs) == 0 || err != nil && !strings.HasPrefix(err.Error(), "afresh.yaml:") {
			t.Errorf("got %+v, %v", cfg, err)
		}
	})
}
