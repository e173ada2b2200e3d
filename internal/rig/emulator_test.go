package rig_test

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/afresh-retry/afresh/internal/rig"
)

// newQueue returns a client that never retries, and the URL of a new queue.
func newQueue(t *testing.T, em *rig.Emulator) (*sqs.Client, *string) {
	t.Helper()
	client := sqs.NewFromConfig(em.Config(), func(o *sqs.Options) { o.RetryMaxAttempts = 1 })
	out, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new(rig.Name("queue"))})
	must(t, err)
	return client, out.QueueUrl
}

func bodies(t *testing.T, client *sqs.Client, queue *string) (got []string) {
	t.Helper()
	out, err := client.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: queue, MaxNumberOfMessages: 10})
	must(t, err)
	for _, m := range out.Messages {
		got = append(got, *m.Body)
	}
	slices.Sort(got)
	return got
}

func errorCode(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}

func inject(em *rig.Emulator, f rig.Fault) { em.Inject(func(rig.Call) rig.Fault { return f }) }

func TestAViolationFailsTheTest(t *testing.T) {
	t.Parallel()
	client, queue := newQueue(t, rig.Fauxqs(t))
	var sendErr error
	err := rig.Run(func(inner rig.TB) {
		_, sendErr = sqs.NewFromConfig(rig.Fauxqs(inner).Config()).SendMessage(t.Context(),
			&sqs.SendMessageInput{QueueUrl: queue, MessageBody: new("late"), DelaySeconds: 901})
	})
	if err == nil || !strings.Contains(err.Error(), "DelaySeconds is 901") || errorCode(sendErr) != "InvalidParameterValue" {
		t.Errorf("the test ended with %v, and the call with %v", err, sendErr)
	}
	if got := bodies(t, client, queue); got != nil {
		t.Errorf("the queue holds %q", got)
	}
}

func TestSQSFaults(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(rig.TB) *rig.Emulator{"fauxqs": rig.Fauxqs, "moto": rig.Moto, "local-aws-sqs": rig.LocalSQS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			em := start(t)
			client, queue := newQueue(t, em)
			cases := []struct {
				fault  rig.Fault
				code   string
				failed int
				stored []string
			}{
				{rig.Fault{Delay: 50 * time.Millisecond}, "", 0, []string{"A", "B"}},
				{rig.Fault{Throttle: true}, "RequestThrottled", 0, nil},
				{rig.Fault{Status: 500}, "InternalError", 0, nil},
				{rig.Fault{FailEntries: []string{"a"}}, "", 1, []string{"B"}},
				{rig.Fault{FailEntries: []string{"a", "b"}}, "", 2, nil},
				{rig.Fault{DropReply: true}, "", 0, []string{"A", "B"}},
			}
			for _, c := range cases {
				inject(em, c.fault)
				began := time.Now()
				out, err := client.SendMessageBatch(t.Context(), &sqs.SendMessageBatchInput{QueueUrl: queue, Entries: []types.SendMessageBatchRequestEntry{
					{Id: new("a"), MessageBody: new("A")}, {Id: new("b"), MessageBody: new("B")},
				}})
				if (err != nil) != (c.code != "" || c.fault.DropReply) || errorCode(err) != c.code || time.Since(began) < c.fault.Delay {
					t.Errorf("%+v: error %v after %s", c.fault, err, time.Since(began))
				}
				if err == nil && (len(out.Failed) != c.failed || len(out.Successful) != 2-c.failed) {
					t.Errorf("%+v: %d failed and %d succeeded", c.fault, len(out.Failed), len(out.Successful))
				}
				em.Inject(nil)
				if got := bodies(t, client, queue); !slices.Equal(got, c.stored) {
					t.Errorf("%+v: the queue holds %q, want %q", c.fault, got, c.stored)
				}
			}
			if got := em.Counts(); got["SendMessageBatch"] != len(cases) || got["CreateQueue"] != 1 {
				t.Errorf("counts: %v", got)
			}
		})
	}
}

func TestQueryProtocol(t *testing.T) {
	t.Parallel()
	em := rig.Moto(t)
	client, queue := newQueue(t, em)
	inject(em, rig.Fault{FailEntries: []string{"a"}})
	form := url.Values{
		"Version": {"2012-11-05"}, "Action": {"SendMessageBatch"}, "QueueUrl": {*queue},
		"SendMessageBatchRequestEntry.1.Id": {"a"}, "SendMessageBatchRequestEntry.1.MessageBody": {"A"},
		"SendMessageBatchRequestEntry.2.Id": {"b"}, "SendMessageBatchRequestEntry.2.MessageBody": {"B"},
	}
	request, err := http.NewRequest(http.MethodPost, em.URL, strings.NewReader(form.Encode()))
	must(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/sqs/aws4_request") // names the service
	resp, err := http.DefaultClient.Do(request)
	must(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	must(t, err)
	if got := bodies(t, client, queue); !slices.Equal(got, []string{"B"}) || !strings.Contains(string(reply), "<BatchResultErrorEntry><Id>a</Id>") {
		t.Errorf("the queue holds %q after the reply %s", got, reply)
	}
}

func TestSNSFaults(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(rig.TB) *rig.Emulator{"fauxqs": rig.Fauxqs, "moto": rig.Moto} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			em := start(t)
			client := sns.NewFromConfig(em.Config())
			topic, err := client.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new(rig.Name("topic"))})
			must(t, err)
			batch := &sns.PublishBatchInput{TopicArn: topic.TopicArn, PublishBatchRequestEntries: []snstypes.PublishBatchRequestEntry{
				{Id: new("a"), Message: new("A")}, {Id: new("b"), Message: new("B")},
			}}
			for _, ids := range [][]string{nil, {"a"}, {"a", "b"}} {
				inject(em, rig.Fault{FailEntries: ids})
				out, err := client.PublishBatch(t.Context(), batch)
				must(t, err)
				if len(out.Failed) != len(ids) || len(out.Successful) != 2-len(ids) {
					t.Errorf("failing %q: %d failed and %d succeeded", ids, len(out.Failed), len(out.Successful))
				}
			}
			inject(em, rig.Fault{Throttle: true})
			_, err = client.PublishBatch(t.Context(), batch)
			if _, ok := errors.AsType[*snstypes.ThrottledException](err); !ok {
				t.Errorf("throttled call: %v", err)
			}
		})
	}
}

func TestDynamoDBFaults(t *testing.T) {
	t.Parallel()
	em := rig.Dynalite(t)
	client := dynamodb.NewFromConfig(em.Config(), func(o *dynamodb.Options) { o.RetryMaxAttempts = 1 })
	for code, fault := range map[string]rig.Fault{"ResourceNotFoundException": {}, "ThrottlingException": {Throttle: true}} {
		inject(em, fault)
		if _, err := client.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: new("absent")}); errorCode(err) != code {
			t.Errorf("got %v, want %s", err, code)
		}
	}
}
