package rabbitqueue

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
)

const (
	// ackLinger is how long an ack waits for others. One ack for many is one write in a quorum queue's log.
	ackLinger = 2 * time.Millisecond
	// longestHold keeps a released message well inside the broker's consumer_timeout.
	longestHold = time.Minute
)

// An intake is a channel on which messages arrive. A delivery's tag means nothing on any other,
// so each receipt keeps its intake, and fails if that has closed.
type intake struct {
	connection *connection
	channel    *amqp.Channel
	// telling is held while acks and nacks are written, so that neither an ack for many nor a close overtakes one.
	telling sync.Mutex

	mu      sync.Mutex
	held    map[uint64]struct{} // tags that are neither acked nor nacked
	seen    uint64              // every tag up to this one has arrived
	ahead   map[uint64]struct{} // those that arrived beyond a gap
	acks    *ackGroup           // the next to be told
	retired bool
}

// An ackGroup is acks that go to the broker together.
type ackGroup struct {
	queue string // one of those that they are for
	tags  []uint64
	timer *time.Timer
	done  chan struct{}
	err   error
}

// openIntake blocks while the broker does not answer.
func openIntake(ctx context.Context, l *link) (*intake, error) {
	c, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	ch, err := c.Channel()
	if err != nil {
		return nil, err
	}
	return &intake{connection: c, channel: ch, held: map[uint64]struct{}{}, ahead: map[uint64]struct{}{}}, nil
}

func (in *intake) alive() bool { return !in.channel.IsClosed() && in.connection.alive() }

// gotten is a message, and how many were ready, itself included. For 0 there is no message.
type gotten struct {
	afresh.Delivery
	ready int
}

func (in *intake) get(queue string) (gotten, error) {
	raw, found, err := in.channel.Get(queue, false)
	if !found {
		return gotten{}, explain(err, "queue", queue)
	}
	return gotten{in.admit(queue, &raw), int(raw.MessageCount) + 1}, nil
}

func (in *intake) admit(queue string, raw *amqp.Delivery) afresh.Delivery {
	in.mu.Lock()
	in.held[raw.DeliveryTag] = struct{}{}
	in.ahead[raw.DeliveryTag] = struct{}{}
	for {
		if _, next := in.ahead[in.seen+1]; !next {
			break
		}
		in.seen++
		delete(in.ahead, in.seen)
	}
	in.mu.Unlock()
	return afresh.Delivery{Message: decode(queue, raw), Receipt: receipt{in, queue, raw.DeliveryTag}, Redeliveries: redeliveries(raw)}
}

func (in *intake) holding() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.held)
}

// retire closes the channel once every receipt is used. Nothing more may be admitted.
func (in *intake) retire() {
	in.telling.Lock()
	defer in.telling.Unlock()
	in.mu.Lock()
	in.retired = true
	in.mu.Unlock()
	in.forget()
}

// forget drops tags that the broker has been told about.
func (in *intake) forget(tags ...uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, tag := range tags {
		delete(in.held, tag)
	}
	if in.retired && len(in.held) == 0 {
		go in.close()
	}
}

func (in *intake) close() error {
	in.connection.awaitAcks()
	return in.channel.Close()
}

func (in *intake) ack(ctx context.Context, queue string, tag uint64) error {
	in.mu.Lock()
	group := in.acks
	if group == nil {
		group = &ackGroup{queue: queue, done: make(chan struct{})}
		group.timer = time.AfterFunc(ackLinger, in.tellAcks)
		in.acks = group
	}
	group.tags = append(group.tags, tag)
	last := len(group.tags) == len(in.held)
	in.mu.Unlock()
	if last && group.timer.Stop() {
		in.tellAcks()
	}
	select {
	case <-group.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	return in.told(ctx, group.err)
}

// tellAcks covers with one frame all the tags below the first that is still in hand or has not arrived.
func (in *intake) tellAcks() {
	in.telling.Lock()
	defer in.telling.Unlock()
	in.mu.Lock()
	group := in.acks
	in.acks = nil
	for _, tag := range group.tags {
		delete(in.held, tag)
	}
	barrier := in.seen + 1
	for tag := range in.held {
		barrier = min(barrier, tag)
	}
	in.mu.Unlock()

	slices.Sort(group.tags)
	covered, _ := slices.BinarySearch(group.tags, barrier)
	for i := max(covered-1, 0); i < len(group.tags) && group.err == nil; i++ {
		group.err = in.channel.Ack(group.tags[i], i < covered)
	}
	in.connection.lastAck.Store(&sentAck{group.queue, time.Now()})
	in.forget()
	close(group.done)
}

func (in *intake) nack(tag uint64) error {
	in.telling.Lock()
	defer in.telling.Unlock()
	defer in.forget(tag)
	return in.channel.Nack(tag, false, true)
}

func (in *intake) told(ctx context.Context, err error) error {
	if err == nil {
		err = in.connection.socket.flush(ctx)
	}
	if err != nil {
		return fmt.Errorf("tell RabbitMQ: %w", err)
	}
	return nil
}

type receipt struct {
	intake *intake
	queue  string
	tag    uint64
}

func (r receipt) Ack(ctx context.Context) error { return r.intake.ack(ctx, r.queue, r.tag) }

// Release waits with the message in hand, because RabbitMQ would deliver it again at once.
func (r receipt) Release(ctx context.Context, wait time.Duration) error {
	if wait <= 0 {
		return r.intake.told(ctx, r.intake.nack(r.tag))
	}
	// If the nack fails, the channel has closed and the message is back already.
	time.AfterFunc(min(wait, longestHold), func() { _ = r.intake.nack(r.tag) })
	return nil
}
