package lambdaretry_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/lambdaretry"
)

const topicPrefix = "arn:aws:sns:us-east-1:123456789012:"

func snsEvent(topic, id, message string) string {
	text, _ := json.Marshal(message)
	return fmt.Sprintf(`{"Records": [{"EventSource": "aws:sns", "EventVersion": "1.0", "EventSubscriptionArn": "%[1]s:1", "Sns": {
		"Type": "Notification", "MessageId": %[2]q, "TopicArn": %[1]q, "Subject": null, "Message": %[3]s,
		"Timestamp": "2026-01-02T03:04:05.678Z", "SignatureVersion": "1", "Signature": "c2ln", "SigningCertUrl": "", "UnsubscribeUrl": "",
		"MessageAttributes": {"tenant": {"Type": "String", "Value": "acme"}, "raw": {"Type": "Binary", "Value": "AP8="}}}}]}`,
		topicPrefix+topic, id, text)
}

func TestSNSFailureIsRetriedFromTheQueue(t *testing.T) {
	t.Parallel()
	f := newFixture(t, standard)
	function := f.function(allowed, f.job(time.Second))
	const payload = "<flaky> \x00 \"é\" \uffff"
	check(t, invoke(t, function, snsEvent("orders", "a", payload)))
	check(t, invoke(t, function, snsEvent("orders", "b", "fine")))
	if f.wantRan("a#1", "b#1"); f.left() != 1 {
		t.Fatalf("%d messages are in the queue, want the one that failed", f.left())
	}
	check(t, f.triggerNext(function))
	f.wantRan("a#1", "a#2", "b#1")
	attributes := afresh.Attributes{"tenant": {Type: "String", Value: "acme"}, "raw": {Type: "Binary", Value: "\x00\xff"}}
	for _, task := range []afresh.Task[string]{f.runs[0], f.runs[2]} {
		if task.Payload != payload || !maps.Equal(task.Attributes, attributes) || task.SNS.TopicARN != topicPrefix+"orders" || task.SNS.Published.Year() != 2026 {
			t.Errorf("attempt %d got %+v", task.Attempt, task)
		}
	}
}

func TestSNSOnAFIFOQueueIsStoredFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fifo)
	function := lambdaretry.Handler(f.job().Engine)
	check(t, invoke(t, function, snsEvent("orders", "a", "fine")))
	f.wantRan()
	check(t, f.triggerNext(function))
	f.wantRan("a#1")
}

func TestSNSFailsIfItCannotBeStored(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{standard, fifo} {
		f := newFixture(t, kind)
		f.fail("SendMessageBatch")
		wantError(t, invoke(t, lambdaretry.Handler(f.job(time.Second).Engine), snsEvent("orders", "a", "flaky")), "RequestThrottled")
	}
	f := newFixture(t, standard)
	tooLarge := "flaky" + string(make([]byte, 200<<10)) // six bytes each in an envelope
	wantError(t, invoke(t, lambdaretry.Handler(f.job(time.Second).Engine), snsEvent("orders", "a", tooLarge)), "could not be stored")
}

func TestSNSTopicChoosesItsJob(t *testing.T) {
	t.Parallel()
	byName, byARN := newFixture(t, standard), newFixture(t, standard)
	function := must(lambdaretry.New(lambdaretry.Options{},
		lambdaretry.Route{Job: byName.job().Engine, Names: []string{"orders"}},
		lambdaretry.Route{Job: byARN.job().Engine, Names: []string{topicPrefix + "refunds"}}))(t)
	check(t, invoke(t, function, snsEvent("orders", "a", "fine")))
	check(t, invoke(t, function, snsEvent("refunds", "b", "fine")))
	wantError(t, invoke(t, function, snsEvent("other", "c", "fine")), "no job takes the topic")
	byName.wantRan("a#1")
	byARN.wantRan("b#1")
}
