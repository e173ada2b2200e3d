package rabbitqueue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
)

var (
	errReturned    = errors.New("no queue took the message")
	errUnconfirmed = errors.New("the broker did not confirm the message")
	sizeRefusal    = regexp.MustCompile(`larger than (?:configured )?max size (\d+)`)
)

// smallBody is a size that no broker in use refuses.
const smallBody = 16 << 10

// A publisher sends persistent, mandatory messages, with any number of confirms outstanding.
type publisher struct {
	link    *link
	opening turn
	shared  atomic.Pointer[outlet]
}

func newPublisher(at address) *publisher {
	return &publisher{link: newLink(at, "publish"), opening: newTurn()}
}

// publish returns once every queue that the message is routed to has stored it.
func (p *publisher) publish(ctx context.Context, exchange, key string, m amqp.Publishing) error {
	for again := false; ; again = true {
		o, err := p.outlet(ctx)
		if err != nil {
			return err
		}
		err = o.publishSafely(ctx, exchange, key, m)
		// A connection can turn out to be dead only when it is used.
		if err == nil || again || o.connection.alive() || ctx.Err() != nil {
			return err
		}
	}
}

func (p *publisher) outlet(ctx context.Context) (*outlet, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, err := p.link.connect(ctx)
	if err != nil {
		return nil, err
	}
	if reason := c.blocked.Load(); reason != nil {
		return nil, fmt.Errorf("the broker takes no messages until its alarm is cleared: %s", *reason)
	}
	if o := p.shared.Load(); o.serves(c) {
		return o, nil
	}
	return inTurn(ctx, p.opening, func() (o *outlet, err error) {
		if o = p.shared.Load(); !o.serves(c) {
			o, err = newOutlet(c)
			p.shared.Store(o)
		}
		return o, err
	})
}

// An outlet is a channel in confirm mode.
type outlet struct {
	connection *connection
	channel    *amqp.Channel
	// caughtUp takes a value only while no return is being matched.
	caughtUp chan struct{}
	ended    chan struct{}
	cause    *amqp.Error // why the channel closed; set before ended is

	mu       sync.Mutex
	inFlight map[*flight]struct{}
	largest  atomic.Int64 // a body size that the broker is known to take
}

// A flight is a message that awaits its confirm.
type flight struct {
	exchange, key string
	header, body  []byte
	returned      atomic.Bool
}

func newOutlet(c *connection) (*outlet, error) {
	ch, err := c.Channel()
	if err != nil {
		return nil, err
	}
	o := &outlet{connection: c, channel: ch, caughtUp: make(chan struct{}), ended: make(chan struct{}), inFlight: map[*flight]struct{}{}}
	o.largest.Store(smallBody)
	go o.watch(ch.NotifyReturn(make(chan amqp.Return)), ch.NotifyClose(make(chan *amqp.Error, 1)))
	return o, ch.Confirm(false)
}

func (o *outlet) serves(c *connection) bool {
	return o != nil && o.connection == c && !o.channel.IsClosed()
}

// watch matches returns to flights. A return has no number, so it counts against every flight with the same content.
func (o *outlet) watch(returns <-chan amqp.Return, closes <-chan *amqp.Error) {
	defer close(o.ended)
	for {
		select {
		case <-o.caughtUp:
		case r, open := <-returns:
			if !open {
				o.cause = <-closes
				return
			}
			header := stateHeader(r.Headers)
			o.mu.Lock()
			for f := range o.inFlight {
				if f.exchange == r.Exchange && f.key == r.RoutingKey && bytes.Equal(f.header, header) && bytes.Equal(f.body, r.Body) {
					f.returned.Store(true)
				}
			}
			o.mu.Unlock()
		}
	}
}

// publishSafely gives a body of untried size a channel of its own. The broker does not tell its limit,
// and answers a message over it by closing the channel, on all who share it.
func (o *outlet) publishSafely(ctx context.Context, exchange, key string, m amqp.Publishing) error {
	size := int64(len(m.Body))
	if size <= o.largest.Load() {
		return o.publish(ctx, exchange, key, m)
	}
	_, err := await(ctx, func() (*outlet, error) {
		alone, err := newOutlet(o.connection)
		if err != nil {
			return nil, err
		}
		defer alone.channel.Close()
		return alone, alone.publish(ctx, exchange, key, m)
	})
	if err == nil && size > o.largest.Load() {
		o.largest.Store(size)
	}
	return err
}

func (o *outlet) publish(ctx context.Context, exchange, key string, m amqp.Publishing) error {
	f := &flight{exchange: exchange, key: key, header: stateHeader(m.Headers), body: m.Body}
	o.mu.Lock()
	o.inFlight[f] = struct{}{}
	o.mu.Unlock()
	defer func() {
		o.mu.Lock()
		delete(o.inFlight, f)
		o.mu.Unlock()
	}()

	m.DeliveryMode = amqp.Persistent
	confirm, err := o.channel.PublishWithDeferredConfirm(exchange, key, true, false, m)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	}
	acked, err := confirm.WaitContext(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	case !acked && !o.channel.IsClosed():
		return errors.New("the broker refused the message: its queue is full or has no leader")
	case !acked:
		return o.closure(len(m.Body))
	}
	// An unroutable message is confirmed too, just after its return.
	select {
	case o.caughtUp <- struct{}{}:
	case <-o.ended:
	}
	if f.returned.Load() {
		return errReturned
	}
	return nil
}

// closure says what the closing of the channel means for a message that was in flight.
func (o *outlet) closure(size int) error {
	if <-o.ended; o.cause == nil {
		return errUnconfirmed
	}
	if found := sizeRefusal.FindStringSubmatch(o.cause.Reason); found != nil {
		if limit, err := strconv.Atoi(found[1]); err == nil && size > limit {
			return fmt.Errorf("the body is %w: %d bytes, and the broker's max_message_size is %d", afresh.ErrTooLarge, size, limit)
		}
	}
	return fmt.Errorf("%w: %w", errUnconfirmed, o.cause)
}
