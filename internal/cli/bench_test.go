package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A benchSite is a folder in which "afresh bench" runs.
type benchSite struct {
	t   *testing.T
	dir string
	env []string
}

func newBenchSite(t *testing.T, config string, env []string) benchSite {
	s := benchSite{t, t.TempDir(), env}
	if config != "" {
		s.must(os.WriteFile(filepath.Join(s.dir, "afresh.yaml"), []byte(config), 0o600))
	}
	return s
}

func (s benchSite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s benchSite) command(args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Binary(s.t), append([]string{"bench"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// expect runs the command, and checks its exit code and that its output matches a pattern.
func (s benchSite) expect(code int, pattern string, args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(pattern).Match(out) || strings.Contains(string(out), rig.RabbitPassword) {
		s.t.Errorf("bench %q ended with %v, want code %d and %q:\n%s", args, err, code, pattern, out)
	}
	return string(out)
}

func (s benchSite) files(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(s.dir, pattern))
	s.must(err)
	return found
}

func TestBenchOnDisk(t *testing.T) {
	t.Parallel()
	s := newBenchSite(t, "data: disk/data\njobs: {orders: {schedule: 1m}}", rig.Env())
	s.expect(1, "--dir")
	s.must(os.MkdirAll(filepath.Join(s.dir, "disk", "data"), 0o700))
	var report struct {
		Dir          string
		Churn, Clock map[string]float64
	}
	s.must(json.Unmarshal([]byte(s.expect(0, "fsync_ms", "--tasks", "300", "--json")), &report))
	if filepath.Base(report.Dir) != "disk" || report.Churn["tasks"] != 300 || report.Churn["seconds"] < 0.2 || report.Clock["max_late_ms"] <= 0 {
		t.Errorf("the report is %+v", report)
	}
	if beside, inside := s.files("disk/*"), s.files("disk/data/*"); len(beside) != 1 || len(inside) != 0 {
		t.Errorf("it left %q and %q", beside, inside)
	}
}

func TestBenchInterruptedWithoutAConfig(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send the signal")
	}
	s := newBenchSite(t, "", rig.Env())
	cmd := s.command("--tasks", "1000000")
	p := rig.Start(t, cmd)
	p.Await("open its store", func() bool { return len(s.files("afresh-bench-*/store/*")) > 0 })
	p.Signal(os.Interrupt)
	if err := p.Wait(); cmd.ProcessState.ExitCode() != 130 || len(s.files("*")) > 0 {
		t.Errorf("it ended with %v, and left %q:\n%s", err, s.files("*"), p.Output())
	}
}

func TestBenchRefusals(t *testing.T) {
	t.Parallel()
	broker := "amqp://u:" + rig.RabbitPassword + "@" + rig.Addr(0) + "/?queue="
	s := newBenchSite(t, `jobs:
  orders: {schedule: 1m, queue: "sqs://orders"}
  refunds: {schedule: 1m, queue: "sqs://refunds", dead: old-dead}
  sns: {schedule: 1m, queue: "`+broker+`sns", republish: {topics: ["arn:aws:sns:us-east-1:000000000000:t"]}}
`, rig.Env())
	for queue, job := range map[string]string{
		"sqs://orders": "orders", "sqs://orders-dead": "orders", "arn:aws:sqs:us-east-1:000000000000:orders": "orders", "sqs://old": "refunds",
		broker + "sns": "sns", broker + "sns.wait.1s": "sns", broker + "sns_retry_1": "sns",
	} {
		s.expect(5, "job "+job+" uses", "--queue", queue)
	}
	s.expect(2, "^afresh: --queue: write sqs://NAME", "--queue", `scratch"}}`)
	s.expect(2, "leave it out", "--queue", "local")
	s.expect(2, "FIFO", "--queue", "sqs://scratch.fifo")
	s.expect(2, "not both", "--queue", "sqs://scratch", "--dir", ".")
	s.expect(2, "from 1 to", "--tasks", "0")
	s.expect(3, "absent.yaml", "--config", "absent.yaml")
}

func TestBenchOnSQS(t *testing.T) {
	t.Parallel()
	em := rig.Fauxqs(t)
	s, client := newBenchSite(t, "", em.Env()), sqs.NewFromConfig(em.Config())
	busy, scratch := rig.Name("busy"), rig.Name("scratch")
	made, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &busy})
	s.must(err)
	_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: made.QueueUrl, MessageBody: new("an order"), DelaySeconds: 900})
	s.must(err)
	em.Reset()
	s.expect(5, "not empty", "--queue", "sqs://"+busy)
	for action := range em.Counts() {
		if !strings.HasPrefix(action, "Get") {
			t.Errorf("a refused run called %s", action)
		}
	}
	s.expect(0, `(?s)Created 2 queues.*tasks a second +30 tasks.*none early`, "--queue", "sqs://"+scratch, "--tasks", "30")
	if left := s.files("*"); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestBenchOnRabbitMQ(t *testing.T) {
	t.Parallel()
	node := rig.RabbitMQ(t, rig.RabbitMQ4)
	s, channel, busy := newBenchSite(t, "", rig.Env()), node.Channel(t), rig.Name("busy")
	_, err := channel.QueueDeclare(busy, true, false, false, false, nil)
	s.must(err)
	confirm, err := channel.PublishWithDeferredConfirm("", busy, false, false, amqp.Publishing{Body: []byte("an order")})
	s.must(err)
	confirm.Wait()
	s.expect(5, "not empty", "--queue", node.URL(busy))
	deliveries, err := channel.Consume(busy, "", false, false, false, false, nil)
	s.must(err)
	if d := <-deliveries; d.Redelivered {
		t.Error("a refused run received the message")
	}
	s.expect(5, "has a consumer", "--queue", node.URL(busy))
	s.expect(0, `(?s)tasks a second +30 tasks.*none early`, "--queue", node.URL(rig.Name("scratch")), "--tasks", "30")
}
