package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
)

const (
	loopConsumers, loopPrefetch = 64, 16
	loopDelayQueue              = jobName + ".wait"
)

// A rabbitLoop is what a careful team writes by hand: each consumer publishes a failed message to
// a delay queue, waits for the broker's confirm, and only then acknowledges.
type rabbitLoop struct {
	// Consumers have a connection of their own, so flow control on publishers does not hold up acknowledgements.
	publishing, consuming *amqp.Connection
	// adds is shared by the producers, whose confirms then come in batches.
	adds      *amqp.Channel
	consumers sync.WaitGroup
}

func newRabbitLoop(t *trial, node *rig.RabbitNode) workload.System {
	return dialLoop(t, node, amqp.Config{})
}

func dialLoop(t *trial, node *rig.RabbitNode, config amqp.Config) *rabbitLoop {
	admin := node.Channel(t)
	_, err := admin.QueueDeclare(jobName, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	t.check(err)
	_, err = admin.QueueDeclare(loopDelayQueue, true, false, false, false, amqp.Table{
		"x-queue-type": "quorum", "x-message-ttl": rabbitWait.Milliseconds(), "x-overflow": "reject-publish",
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": jobName, "x-dead-letter-strategy": "at-least-once",
	})
	t.check(err)
	l := new(rabbitLoop)
	l.publishing, err = amqp.DialConfig(node.URL(""), config)
	t.check(err)
	l.consuming, err = amqp.DialConfig(node.URL(""), config)
	t.check(err)
	return l
}

func (l *rabbitLoop) Start(_ context.Context, _ workload.Spec, t *workload.Tally) (err error) {
	if l.adds, err = l.publisher(t); err != nil {
		return err
	}
	retries, err := l.publisher(t)
	for i := 0; i < loopConsumers && err == nil; i++ {
		err = l.consume(retries, t)
	}
	return err
}

func (l *rabbitLoop) publisher(t *workload.Tally) (*amqp.Channel, error) {
	channel, err := l.publishing.Channel()
	if err != nil {
		return nil, err
	}
	returns := channel.NotifyReturn(make(chan amqp.Return, 1))
	go func() {
		for r := range returns {
			t.Fail(fmt.Errorf("the broker returned a message: %s", r.ReplyText))
		}
	}()
	return channel, channel.Confirm(false)
}

func (l *rabbitLoop) subscribe(prefetch int) (<-chan amqp.Delivery, error) {
	channel, err := l.consuming.Channel()
	if err != nil {
		return nil, err
	}
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	return channel.Consume(jobName, "", false, false, false, false, nil)
}

func (l *rabbitLoop) consume(retries *amqp.Channel, t *workload.Tally) error {
	deliveries, err := l.subscribe(loopPrefetch)
	if err != nil {
		return err
	}
	l.consumers.Go(func() {
		for d := range deliveries {
			err := confirmed(handle(retries, &d, t))
			if err == nil {
				err = d.Ack(false)
			}
			t.Fail(err)
		}
	})
	return nil
}

// handle runs an attempt and, if that fails, publishes the next. The confirm is nil after a success.
func handle(retries *amqp.Channel, d *amqp.Delivery, t *workload.Tally) (*amqp.DeferredConfirmation, error) {
	attempt, _ := d.Headers["attempt"].(int32)
	if t.Attempt(d.Body, int(attempt)) == nil {
		return nil, nil
	}
	return publish(retries, loopDelayQueue, d.Body, attempt+1)
}

func publish(channel *amqp.Channel, queue string, payload []byte, attempt int32) (*amqp.DeferredConfirmation, error) {
	return channel.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{
		Body: payload, DeliveryMode: amqp.Persistent, Headers: amqp.Table{"attempt": attempt},
	})
}

func confirmed(confirm *amqp.DeferredConfirmation, err error) error {
	if confirm != nil && !confirm.Wait() {
		return errors.New("the broker refused a message")
	}
	return err
}

func (l *rabbitLoop) Add(_ context.Context, _ string, payload []byte) error {
	return confirmed(publish(l.adds, jobName, payload, 1))
}

func (l *rabbitLoop) Unfinished(context.Context) (n int, err error) {
	for _, name := range []string{loopDelayQueue, jobName} {
		queue, err := l.adds.QueueDeclarePassive(name, true, false, false, false, nil)
		if err != nil {
			return 0, err
		}
		n += queue.Messages
	}
	return n, nil
}

func (l *rabbitLoop) Stop() error {
	defer l.consumers.Wait()
	return errors.Join(l.consuming.Close(), l.publishing.Close())
}
