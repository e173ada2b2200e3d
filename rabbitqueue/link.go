package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A link is a connection that is made when it is needed, and again after it is lost.
type link struct {
	address
	purpose string
	dialing turn

	mu      sync.Mutex
	current *connection
	closed  bool
}

// A connection is one life of a link.
type connection struct {
	*amqp.Connection
	socket *socket
	// blocked is the broker's reason while it takes no messages.
	blocked atomic.Pointer[string]
	lastAck atomic.Pointer[sentAck]
}

type sentAck struct {
	queue string
	at    time.Time
}

// awaitAcks gives recent acks time to take effect. Nothing confirms an ack, and a quorum queue forgets those that it
// has not yet logged when their channel closes. The questions make the pause longer when the broker is busy.
func (c *connection) awaitAcks() {
	const recent, questions, pause = 5 * time.Second, 8, 25 * time.Millisecond
	last := c.lastAck.Load()
	if last == nil || time.Since(last.at) > recent {
		return
	}
	a := &admin{connection: c}
	defer a.close()
	for range questions {
		if _, err := a.findQueue(last.queue); err != nil {
			return
		}
		time.Sleep(pause)
	}
	c.lastAck.CompareAndSwap(last, nil)
}

func newLink(at address, purpose string) *link {
	return &link{address: at, purpose: purpose, dialing: newTurn()}
}

func (l *link) connect(ctx context.Context) (*connection, error) {
	if c, err := l.present(); c != nil || err != nil {
		return c, err
	}
	return inTurn(ctx, l.dialing, func() (*connection, error) {
		if c, err := l.present(); c != nil || err != nil {
			return c, err
		}
		c, err := l.dial()
		if err != nil {
			return nil, fmt.Errorf("connect to %s: %w", l.host, err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.closed {
			c.socket.Close()
			return nil, fs.ErrClosed
		}
		l.current = c
		return c, nil
	})
}

// present returns the connection, or nil if there is none that works.
func (l *link) present() (*connection, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, fs.ErrClosed
	}
	if l.current != nil && !l.current.alive() {
		l.current.socket.Close()
		l.current = nil
	}
	return l.current, nil
}

func (c *connection) alive() bool { return !c.IsClosed() && !c.socket.stale() }

func (l *link) dial() (*connection, error) {
	c := &connection{}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(strings.Join(strings.Fields("afresh "+l.purpose+" "+l.queue), " "))
	var err error
	c.Connection, err = amqp.DialConfig(l.secretURL, amqp.Config{
		Properties: properties, TLSClientConfig: l.tls.Clone(),
		Dial: func(network, host string) (net.Conn, error) {
			conn, err := amqp.DefaultDial(l.timeout)(network, host)
			if err != nil {
				return nil, err
			}
			c.socket = newSocket(conn)
			return c.socket, nil
		},
	})
	if err != nil {
		return nil, err
	}
	c.socket.expectEvery(c.Config.Heartbeat)
	go l.watch(c, c.NotifyBlocked(make(chan amqp.Blocking, 1)), c.NotifyClose(make(chan *amqp.Error, 1)))
	return c, nil
}

func (l *link) watch(c *connection, blocks <-chan amqp.Blocking, closes <-chan *amqp.Error) {
	for block := range blocks {
		if block.Active {
			c.blocked.Store(&block.Reason)
			l.logger.Warn("RabbitMQ takes no messages", "reason", block.Reason)
		} else {
			c.blocked.Store(nil)
			l.logger.Info("RabbitMQ takes messages again")
		}
	}
	if cause := <-closes; cause != nil {
		l.logger.Warn("lost a connection to RabbitMQ", "purpose", l.purpose, "error", cause)
	}
}

func (l *link) close() {
	l.mu.Lock()
	c := l.current
	l.current, l.closed = nil, true
	l.mu.Unlock()
	if c == nil {
		return
	}
	// A blocked or cut connection would never answer.
	if c.blocked.Load() == nil {
		defer time.AfterFunc(5*time.Second, func() { c.socket.Close() }).Stop()
		c.awaitAcks()
		c.Close()
	}
	c.socket.Close()
}

// explain names the fix if the broker says that something does not exist.
func explain(err error, kind, name string) error {
	// A queue whose node is down is also "not found", in other words.
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Code == amqp.NotFound && strings.Contains(e.Reason, "no "+kind) {
		return missing(kind, name)
	}
	return err
}

// await waits for f no longer than ctx lasts. The AMQP client's calls take no context: an abandoned one
// ends with its answer, or when missed heartbeats end the connection.
func await[T any](ctx context.Context, f func() (T, error)) (none T, err error) {
	type result struct {
		value T
		err   error
	}
	results := make(chan result, 1)
	go func() {
		value, err := f()
		results <- result{value, err}
	}()
	select {
	case r := <-results:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// A turn is a lock for which one can stop waiting.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

// inTurn is await for calls that must not overlap, even when one is abandoned.
func inTurn[T any](ctx context.Context, t turn, f func() (T, error)) (none T, err error) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	return await(ctx, func() (T, error) {
		defer func() { <-t }()
		return f()
	})
}
