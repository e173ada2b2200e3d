package rabbitqueue_test

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

// BenchmarkChurn adds tasks from 64 goroutines. Each fails twice, waits a second each time, and then succeeds.
// Run it with -benchtime 20000x.
func BenchmarkChurn(b *testing.B) {
	payload := make([]byte, 256)
	_, err := rand.Read(payload)
	check(b, err)
	for _, version := range []rig.RabbitVersion{rig.RabbitMQ3, rig.RabbitMQ4} {
		b.Run(string(version)+"/afresh", func(b *testing.B) {
			node := rig.RabbitMQ(b, version)
			q, _ := openNew(b, node)
			var unfinished sync.WaitGroup
			job, err := afresh.NewJob(q, afresh.Retry[[]byte]{
				Schedule: afresh.MustParseSchedule("1s x2"),
				Handle: func(_ context.Context, t afresh.Task[[]byte]) error {
					if t.Attempt < 3 {
						return errDown
					}
					unfinished.Done()
					return nil
				},
			})
			check(b, err)
			start(b, job.Engine)
			timeChurn(b, node, &unfinished, func() { add(b, job, b.N, payload) })
		})
		b.Run(string(version)+"/loop", func(b *testing.B) { churnByHand(b, rig.RabbitMQ(b, version), payload) })
	}
}

func timeChurn(b *testing.B, node *rig.RabbitNode, unfinished *sync.WaitGroup, add func()) {
	brokerMilliseconds := func() float64 {
		ms, err := strconv.ParseFloat(node.Eval(b, "element(1, statistics(runtime))"), 64)
		check(b, err)
		return ms
	}
	before := brokerMilliseconds()
	unfinished.Add(b.N)
	b.ResetTimer()
	add()
	unfinished.Wait()
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
	b.ReportMetric((brokerMilliseconds()-before)/float64(b.N), "broker-cpu-ms/task")
}

// churnByHand has 64 consumers on the same queues, each of which waits for its confirm before its ack.
func churnByHand(b *testing.B, node *rig.RabbitNode, payload []byte) {
	_, name := openNew(b, node)
	send := func(ch *amqp.Channel, queue string, attempt int32) {
		publish(b, ch, "", queue, amqp.Publishing{Body: payload, DeliveryMode: amqp.Persistent, Headers: amqp.Table{"attempt": attempt}})
	}
	var unfinished sync.WaitGroup
	var producers []*amqp.Channel
	for range 64 {
		producers = append(producers, node.Channel(b))
		ch := node.Channel(b)
		check(b, ch.Qos(16, 0, false))
		deliveries, err := ch.Consume(name, "", false, false, false, false, nil)
		check(b, err)
		go func() {
			for d := range deliveries {
				attempt := d.Headers["attempt"].(int32)
				if attempt < 3 {
					send(ch, name+".wait.1s", attempt+1)
				}
				if d.Ack(false) == nil && attempt == 3 {
					unfinished.Done()
				}
			}
		}()
	}
	timeChurn(b, node, &unfinished, func() {
		for first, ch := range producers {
			go func() {
				for i := first; i < b.N; i += len(producers) {
					send(ch, name, 1)
				}
			}()
		}
	})
}
