package lambdaretry_test

import (
	"context"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/lambdaretry"
)

func succeed(context.Context, afresh.Task[string]) error { return nil }

func memoryJob(t *testing.T, name string) *afresh.Engine {
	return must(afresh.NewJob(afreshtest.NewBroker(afresh.Traits{Name: name}), afresh.Retry[string]{Handle: succeed}))(t).Engine
}

var unknownEvents = []string{
	``, `null`, `{}`, `[]`, `"orders"`, `{"queue": 1}`, `{"Records": []}`, `{"Records": [null]}`, `{"Records": {}}`,
	`{"Records": [{"eventSource": "aws:s3"}], "queue": "orders"}`,
	`{"Records": [{"eventSource": "aws:sqs"}, {"EventSource": "aws:sns"}]}`,
	`{"Records": [{"EventSource": "aws:sns"}]}`,
	`{"Records": [{"EventSource": "aws:sns", "Sns": {"Type": "Notification", "MessageId": "1", "TopicArn": "t"}}]}`,
	`{"detail-type": "Object Created", "source": "aws.s3"}`,
	`{"httpMethod": "GET", "body": "secret"}`,
}

func TestUnknownEventsFail(t *testing.T) {
	t.Parallel()
	function := lambdaretry.Handler(memoryJob(t, "orders"))
	for _, event := range unknownEvents {
		err := invoke(t, function, event)
		if wantError(t, err, "unknown event"); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("the error quotes the event: %v", err)
		}
	}
}

func FuzzInvoke(f *testing.F) {
	for _, event := range append(unknownEvents, scheduledEvent, snsEvent("orders", "a", "x"), `{"queue": "orders"}`) {
		f.Add(event)
	}
	f.Fuzz(func(t *testing.T, event string) {
		reply, err := lambdaretry.Handler(memoryJob(t, "orders")).Invoke(t.Context(), []byte(event))
		if (err == nil) != (string(reply) == "{}") {
			t.Errorf("the reply is %q, and the error %v", reply, err)
		}
	})
}

func TestRefusalsAtStart(t *testing.T) {
	embedded := must(afresh.NewJob(afreshtest.NewQueue("orders"), afresh.Retry[string]{Handle: succeed}))(t).Engine
	idle := must(afresh.NewJob(afreshtest.NewBroker(afresh.Traits{Name: "orders"}), afresh.Retry[string]{}))(t).Engine
	for want, routes := range map[string][]lambdaretry.Route{
		"no job to serve":         nil,
		"a job is nil":            {{}},
		"on the embedded store":   {{Job: embedded}},
		"has no handler":          {{Job: idle}},
		`both answer to "orders"`: {{Job: memoryJob(t, "orders")}, {Job: memoryJob(t, "refunds"), Names: []string{"orders"}}},
	} {
		_, err := lambdaretry.New(lambdaretry.Options{}, routes...)
		wantError(t, err, want)
	}
	wantError(t, invoke(t, lambdaretry.Handler(embedded), scheduledEvent), "on the embedded store")
	for _, variable := range []string{lambdaretry.RecursiveLoopVariable, lambdaretry.ResponseTypesVariable} {
		t.Setenv(variable, "true")
		wantError(t, invoke(t, lambdaretry.Handler(memoryJob(t, "orders")), scheduledEvent), variable+` is "true"`)
		t.Setenv(variable, "")
	}
}

func TestNothingOutlivesAnInvocation(t *testing.T) {
	f := newFixture(t, standard)
	job := f.job(time.Hour)
	function := f.function(allowed, job)
	for _, invocation := range []func() error{
		func() error { return f.triggerNext(function) },
		func() error { return invoke(t, function, scheduledEvent) },
	} {
		check(t, job.Add(t.Context(), "", "flaky"))
		check(t, invocation())
		// A goroutine that has said it is done may still be on its way out, but none may be waiting.
		stacks := make([]byte, 1<<20)
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			state, _, _ := strings.Cut(stack, "\n")
			ours := strings.Contains(stack, "afresh/sqsqueue.") || strings.Contains(stack, "afresh/internal/batch.") || strings.Contains(stack, "/afresh.(")
			if ours && !strings.Contains(state, "[run") {
				t.Errorf("left behind: %s", stack)
			}
		}
	}
}

func TestMinimalFunctionLinksNoOtherBackEnd(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "./examples/lambda")
	list.Dir = rig.Root()
	packages := string(must(list.Output())(t))
	if !strings.Contains(packages, "afresh/lambdaretry") {
		t.Fatalf("go list printed %s", packages)
	}
	for _, heavy := range []string{"pebble", "amqp", "dashboard", "prometheus", "dynamodb"} {
		if strings.Contains(packages, heavy) {
			t.Errorf("the function links %s", heavy)
		}
	}
}
