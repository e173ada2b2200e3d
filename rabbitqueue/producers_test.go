package rabbitqueue_test

import (
	"bytes"
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/rabbitqueue"
)

func typedHeaders() amqp.Table {
	return amqp.Table{
		`X-Message-Stamp-App\Stamp`: `[{"n":1}]`, "bytes": []byte{0, 255}, "yes": true, "none": nil,
		"int8": int8(-1), "uint8": uint8(200), "int16": int16(-2), "uint16": uint16(2), "int32": int32(-3), "uint32": uint32(3),
		"int64": int64(1) << 40, "float32": float32(0.5), "float64": 1.25, "price": amqp.Decimal{Scale: 2, Value: -1050},
		"at": time.Unix(1700000000, 0), "list": []any{"a", int32(1)}, "table": amqp.Table{"inner": amqp.Table{"k": "v"}},
	}
}

func TestAnotherProducersMessageIsKeptWhole(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, name := openNew(t, node)
		ch := node.Channel(t)
		check(t, ch.QueueBind(name, name+".*", "amq.topic", false, nil))
		bystander, err := ch.QueueDeclare(rig.Name("bystander"), true, false, false, false, nil)
		check(t, err)
		sent := amqp.Publishing{
			Body: []byte{0, 1, 255}, Headers: typedHeaders(), ContentType: "application/json", ContentEncoding: "identity", Priority: 3,
			CorrelationId: "c", ReplyTo: "r", MessageId: "m-1", Timestamp: time.Unix(1600000000, 0), Type: "t", AppId: "shop",
			UserId: rig.RabbitUser, Expiration: "600000",
		}
		sent.Headers["CC"] = []any{bystander.Name}
		publish(t, ch, "amq.topic", name+".placed", sent)
		w := newWorker(t, q, "1s", 2, afresh.Options{})
		start(t, w.Engine)
		awaitStats(t, q, 0, 1)

		letter := get(t, ch, name+"-dead")
		for header, want := range typedHeaders() {
			if got, ok := letter.Headers[header]; !ok || !reflect.DeepEqual(got, want) {
				t.Errorf("header %s is %#v, want %#v", header, got, want)
			}
		}
		got := amqp.Publishing{
			Body: letter.Body, ContentType: letter.ContentType, ContentEncoding: letter.ContentEncoding, Priority: letter.Priority,
			CorrelationId: letter.CorrelationId, ReplyTo: letter.ReplyTo, MessageId: letter.MessageId, Timestamp: letter.Timestamp,
			Type: letter.Type, AppId: letter.AppId, UserId: letter.UserId, Expiration: letter.Expiration, DeliveryMode: letter.DeliveryMode,
		}
		sent.Headers, sent.UserId, sent.Expiration, sent.DeliveryMode = nil, "", "", amqp.Persistent
		if !reflect.DeepEqual(got, sent) || letter.Headers["x-death"] != nil || depth(t, ch, bystander.Name) != 0 {
			t.Errorf("the dead letter is %+v", letter)
		}
		check(t, letter.Nack(false, true))
		awaitStats(t, q, 0, 1)
		_, err = w.Replay(t.Context(), afresh.Selection{Keys: []string{"m-1"}})
		check(t, err)

		runs := w.awaitRuns(t, 3)
		for attribute, want := range map[string]string{
			rabbitqueue.RoutingKeyAttribute: "String " + name + ".placed", "bytes": "Binary \x00\xff", "int64": "Number 1099511627776",
			"price": "Number -10.50", "yes": "String true", "at": "String 2023-11-14T22:13:20Z", "table": `String {"inner":{"k":"v"}}`,
		} {
			if got := runs[0].Attributes[attribute]; got.Type+" "+got.Value != want {
				t.Errorf("attribute %s is %q, want %q", attribute, got, want)
			}
		}
		for _, run := range runs {
			if !bytes.Equal(run.Payload, sent.Body) || !maps.Equal(run.Attributes, runs[0].Attributes) {
				t.Errorf("a run got %+v", run)
			}
		}
	})
}

func TestMessagesThatCannotCarryStateAreDeadLetteredUnchanged(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, name := openNew(t, node)
		ch := node.Channel(t)
		w := newWorker(t, q, "0", 1, afresh.Options{})
		start(t, w.Engine)
		for header, value := range map[string]any{afresh.StateAttribute: []byte("\x09from a newer afresh"), "huge": strings.Repeat("h", 129_000)} {
			publish(t, ch, "", name, amqp.Publishing{Body: []byte("x"), Headers: amqp.Table{header: value}})
			letter := get(t, ch, name+"-dead")
			delete(letter.Headers, "x-delivery-count")
			if string(letter.Body) != "x" || !reflect.DeepEqual(letter.Headers, amqp.Table{header: value}) {
				t.Errorf("the message with the header %s was changed", header)
			}
			check(t, letter.Ack(false))
		}
		// These headers fit once, but not twice.
		publish(t, ch, "", name, amqp.Publishing{Headers: amqp.Table{"large": strings.Repeat("l", 100_000)}})
		w.awaitFinished(t, 1)
		if runs := w.awaitRuns(t, 2); len(runs[len(runs)-1].Attributes["large"].Value) != 100_000 {
			t.Error("the retry lost its large header")
		}
	})
}

func TestSourcesAreTakenOverAndHandedBack(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		name, exchange := rig.Name("orders"), rig.Name("exchange")
		old, added := name+"-old", name+"-new"
		ch := node.Channel(t)
		check(t, ch.ExchangeDeclare(exchange, amqp.ExchangeDirect, true, false, false, false, nil))
		_, err := ch.QueueDeclare(old, true, false, false, false, amqp.Table{"x-max-priority": 5})
		check(t, err)
		check(t, ch.QueueBind(old, "theirs", exchange, false, nil))
		o := rabbitqueue.Options{Sources: []rabbitqueue.Source{
			{Queue: old, Exchange: exchange, RoutingKey: "old"}, {Queue: added, Exchange: exchange, RoutingKey: "new"},
		}}
		resources, err := rabbitqueue.Create(t.Context(), node.URL(name), o)
		check(t, err)
		for _, r := range resources {
			if r.Created == (r.Name == old || r.Name == exchange) {
				t.Errorf("Create gave %+v", r)
			}
		}

		outbox, err := rabbitqueue.OpenExchange(t.Context(), node.URL(""), exchange, rabbitqueue.Options{})
		check(t, err)
		defer outbox.Close()
		headers := afresh.Attributes{"n": {Type: "Number", Value: "7"}}
		if outbox.Publish(t.Context(), "old", nil, headers) == nil {
			t.Error("Create added a binding between a queue and an exchange that were there")
		}
		for range 20 {
			check(t, outbox.Publish(t.Context(), "theirs", []byte(old), headers))
			check(t, outbox.Publish(t.Context(), "new", []byte(added), headers))
		}
		q := open(t, node.URL(name), o)
		w := newWorker(t, q, "10m", 1, afresh.Options{})
		stop := start(t, w.Engine)
		w.awaitRuns(t, 40)
		if _, err := q.HandBack(t.Context()); !errors.Is(err, afresh.ErrConflict) {
			t.Errorf("beside a worker, HandBack gave %v", err)
		}
		stop()

		var moved int
		rig.Eventually(t, "the broker to forget the worker", func() bool {
			moved, err = q.HandBack(t.Context())
			return !errors.Is(err, afresh.ErrConflict)
		})
		if check(t, err); moved != 40 || depth(t, ch, old) != 20 || depth(t, ch, added) != 20 {
			t.Errorf("moved %d, and the sources have %d and %d", moved, depth(t, ch, old), depth(t, ch, added))
		}
		if d := get(t, ch, old); string(d.Body) != old || d.Headers["n"] != int64(7) || d.Headers[afresh.StateAttribute] != nil {
			t.Errorf("the source got %+v", d)
		}
		check(t, w.Add(t.Context(), "", nil, afresh.WithDelay(time.Hour)))
		if moved, err := q.HandBack(t.Context()); moved != 0 || err == nil {
			t.Errorf("with a task of its own, HandBack gave %d and %v", moved, err)
		}
	})
}

// RabbitMQ 4 puts a message with a high priority at the head of a quorum queue, and only the head expires.
func TestAPriorityHoldsUpNoOtherWait(t *testing.T) {
	t.Parallel()
	node := rig.RabbitMQ(t, rig.RabbitMQ4)
	q, name := openNew(t, node)
	publish(t, node.Channel(t), "", name, amqp.Publishing{Body: []byte("second"), Priority: 9})
	receive := func() afresh.Delivery {
		deliveries, err := q.Receive(t.Context(), 1, true)
		check(t, err)
		check(t, deliveries[0].Ack(t.Context()))
		return deliveries[0]
	}
	for _, m := range []afresh.Message{{Body: []byte("first")}, receive().Message} {
		m.State, m.Due = []byte{1}, time.Now().Add(4*time.Second)
		check(t, q.Send(t.Context(), m))
		time.Sleep(500 * time.Millisecond)
	}
	if d := receive(); string(d.Body) != "first" {
		t.Errorf("the %s message came first", d.Body)
	}
}
