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
	admin := node.Channel(t)
	_, err := admin.QueueDeclare(jobName, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	t.check(err)
	_, err = admin.QueueDeclare(loopDelayQueue, true, false, false, false, amqp.Table{
		"x-queue-type": "quorum", "x-message-ttl": rabbitWait.Milliseconds(), "x-overflow": "reject-publish",
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": jobName, "x-dead-letter-strategy": "at-least-once",
	})
	t.check(err)
	l := new(rabbitLoop)
	l.publishing, err = amqp.Dial(node.URL(""))
	t.check(err)
	l.consuming, err = amqp.Dial(node.URL(""))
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

func (l *rabbitLoop) consume(retries *amqp.Channel, t *workload.Tally) error {
	channel, err := l.consuming.Channel()
	if err != nil {
		return err
	}
	if err := channel.Qos(loopPrefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(jobName, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	l.consumers.Go(func() {
		for d := range deliveries {
			var err error
			if attempt, _ := d.Headers["attempt"].(int32); t.Attempt(d.Body, int(attempt)) != nil {
				err = publishConfirmed(retries, loopDelayQueue, d.Body, attempt+1)
			}
			if err == nil {
				err = d.Ack(false)
			}
			t.Fail(err)
		}
	})
	return nil
}

func publishConfirmed(channel *amqp.Channel, queue string, payload []byte, attempt int32) error {
	confirm, err := channel.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{
		Body: payload, DeliveryMode: amqp.Persistent, Headers: amqp.Table{"attempt": attempt},
	})
	if err == nil && !confirm.Wait() {
		return errors.New("the broker refused a message")
	}
	return err
}

func (l *rabbitLoop) Add(_ context.Context, _ string, payload []byte) error {
	return publishConfirmed(l.adds, jobName, payload, 1)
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
