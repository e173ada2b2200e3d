//go:build unix

package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestHandBackReturnsWhatWaits(t *testing.T) {
	t.Parallel()
	const topic = "arn:aws:sns:us-east-1:123456789012:orders"
	s := rabbitMQ(t, "schedule: 1h", `republish: {topics: ["`+topic+`"]}`)
	channel := rig.RabbitMQ(t, rig.RabbitMQ4).Channel(t)
	published, err := channel.PublishWithDeferredConfirm("sns_retry", "retry_0", true, false, amqp.Publishing{
		Body: []byte("order 42"), Headers: amqp.Table{"SnsTopicArn": topic, "application_id": "billing", "retry_attempt": 1},
	})
	if err != nil || !published.Wait() {
		t.Fatalf("the failure was not published: %v", err)
	}
	w := s.start()
	w.Await("take the failure", func() bool {
		source, err := channel.QueueDeclarePassive("sns_retry_0", true, false, false, false, nil)
		return err == nil && source.Messages == 0
	})
	w.awaitCounts(api.Counts{Waiting: 1})
	w.stop()

	contains(t, s.do("handback", "work"), "Moved 1 message back")
	back, found, err := channel.Get("sns_retry_0", true)
	if err != nil || !found {
		t.Fatalf("the failure is not back: %v", err)
	}
	equal(t, "body", string(back.Body), "order 42")
}
