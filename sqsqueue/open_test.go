package sqsqueue_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
)

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

func TestCreateThenOpen(t *testing.T) {
	t.Parallel()
	for name, emulator := range map[string]func(rig.TB) *rig.Emulator{"fauxqs": rig.Fauxqs, "moto": rig.Moto, "local-aws-sqs": rig.LocalSQS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client, name, ctx := newClient(emulator(t)), rig.Name("jobs"), t.Context()
			_, err := sqsqueue.Open(ctx, client, name, sqsqueue.Options{})
			wantError(t, err, "the queue "+name+" does not exist in us-east-1: create it with `afresh setup`")

			must(client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: settings{"MessageRetentionPeriod": "61"}}))(t)
			_, err = sqsqueue.Open(ctx, client, name, sqsqueue.Options{})
			wantError(t, err, "the queue "+name+"-dead does not exist")

			for _, want := range [][]string{{name + "-dead"}, nil} {
				if created := must(sqsqueue.Create(ctx, client, name, sqsqueue.Options{}))(t); !slices.Equal(created, want) {
					t.Errorf("created %q, want %q", created, want)
				}
			}
			if created := must(sqsqueue.Create(ctx, client, name+fifo, sqsqueue.Options{}))(t); !slices.Equal(created, []string{name + fifo, name + "-dead.fifo"}) {
				t.Errorf("created %q", created)
			}

			byName := must(sqsqueue.Open(ctx, client, " "+name+"\n", sqsqueue.Options{}))(t)
			traits := byName.Traits()
			if traits.Name != name || traits.Retention != 61*time.Second || traits.MaxDelay != 30*time.Second || traits.DeadRetention != 14*24*time.Hour {
				t.Errorf("the traits are %+v", traits)
			}
			url, deadURL := byName.URLs()
			for _, form := range []string{url, byName.ARN()} {
				q := must(sqsqueue.Open(ctx, client, form, sqsqueue.Options{}))(t)
				if _, dead := q.URLs(); q.Traits() != traits || dead != deadURL {
					t.Errorf("by %s the traits are %+v, and the dead letters are in %s", form, q.Traits(), dead)
				}
			}
		})
	}
}

func TestOpenRefusesUnsafeQueues(t *testing.T) {
	t.Parallel()
	redriveTo := func(other *fixture) settings {
		return settings{"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":5}`, other.ARN())}
	}
	em := rig.Fauxqs(t)
	plain, ordered := newFixture(t, em, standard, nil), newFixture(t, em, fifo, nil)
	open := func(f *fixture, dead string) error {
		_, err := sqsqueue.Open(t.Context(), f.client, f.name, sqsqueue.Options{Dead: dead})
		return err
	}
	wantError(t, open(plain, ordered.name), "both be FIFO or both standard: use one such as "+plain.name+"-dead")
	wantError(t, open(ordered, plain.url), "both be FIFO or both standard")
	wantError(t, open(plain, plain.ARN()), "its own dead-letter queue")

	ordered.set(ordered.url, redriveTo(newFixture(t, em, fifo, nil)))
	wantError(t, open(ordered, ""), "remove its RedrivePolicy")

	other := newFixture(t, em, standard, settings{"MaximumMessageSize": "2048"})
	wantError(t, open(plain, other.name), "raise its MaximumMessageSize to 1048576")
	plain.set(plain.url, redriveTo(other))
	check(t, open(plain, ""))
	wantError(t, open(other, plain.name), "has a redrive policy")

	em.Inject(func(rig.Call) rig.Fault { return rig.Fault{Status: http.StatusForbidden, Code: "AccessDenied"} })
	wantError(t, open(plain, ""), "AccessDenied")
	_, err := sqsqueue.Create(t.Context(), plain.client, rig.Name("denied"), sqsqueue.Options{})
	wantError(t, err, "GetQueueUrl")
}

func TestBadAddresses(t *testing.T) {
	t.Parallel()
	s := &stub{}
	for queue, want := range map[string]string{
		"":                                    "invalid queue name",
		"my queue":                            "use 1 to 80 letters",
		strings.Repeat("q", 78):               "the dead-letter queue of qqq",
		"arn:aws:sns:us-east-1:123:topic":     "write arn:aws:sqs:",
		"sqs://jobs":                          "write https://sqs.",
		"https://me:hunter2@localhost/1/jobs": "write https://sqs.",
	} {
		_, err := sqsqueue.Open(t.Context(), s.client(), queue, sqsqueue.Options{})
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the error has a password: %v", err)
		}
	}
	if len(s.made()) > 0 {
		t.Errorf("requests were made: %v", s.made())
	}
}

func TestRegionOfTheAddressWins(t *testing.T) {
	t.Parallel()
	for queue, region := range map[string]string{
		"jobs": "us-east-1",
		"arn:aws:sqs:eu-west-2:123456789012:jobs":                                "eu-west-2",
		"https://sqs.ap-southeast-1.amazonaws.com/123456789012/jobs":             "ap-southeast-1",
		"https://vpce-1a.sqs.us-gov-west-1.vpce.amazonaws.com/123456789012/jobs": "us-gov-west-1",
		"https://sqs.cn-north-1.amazonaws.com.cn/123456789012/jobs":              "cn-north-1",
	} {
		s := &stub{}
		must(sqsqueue.Open(t.Context(), s.client(), queue, sqsqueue.Options{}))(t)
		for _, r := range s.made() {
			if !strings.Contains(r.signature, "/"+region+"/sqs/") {
				t.Errorf("%s: %s is not signed for %s: %s", queue, r.action, region, r.signature)
			}
		}
	}
}

// refusing stands for a protocol that a user has set.
type refusing struct{ smithyhttp.ClientProtocol }

func (refusing) SerializeRequest(context.Context, *smithy.OperationSchema, smithy.Serializable, *smithyhttp.Request) error {
	return errDown
}

func TestTheClientsProtocolIsKept(t *testing.T) {
	t.Parallel()
	client := sqs.New(new(stub).client().Options(), func(o *sqs.Options) { o.Protocol = refusing{o.Protocol} })
	for _, queue := range []string{"jobs", "arn:aws:sqs:eu-west-2:123456789012:jobs"} {
		if _, err := sqsqueue.Open(t.Context(), client, queue, sqsqueue.Options{}); !errors.Is(err, errDown) {
			t.Errorf("%s: the error is %v", queue, err)
		}
	}
}

// silence is an HTTP client that never answers one action.
type silence struct {
	stub
	action string
}

func (s *silence) Do(r *http.Request) (*http.Response, error) {
	switch action := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS."); {
	case action == s.action:
		<-r.Context().Done()
		return nil, r.Context().Err()
	case s.action == "CreateQueue":
		return nil, &types.QueueDoesNotExist{}
	}
	return s.stub.Do(r)
}

func TestASilentConnectionDoesNotHangTheStart(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"GetQueueUrl", "GetQueueAttributes", "CreateQueue"} {
		synctest.Test(t, func(t *testing.T) {
			s := &silence{action: action}
			client := sqs.New(s.client().Options(), func(o *sqs.Options) { o.HTTPClient = s })
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			if _, err := sqsqueue.Create(ctx, client, "jobs", sqsqueue.Options{}); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
				t.Errorf("with no answer to %s, Create gave %v, and its caller's context %v", action, err, ctx.Err())
			}
		})
	}
}
