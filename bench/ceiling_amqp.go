package main

import (
	"bufio"
	"context"
	"net"
	"runtime"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
)

const ceilingPrefetch = 2000

// A rabbitCeiling shows what the broker can take. It has the loop's queues and safety, and as little else as can be:
// one goroutine runs every attempt without waiting, and another acknowledges many at once when their confirms are in.
// No real job could work so, because one slow handler would hold up all the rest.
type rabbitCeiling struct{ *rabbitLoop }

func newRabbitCeiling(t *trial, node *rig.RabbitNode) workload.System {
	return rabbitCeiling{dialLoop(t, node, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(t.ctx, network, address)
		return &gatheringConn{Conn: conn, buffer: bufio.NewWriterSize(conn, 1<<20)}, err
	}})}
}

type handled struct {
	amqp.Acknowledger
	tag  uint64
	next *amqp.DeferredConfirmation
}

func (c rabbitCeiling) Start(_ context.Context, _ workload.Spec, t *workload.Tally) (err error) {
	if c.adds, err = c.publisher(t); err != nil {
		return err
	}
	deliveries, err := c.subscribe(ceilingPrefetch)
	if err != nil {
		return err
	}
	line := make(chan handled, ceilingPrefetch)
	c.consumers.Go(func() {
		defer close(line)
		for d := range deliveries {
			next, err := handle(c.adds, &d, t)
			t.Fail(err)
			line <- handled{d.Acknowledger, d.DeliveryTag, next}
		}
	})
	c.consumers.Go(func() {
		for h := range line {
			t.Fail(confirmed(h.next, nil))
			for range len(line) {
				h = <-line
				t.Fail(confirmed(h.next, nil))
			}
			t.Fail(h.Ack(h.tag, true))
		}
	})
	return nil
}

// A gatheringConn lets frames that are written at about the same time share a system call.
type gatheringConn struct {
	net.Conn
	mu     sync.Mutex
	buffer *bufio.Writer
}

func (c *gatheringConn) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buffer.Buffered() == 0 {
		go c.flush()
	}
	return c.buffer.Write(b)
}

func (c *gatheringConn) flush() {
	runtime.Gosched()
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.buffer.Flush() // the next Write reports a fault
}
