//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/afresh-retry/afresh/internal/rig"
)

func paymentWithID(id string) string { return `{"id":"` + id + `"}` }

// enquiry is the purpose of a visit from the poller's sample config.
const enquiry = "transactions"

func TestLambdaPollerReachesEachVerdict(t *testing.T) {
	t.Parallel()
	s := newStack(t, "poller", "1s, 2s, 1s", "")
	s.partner.answers(func(v visit) (int, string) {
		switch {
		case v.key == "late" && v.nth == 3:
			return says("Success")
		case v.key == "declined":
			return says("Declined")
		}
		return says("Pending")
	})
	s.deploy(0)
	start := time.Now().Truncate(time.Millisecond)
	for _, body := range []string{paymentWithID("late"), paymentWithID("declined"), paymentWithID("silent"), paymentWithID("late"), "s3cret-payload"} {
		s.send(body, "")
	}
	s.runToEnd()

	for key, verdict := range map[string]string{"late": "paid", "declined": "unpaid", "silent": "unpaid"} {
		equal(t, key+" "+verdict, len(s.partner.saw(verdict, key)), 1)
	}
	equal(t, "verdicts", s.partner.keys("paid")+s.partner.keys("unpaid"), 3)
	neverEarly(t, start, s.partner.saw(enquiry, "late"), time.Second, 2*time.Second, time.Second)
	neverEarly(t, start, s.partner.saw(enquiry, "silent"), time.Second, 2*time.Second, time.Second)
	equal(t, "the token", s.partner.saw(enquiry, "late")[0].header.Get("Authorization"), "Bearer s3cret-token")

	s.invoke(scheduledEvent) // it reads the dead letters, and must give them back
	rig.Eventually(t, "the dead letter is there", func() bool {
		letters := s.receive(s.refs["DeadQueue"], time.Minute)
		return len(letters) == 1 && *letters[0].Body == "s3cret-payload"
	})

	log := s.function.Output()
	equal(t, "a secret in the log", strings.Contains(log, "s3cret"), false)
	var messages []string
	for line := range strings.Lines(log) {
		var entry struct{ Timestamp, Level, Message string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Timestamp != "" {
			messages = append(messages, entry.Level+" "+entry.Message)
		}
	}
	contains(t, strings.Join(messages, "\n"), "INFO started", "WARN the message is a dead letter")
}

// Some of the batch is finished, and the rest is with the partner, when the function's time is up.
func TestLambdaTimeOutInMidBatchLosesNothing(t *testing.T) {
	t.Parallel()
	for name, frozen := range map[string]bool{"afresh stops in time": false, "Lambda kills the function": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t, "poller", "1ms, 1ms", "")
			var quick, stalled atomic.Int32
			var recovered atomic.Bool
			var freeze sync.Once
			s.partner.answers(func(v visit) (int, string) {
				stalls := !recovered.Load() && strings.HasPrefix(v.key, "slow")
				if stalls {
					stalled.Add(1)
				} else if v.purpose == "paid" {
					quick.Add(1)
				}
				if frozen && stalled.Load() > 0 && quick.Load() > 0 {
					freeze.Do(func() { s.signal(syscall.SIGSTOP) })
				}
				if stalls {
					<-v.ctx.Done()
				}
				return says("Success")
			})
			s.deploy(6 * time.Second)
			t.Cleanup(func() { s.signal(syscall.SIGKILL) })
			var keys []string
			for i := range 5 {
				keys = append(keys, fmt.Sprint("quick-", i), fmt.Sprint("slow-", i))
			}
			for _, key := range keys {
				s.send(paymentWithID(key), "")
			}
			var last rig.Invocation
			for stalled.Load() == 0 || quick.Load() == 0 {
				last = s.nextBatch()
			}
			if frozen && !last.TimedOut {
				t.Fatalf("the invocation did not time out: %+v", last)
			}
			equal(t, "slow payments that were settled", len(s.partner.saw("paid", "slow-0")), 0)

			recovered.Store(true)
			s.deploy(0)
			s.runToEnd()
			for _, key := range keys {
				if len(s.partner.saw("paid", key)) == 0 {
					t.Errorf("%s was never marked paid", key)
				}
			}
			equal(t, "unpaid", s.partner.keys("unpaid"), 0)
			equal(t, "dead letters", s.depth("DeadQueue"), 0)
		})
	}
}

func TestLambdaPollOfThirtyStepsIsRefusedOrFinishes(t *testing.T) {
	t.Parallel()
	s := newStack(t, "poller", "0s x30", "")
	s.partner.always(says("Pending"))
	s.send(paymentWithID("long"), "")

	s.deploy(0, "AFRESH_RECURSIVE_LOOP=")
	contains(t, s.nextBatch().Error, "RecursiveLoop: Allow")
	equal(t, "enquiries before the refusal", s.partner.keys(enquiry), 0)

	equal(t, "the template's RecursiveLoop", s.template.function().RecursiveLoop, "Allow")
	s.deploy(0)
	s.runToEnd()
	equal(t, "enquiries", len(s.partner.saw(enquiry, "long")), 30)
	equal(t, "verdicts", len(s.partner.saw("unpaid", "long")), 1)
	equal(t, "the chain is past loop detection's 16", s.invocations > 16, true)
}

func TestWarmLambdaTakesUpAFIFOGroupThatFailed(t *testing.T) {
	t.Parallel()
	s := newStack(t, "poller", "1ms, 2s", ".fifo")
	s.partner.answers(func(v visit) (int, string) {
		if v.key == "a1" && v.nth == 1 {
			return says("Pending")
		}
		return says("Success")
	})
	s.deploy(0)
	start := time.Now()
	for _, key := range []string{"a1", "a2", "b1"} {
		s.send(paymentWithID(key), key[:1])
	}
	s.runToEnd()

	equal(t, "paid", s.partner.keys("paid"), 3)
	neverEarly(t, start, s.partner.saw(enquiry, "a1"), 0, 2*time.Second)
	neverEarly(t, s.partner.saw("paid", "a1")[0].at, s.partner.saw(enquiry, "a2"), 0)
	equal(t, "there were several invocations", s.invocations > 1, true)
	equal(t, "cold starts", strings.Count(s.function.Output(), `"message":"started"`), 1)
}

func TestLambdaSubscriberRetriesFromItsQueue(t *testing.T) {
	t.Parallel()
	s := newStack(t, "subscriber", "1s x2", "")
	checked(s.sns.Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: new(s.refs["TopicArn"]), Protocol: new("sqs"), Endpoint: new(s.arn("Queue"))}))(t)
	s.partner.answers(func(v visit) (int, string) {
		if v.body == "hopeless" || v.nth == 1 {
			return http.StatusInternalServerError, ""
		}
		return http.StatusOK, ""
	})
	s.deploy(0)
	start, ids := time.Now(), map[string]string{"direct": "id-of-direct"}
	for _, body := range []string{"mended", "hopeless"} {
		ids[body] = *checked(s.sns.Publish(t.Context(), &sns.PublishInput{TopicArn: new(s.refs["TopicArn"]), Message: &body}))(t).MessageId
	}
	// SNS can also invoke the function itself.
	s.invoke(fmt.Sprintf(`{"Records":[{"EventSource":"aws:sns","Sns":{"Type":"Notification","MessageId":%q,"TopicArn":%q,"Subject":null,
		"Message":"direct","Timestamp":%q,"MessageAttributes":{}}}]}`, ids["direct"], s.refs["TopicArn"], start.UTC().Format(time.RFC3339)))
	s.runToEnd()

	neverEarly(t, start, s.partner.saw("deliver", ids["mended"]), 0, time.Second)
	neverEarly(t, start, s.partner.saw("deliver", ids["direct"]), 0, time.Second)
	neverEarly(t, start, s.partner.saw("deliver", ids["hopeless"]), 0, time.Second, time.Second)
	equal(t, "the retry's body", s.partner.saw("deliver", ids["direct"])[1].body, "direct")
	equal(t, "dead letters", s.depth("DeadQueue"), 1)

	s.send("drained", "")
	s.function.Await("a scheduled drain", func() bool {
		s.invoke(scheduledEvent)
		return s.depth("Queue") == 0
	})
	equal(t, "keys delivered", s.partner.keys("deliver"), 4)

	for event, says := range map[string]string{
		`{}`: "unknown event", `"text"`: "unknown event", `{"Records":[{"eventSource":"aws:s3"}]}`: "unknown event", `{"Records":[]}`: "unknown event",
		`{"queue":"sns_retry_0"}`: `no job has the queue "sns_retry_0"`,
	} {
		contains(t, s.function.Invoke([]byte(event)).Error, says)
	}
}

func TestLambdaReportsWhyItCannotStart(t *testing.T) {
	t.Parallel()
	emulator, queue := rig.Fauxqs(t), rig.Name("work")
	s := newSite(t, "", emulator.Env()...)
	s.asBootstrap()
	function := rig.Lambda(t, s.dir, s.env, time.Minute)
	fails := func(says ...string) {
		t.Helper()
		contains(t, function.Invoke([]byte(scheduledEvent)).Error, append(says, "afresh cannot start")...)
	}
	fails("afresh.yaml is missing", "beside bootstrap")
	function.AwaitOutput(`"level":"ERROR","message":"cannot start`)

	works := []string{"schedule: 1s", delivers, "queue: sqs://" + queue}
	for _, c := range []struct{ settings, says []string }{
		{works[:2], []string{"disk does not last", "sqs://NAME"}},
		{slices.Concat(works, []string{"ledger: local"}), []string{"disk does not last", "dynamodb://TABLE"}},
		{works[1:], []string{"afresh.yaml:", "schedule"}},
		{works[2:], []string{"no job has a handler"}},
		{works, []string{queue, "does not exist", "afresh setup"}},
	} {
		s.write("afresh.yaml", oneJob(c.settings...))
		fails(c.says...)
	}

	// With arguments it is the command, also inside a function.
	s.env = append(s.env, "AWS_LAMBDA_RUNTIME_API="+rig.Addr(0))
	s.do("setup")
	equal(t, "the error once the queue exists", function.Invoke([]byte(scheduledEvent)).Error, "")
}
