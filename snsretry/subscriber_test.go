package snsretry_test

import (
	"context"
	"errors"
	"maps"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/lambdaretry"
	"github.com/afresh-retry/afresh/rabbitqueue"
	"github.com/afresh-retry/afresh/snsretry"
)

// threeApplications are A, which fails twice, B, which fails three times, and C, which never fails.
type threeApplications map[string]*application

func newThreeApplications() threeApplications {
	return threeApplications{"A": {failures: 2}, "B": {failures: 3}, "C": {}}
}

func publishOrder(t *testing.T, p topic) (id string) {
	t.Helper()
	published, err := p.sns.Publish(t.Context(), &sns.PublishInput{
		TopicArn: &p.arn, Message: new(` {"id": "é<17>"}` + "\n"), Subject: new("placed"),
		MessageAttributes: map[string]types.MessageAttributeValue{
			"kind": {DataType: new("String"), StringValue: new("order")}, "total": {DataType: new("Number"), StringValue: new("12")},
			"seal": {DataType: new("Binary"), BinaryValue: []byte{0, 255}},
		},
	})
	check(t, err)
	return *published.MessageId
}

// want checks that the applications ran 3, 4 and 1 times, never early, and always saw the original message.
func (apps threeApplications) want(t *testing.T, id string) {
	t.Helper()
	attributes := afresh.Attributes{
		"kind": {Type: "String", Value: "order"}, "total": {Type: "Number", Value: "12"}, "seal": {Type: "Binary", Value: "\x00\xff"},
	}
	for name, app := range apps {
		runs := app.all()
		if len(runs) != app.failures+1 {
			t.Errorf("%s ran %d times, want %d", name, len(runs), app.failures+1)
		}
		for i, r := range runs {
			if r.Payload != ` {"id": "é<17>"}`+"\n" || r.Key != id || r.SNS.MessageID != id || r.SNS.Subject != "placed" || !maps.Equal(r.Attributes, attributes) {
				t.Errorf("run %d of %s got %+v from %+v", i+1, name, r.Task, r.SNS)
			}
			// B's fourth run is a replay.
			if i > 0 && i < 3 && (r.Attempt != i+1 || r.at.Sub(runs[i-1].at) < time.Second) {
				t.Errorf("run %d of %s was attempt %d, after %v", i+1, name, r.Attempt, r.at.Sub(runs[i-1].at))
			}
		}
	}
}

func TestEachSubscriberRetriesFromItsOwnQueue(t *testing.T) {
	t.Parallel()
	p, apps := newTopic(t, rig.Fauxqs(t).Config()), newThreeApplications()
	jobs := map[string]*afresh.Job[string]{}
	for name, app := range apps {
		job, err := snsretry.NewSubscriber(p.subscribe(t, nil), snsretry.Subscriber[string]{
			Schedule: afresh.MustParseSchedule("1s x2"), Handle: app.handle, Options: options(t),
		})
		check(t, err)
		jobs[name] = job
		background(t, job.Run)
	}
	id := publishOrder(t, p)
	awaitDead(t, jobs["B"].Engine, 1)
	replayAll(t, jobs["B"].Engine, 1)
	for _, app := range apps {
		app.await(t, app.failures+1)
	}
	apps.want(t, id)
}

func TestRepublishedRetriesReachOnlyTheirSubscriber(t *testing.T) {
	t.Parallel()
	node := rig.RabbitMQ(t, rig.RabbitMQ4) // the protocol's names are fixed, and the Symfony test has the other node
	p, apps := newTopic(t, rig.Fauxqs(t).Config()), newThreeApplications()
	o := rabbitqueue.Options{Sources: snsretry.Sources()}
	_, err := rabbitqueue.Create(t.Context(), node.URL("sns_retry"), o)
	check(t, err)
	queue, err := rabbitqueue.Open(t.Context(), node.URL("sns_retry"), o)
	check(t, err)
	t.Cleanup(func() { queue.Close() })
	exchange, err := rabbitqueue.OpenExchange(t.Context(), node.URL(""), snsretry.Exchange, rabbitqueue.Options{})
	check(t, err)
	t.Cleanup(func() { exchange.Close() })
	republisher, err := snsretry.NewRepublisher(queue, snsretry.Republisher{
		Client: p.sns, Topics: []string{p.arn}, Schedule: afresh.MustParseSchedule("1s x2"), Options: options(t),
	})
	check(t, err)
	background(t, republisher.Run)

	var invocations atomic.Int32
	for name, app := range apps {
		job, err := snsretry.NewRepublishingSubscriber(exchange, snsretry.Subscriber[string]{Application: name, Handle: app.handle, Options: options(t)})
		check(t, err)
		function := lambdaretry.Handler(job.Engine)
		p.invoke(t, func(ctx context.Context, event []byte) error {
			defer invocations.Add(1)
			_, err := function.Invoke(ctx, event)
			return err
		})
	}
	id := publishOrder(t, p)
	const reason = "B failed the message 3 times, and the schedule has 2 steps: the database is down"
	if letter := awaitDead(t, republisher.Engine, 1)[0]; letter.Error != reason {
		t.Errorf("the dead letter's reason is %q", letter.Error)
	}
	replayAll(t, republisher.Engine, 1)
	rig.Eventually(t, "each application to see the order and its five retries", func() bool { return invocations.Load() == 3*6 })
	apps.want(t, id)
	if runs := apps["A"].all(); runs[2].at.Sub(runs[1].at) < 15*time.Second {
		t.Errorf("the second retry came after %v, before its x-delay", runs[2].at.Sub(runs[1].at))
	}
}

// outboxFunc lets a function be an Outbox.
type outboxFunc func(routingKey string, body []byte, headers afresh.Attributes) error

func (f outboxFunc) Publish(_ context.Context, routingKey string, body []byte, headers afresh.Attributes) error {
	return f(routingKey, body, headers)
}

func envelope(message, attributes string) []byte {
	return []byte(`{"Type": "Notification", "MessageId": "m-1", "TopicArn": "` + ordersTopic + `", "Message": "` + message +
		`", "MessageAttributes": {` + attributes + `}}`)
}

func TestFailuresFollowTheProtocol(t *testing.T) {
	t.Parallel()
	var got string
	job, err := snsretry.NewRepublishingSubscriber(outboxFunc(func(key string, body []byte, h afresh.Attributes) error {
		got = strings.Join([]string{key, string(body), h["SnsTopicArn"].Value, h["application_id"].Value, h["retry_attempt"].Value, h["x-delay"].Value}, " ")
		return nil
	}), snsretry.Subscriber[string]{
		Application: "billing", Options: options(t), Handle: func(context.Context, afresh.Task[string]) error { panic("a bug") },
	})
	check(t, err)
	for before, want := range map[string][2]string{
		"": {"retry_0", "1 0"}, "1": {"retry_0", "2 15000"}, "2": {"retry_1", "3 15000"}, "3": {"retry_1", "4 15000"},
		"4": {"retry_2", "5 15000"}, "39": {"retry_2", "40 15000"},
	} {
		var attributes string
		if before != "" {
			attributes = `"application_id": {"Type": "String", "Value": "billing"}, "retry_attempt": {"Type": "String", "Value": "` + before + `"}`
		}
		_, err := lambdaretry.Handler(job.Engine).Invoke(t.Context(), snsEvent(envelope("body", attributes)))
		if check(t, err); got != want[0]+" body "+ordersTopic+" billing "+want[1] {
			t.Errorf("after %q failures it published %s", before, got)
		}
	}
	if err := job.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "has no queue") {
		t.Errorf("Run gave %v", err)
	}
}

func TestAFailureThatIsNotStoredFailsTheInvocation(t *testing.T) {
	t.Parallel()
	job, err := snsretry.NewRepublishingSubscriber(
		outboxFunc(func(string, []byte, afresh.Attributes) error { return errors.New("the broker is down") }),
		snsretry.Subscriber[string]{Application: "billing", Handle: (&application{failures: 1}).handle, Options: options(t)})
	check(t, err)
	if _, err := lambdaretry.Handler(job.Engine).Invoke(t.Context(), snsEvent(envelope("body", ""))); err == nil {
		t.Error("the invocation succeeded")
	}
}

func TestHopelessMessagesBecomeTheRepublishersDeadLetters(t *testing.T) {
	t.Parallel()
	queue := afreshtest.NewBroker(afresh.Traits{Name: "sns_retry"})
	outbox, err := snsretry.QueueOutbox(queue)
	check(t, err)
	job, err := snsretry.NewRepublishingSubscriber(outbox, snsretry.Subscriber[int]{
		Application: "billing", Options: options(t),
		Handle: func(context.Context, afresh.Task[int]) error { return afresh.Permanent(errors.New("no such customer")) },
	})
	check(t, err)
	for _, message := range []string{"17", "junk"} {
		_, err := lambdaretry.Handler(job.Engine).Invoke(t.Context(), snsEvent(envelope(message, "")))
		check(t, err)
	}
	republisher := newRepublisher(t, queue, &fakeSNS{}, "1m")
	check(t, republisher.Drain(t.Context()))
	for _, letter := range awaitDead(t, republisher.Engine, 2) {
		if want := map[string]string{"17": "no such customer", "junk": "not a int"}[string(letter.Payload)]; !strings.Contains(letter.Error, want) {
			t.Errorf("%s died of %q, want %q", letter.Payload, letter.Error, want)
		}
	}
}

func TestThePackageLinksNoBackEnd(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if check(t, err); strings.Contains(string(out), "amqp") || strings.Contains(string(out), "pebble") {
		t.Errorf("it depends on:\n%s", out)
	}
}

func TestAHandlersOwnWaitBecomesTheDelay(t *testing.T) {
	t.Parallel()
	for name, steer := range map[string]func(error, time.Duration) error{"RetryAfter": afresh.RetryAfter, "Postpone": afresh.Postpone} {
		synctest.Test(t, func(t *testing.T) {
			var delay string
			job, err := snsretry.NewRepublishingSubscriber(outboxFunc(func(_ string, _ []byte, h afresh.Attributes) error {
				delay = h["x-delay"].Value
				return nil
			}), snsretry.Subscriber[string]{
				Application: "billing", Options: options(t),
				Handle: func(context.Context, afresh.Task[string]) error { return steer(errors.New("closed"), time.Hour) },
			})
			check(t, err)
			_, err = lambdaretry.Handler(job.Engine).Invoke(t.Context(), snsEvent(envelope("body", "")))
			if check(t, err); delay != "3600000" {
				t.Errorf("%s of an hour gave an x-delay of %s", name, delay)
			}
		})
	}
}

func TestAFailureKeepsItsErrorThroughABrokersHiccup(t *testing.T) {
	t.Parallel()
	var details []string
	job, err := snsretry.NewRepublishingSubscriber(outboxFunc(func(_ string, _ []byte, h afresh.Attributes) error {
		if details = append(details, h["afresh_sns"].Value); len(details) == 1 {
			return errors.New("the connection was lost")
		}
		return nil
	}), snsretry.Subscriber[string]{Application: "billing", Handle: (&application{failures: 1}).handle, Options: options(t)})
	check(t, err)
	_, err = lambdaretry.Handler(job.Engine).Invoke(t.Context(), snsEvent(envelope("body", "")))
	if check(t, err); len(details) != 2 || !strings.Contains(details[1], "the database is down") {
		t.Errorf("it published %q", details)
	}
}

func TestAThrottledSubscriberPassesMessagesOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var failures []string
		var runs int
		job, err := snsretry.NewRepublishingSubscriber(outboxFunc(func(_ string, _ []byte, h afresh.Attributes) error {
			failures = append(failures, h["retry_attempt"].Value+" "+h["x-delay"].Value)
			return nil
		}), snsretry.Subscriber[string]{
			Application: "billing", Options: options(t),
			Handle: func(context.Context, afresh.Task[string]) error {
				runs++
				return afresh.Throttle(errors.New("too many requests"), time.Minute)
			},
		})
		check(t, err)
		for range 2 {
			_, err = lambdaretry.Handler(job.Engine).Invoke(t.Context(), snsEvent(envelope("body", "")))
			check(t, err)
			time.Sleep(10 * time.Second)
		}
		if got := strings.Join(failures, ", "); runs != 1 || got != "1 60000, 1 50000" {
			t.Errorf("after %d runs, the failures and their delays are %s", runs, got)
		}
	})
}
