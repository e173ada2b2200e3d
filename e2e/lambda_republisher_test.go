//go:build unix

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/rig"
)

// The test plays a subscriber that always fails. The retry queues' names are fixed, so it has a broker of its own.
func TestLambdaRepublisherRunsToTheEndOverStaleConnections(t *testing.T) {
	t.Parallel()
	node := rig.StartRabbitMQ(t, rig.RabbitMQ4)
	s, relay := newStack(t, "republisher", "1s x3", ""), node.Relay(t)
	s.refs["BrokerUrlSecret"], s.refs["Inbox"] = relay.URL("sns_retry"), createQueue(t, s.sqs, rig.Name("inbox"))
	checked(s.sns.Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: new(s.refs["TopicArn"]), Protocol: new("sqs"), Endpoint: new(s.arn("Inbox"))}))(t)

	operator := newSite(t, deployFile(t, "republisher", "afresh.yaml"),
		append(rig.Fauxqs(t).Env(), "BROKER_URL="+node.URL("sns_retry"), "TOPIC_ARN="+s.refs["TopicArn"])...)
	for range 2 { // the first look declared nothing
		operator.diagnoses(7, nil, "problem missing queue sns_retry", "warning missing dead-letter queue sns_retry-dead", "problem missing queue sns_retry_0",
			"problem missing queue sns_retry_1", "problem missing queue sns_retry_2", "problem missing exchange sns_retry")
	}
	operator.do("setup")
	s.beside(t, s.account()).diagnoses(0, onWorker)
	s.messaging.Reset()

	s.deploy(0)
	t.Cleanup(func() { s.signal(syscall.SIGKILL) })
	channel := node.Channel(t)
	fail := func(n int32) {
		t.Helper()
		confirmation := checked(channel.PublishWithDeferredConfirm("sns_retry", []string{"retry_0", "retry_1"}[(n-1)/2], true, false, amqp.Publishing{
			Body: []byte("order 17"), DeliveryMode: amqp.Persistent,
			Headers: amqp.Table{"SnsTopicArn": s.refs["TopicArn"], "application_id": "billing", "retry_attempt": n, "x-delay": int32(0)},
		}))(t)
		equal(t, "the broker took the failure", confirmation.Wait(), true)
	}
	for i, step := range []struct {
		whileFrozen    func()
		event, attempt string
	}{
		{func() {}, `{"queue": "sns_retry_0"}`, "1"},
		{relay.Cut, `{"queue": "sns_retry_0"}`, "2"},
		{relay.Forget, scheduledEvent, "3"},
	} {
		s.signal(syscall.SIGSTOP)
		step.whileFrozen()
		failed := time.Now()
		fail(int32(i + 1))
		s.signal(syscall.SIGCONT)
		s.function.Await("retry "+step.attempt, func() bool {
			s.invoke(step.event)
			for _, m := range s.receive(s.refs["Inbox"], time.Hour) {
				var retry struct {
					Message           string
					MessageAttributes map[string]struct{ Value string }
				}
				if err := json.Unmarshal([]byte(*m.Body), &retry); err != nil {
					t.Fatal(err)
				}
				equal(t, "the retry", retry.Message+" for "+retry.MessageAttributes["application_id"].Value, "order 17 for billing")
				if retry.MessageAttributes["retry_attempt"].Value == step.attempt {
					return true
				}
			}
			return false
		})
		published := slices.DeleteFunc(s.messaging.Calls(), func(c rig.Call) bool { return c.Entries[0].Attributes["retry_attempt"].StringValue != step.attempt })
		if waited := published[0].At.Sub(failed); waited < time.Second {
			t.Errorf("retry %s came after only %v", step.attempt, waited)
		}
	}

	fail(4)
	s.function.Await("the dead letter", func() bool {
		s.invoke(`{"queue": "sns_retry_1"}`)
		return checked(channel.QueueDeclarePassive("sns_retry-dead", false, false, false, false, nil))(t).Messages == 1
	})
	// The template's alarm counts this line.
	s.function.AwaitOutput(strings.Trim(s.template.Resources["DeadLetters"].Properties.FilterPattern, `"`))
	equal(t, "cold starts", strings.Count(s.function.Output(), `"message":"started"`), 1)
	equal(t, "the password in the log", strings.Contains(s.function.Output(), rig.RabbitPassword), false)

	operator.env = append(operator.env, "BROKER_URL="+strings.Replace(node.URL("sns_retry"), rig.RabbitPassword, "s3cret-but-wrong", 1))
	operator.diagnoses(7, nil, "problem permission broker")
}
