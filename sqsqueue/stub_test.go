package sqsqueue_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// A stub is an HTTP client that gives SQS's replies without a network, so that hours can pass under synctest.
type stub struct {
	messages int // how many receives bring a message

	mu       sync.Mutex
	requests []request
}

type request struct {
	action, signature string
	at                time.Time
	body              io.Reader
	QueueName         string
	WaitTimeSeconds   int
	VisibilityTimeout int
	Entries           []rig.Entry
}

func (s *stub) client() *sqs.Client {
	return sqs.New(sqs.Options{
		Region: rig.Region, BaseEndpoint: new("http://127.0.0.1"), HTTPClient: s, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

func (s *stub) open(t *testing.T) *sqsqueue.Queue {
	q := must(sqsqueue.Open(t.Context(), s.client(), "jobs", sqsqueue.Options{Logger: slog.New(slog.DiscardHandler)}))(t)
	s.requests = nil
	return q
}

// made returns the requests so far.
func (s *stub) made() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *stub) Do(r *http.Request) (*http.Response, error) {
	in := request{action: strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."), signature: r.Header.Get("Authorization"), at: time.Now(), body: r.Body}
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.requests = append(s.requests, in)
	found := in.action == "ReceiveMessage" && s.messages > 0
	if found {
		s.messages--
	}
	s.mu.Unlock()

	reply := `{}`
	switch {
	case in.action == "GetQueueUrl":
		reply = fmt.Sprintf(`{"QueueUrl": "http://127.0.0.1/123456789012/%s"}`, in.QueueName)
	case in.action == "GetQueueAttributes":
		reply = `{"Attributes": {"VisibilityTimeout": "600", "MessageRetentionPeriod": "1209600"}}`
	case found:
		reply = `{"Messages": [{"MessageId": "m", "ReceiptHandle": "r", "Body": "x"}]}`
	case in.action == "ReceiveMessage":
		select {
		case <-time.After(time.Duration(in.WaitTimeSeconds) * time.Second):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	default:
		var done []string
		for _, entry := range in.Entries {
			done = append(done, fmt.Sprintf(`{"Id": %q}`, entry.ID))
		}
		reply = `{"Successful": [` + strings.Join(done, ",") + `]}`
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(reply))}, nil
}

// net/http may look for a body's end after the reply has begun, and drops the connection if that fails.
// The SDK has closed the body by then, and before smithy-go 1.31.2 that did fail.
func TestRequestBodiesOutlastTheirCalls(t *testing.T) {
	s := &stub{messages: 2}
	q := s.open(t)
	errs := []error{
		q.Send(t.Context(), afresh.Message{Body: []byte("x")}),
		must(q.Receive(t.Context(), 1, false))(t)[0].Ack(t.Context()),
		must(q.Receive(t.Context(), 1, false))(t)[0].Release(t.Context(), 0),
	}
	for _, r := range s.made() {
		if _, err := io.Copy(io.Discard, r.body); err != nil {
			errs = append(errs, fmt.Errorf("the body of %s: %w", r.action, err))
		}
	}
	if err := errors.Join(errs...); err != nil || len(s.made()) != 5 {
		t.Fatalf("after %d requests: %v", len(s.made()), err)
	}
}
