package lambdaretry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/lambdaretry"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// The kinds of queue, as the ends of their names.
const (
	standard = ""
	fifo     = ".fifo"
)

var (
	errDown = errors.New("the partner is down")
	allowed = lambdaretry.Options{RecursiveLoopAllowed: true}
)

// A fixture is a queue on an emulator, and plays Lambda's part as its trigger.
type fixture struct {
	*rig.Emulator
	t       *testing.T
	client  *sqs.Client
	queue   *sqsqueue.Queue
	url     string
	options afresh.Options
	// partial is whether the trigger has ReportBatchItemFailures.
	partial bool

	mu   sync.Mutex
	runs []afresh.Task[string]
}

func newFixture(t *testing.T, kind string) *fixture {
	t.Helper()
	return newFixtureOn(t, rig.Fauxqs(t), kind)
}

func newFixtureOn(t *testing.T, em *rig.Emulator, kind string) *fixture {
	t.Helper()
	f := &fixture{Emulator: em, t: t, options: afresh.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}}
	f.client = sqs.NewFromConfig(f.Config(), func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
	name := rig.Name("jobs") + kind
	must(sqsqueue.Create(t.Context(), f.client, name, sqsqueue.Options{}))(t)
	f.queue = must(sqsqueue.Open(t.Context(), f.client, name, sqsqueue.Options{}))(t)
	f.url, _ = f.queue.URLs()
	if kind == fifo {
		f.options.Ledger = afreshtest.NewLedger()
	}
	return f
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

// job returns a job whose handler fails at the first attempt of a payload that has "flaky" in it.
func (f *fixture) job(waits ...time.Duration) *afresh.Job[string] {
	return must(afresh.NewJob(f.queue, afresh.Retry[string]{
		Schedule: waits, Options: f.options,
		Handle: func(_ context.Context, task afresh.Task[string]) error {
			if f.note(task); task.Attempt == 1 && strings.Contains(task.Payload, "flaky") {
				return errDown
			}
			return nil
		},
	}))(f.t)
}

func (f *fixture) function(o lambdaretry.Options, job *afresh.Job[string]) lambda.Handler {
	return must(lambdaretry.New(o, lambdaretry.Route{Job: job.Engine}))(f.t)
}

func (f *fixture) note(task afresh.Task[string]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.runs = append(f.runs, task)
}

// ran returns the runs so far as key#attempt.
func (f *fixture) ran() (runs []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, task := range f.runs {
		runs = append(runs, fmt.Sprintf("%s#%d", task.Key, task.Attempt))
	}
	return runs
}

func (f *fixture) wantRan(want ...string) {
	f.t.Helper()
	if got := slices.Sorted(slices.Values(f.ran())); !slices.Equal(got, want) {
		f.t.Errorf("ran %q, want %q", got, want)
	}
}

// left counts the messages in the queue.
func (f *fixture) left() int {
	stats := must(f.queue.Stats(f.t.Context()))(f.t)
	return stats.Waiting + stats.Running
}

// nextEvent receives messages, and makes Lambda's event of them.
func (f *fixture) nextEvent() (event events.SQSEvent) {
	f.t.Helper()
	rig.Eventually(f.t, "a message comes", func() bool {
		out := must(f.client.ReceiveMessage(f.t.Context(), &sqs.ReceiveMessageInput{
			QueueUrl: &f.url, MaxNumberOfMessages: 10, WaitTimeSeconds: 1, VisibilityTimeout: 300,
			MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
		}))(f.t)
		for _, m := range out.Messages {
			record := events.SQSMessage{
				MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Md5OfBody: *m.MD5OfBody, Attributes: m.Attributes,
				MessageAttributes: map[string]events.SQSMessageAttribute{},
				EventSource:       "aws:sqs", EventSourceARN: f.queue.ARN(), AWSRegion: rig.Region,
			}
			for name, a := range m.MessageAttributes {
				record.MessageAttributes[name] = events.SQSMessageAttribute{DataType: *a.DataType, StringValue: a.StringValue, BinaryValue: a.BinaryValue}
			}
			event.Records = append(event.Records, record)
		}
		return len(event.Records) > 0
	})
	return event
}

// trigger invokes a function with an event. If that succeeds it deletes the messages, as Lambda does.
func (f *fixture) trigger(ctx context.Context, function lambda.Handler, event events.SQSEvent) error {
	reply, err := function.Invoke(ctx, must(json.Marshal(event))(f.t))
	if err != nil {
		return err
	}
	var response events.SQSEventResponse
	check(f.t, json.Unmarshal(reply, &response))
	for _, r := range event.Records {
		if !f.partial || !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: r.MessageId}) {
			// The function may have deleted it already, which an emulator can take amiss.
			_, _ = f.client.DeleteMessage(f.t.Context(), &sqs.DeleteMessageInput{QueueUrl: &f.url, ReceiptHandle: &r.ReceiptHandle})
		}
	}
	return nil
}

func (f *fixture) triggerNext(function lambda.Handler) error {
	return f.trigger(f.t.Context(), function, f.nextEvent())
}

func (f *fixture) fail(action string) {
	f.Inject(func(c rig.Call) rig.Fault { return rig.Fault{Throttle: c.Action == action} })
}

func invoke(t *testing.T, function lambda.Handler, event string) error {
	_, err := function.Invoke(t.Context(), []byte(event))
	return err
}
