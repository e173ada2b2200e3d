//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
)

func goCommand(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = rig.Root(), append(os.Environ(), "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

func TestLambdaExampleLinksOnlyWhatItUses(t *testing.T) {
	t.Parallel()
	packages := goCommand(t, "list", "-deps", "./examples/lambda")
	contains(t, packages, "afresh/lambdaretry\n", "afresh/sqsqueue\n")
	for _, unwanted := range []string{"pebble", "amqp091", "dashboard", "prometheus", "service/dynamodb", "expr-lang"} {
		equal(t, "it links "+unwanted, strings.Contains(packages, unwanted), false)
	}
}

// BenchmarkLambdaStart reports each function's size, and the median time from its exec to its first request for an event.
func BenchmarkLambdaStart(b *testing.B) {
	emulator, queue := rig.Fauxqs(b), rig.Name("work")
	if _, err := sqsqueue.Create(b.Context(), sqs.NewFromConfig(emulator.Config()), queue, sqsqueue.Options{}); err != nil {
		b.Fatal(err)
	}
	ready := make(chan time.Time)
	runtime := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		ready <- time.Now()
		<-r.Context().Done()
	}))
	defer runtime.Close()
	env := append(emulator.Env(), "AWS_ENDPOINT_URL="+emulator.Direct, "AWS_LAMBDA_RUNTIME_API="+runtime.Listener.Addr().String(),
		"QUEUE="+queue, "PARTNER=http://"+rig.Addr(0))

	for _, program := range []string{"examples/lambda", "cmd/afresh"} {
		b.Run(program, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "bootstrap")
			goCommand(b, "build", "-trimpath", "-tags", "lambda.norpc", "-ldflags", "-s -w", "-o", path, "./"+program)
			built, err := os.Stat(path)
			if err == nil {
				err = os.WriteFile(filepath.Join(filepath.Dir(path), "afresh.yaml"), []byte(oneJob("queue: sqs://"+queue, "schedule: 1m", delivers)), 0o600)
			}
			if err != nil {
				b.Fatal(err)
			}
			var times []time.Duration
			for b.Loop() {
				cmd := exec.Command(path)
				cmd.Env = env
				began := time.Now()
				p := rig.Start(b, cmd)
				select {
				case at := <-ready:
					times = append(times, at.Sub(began))
				case <-time.After(rig.Patience):
					b.Fatal("the function did not start")
				}
				if p.Kill(); strings.Contains(p.Output(), "cannot start") {
					b.Fatal(p.Output())
				}
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms/start")
			b.ReportMetric(float64(built.Size())/1e6, "MB")
		})
	}
}
