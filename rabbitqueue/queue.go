// Package rabbitqueue keeps a job's tasks in RabbitMQ, 3.10 or later, with no plugin.
//
// A task waits in a fixed ladder of delay queues, from which the broker moves it back to the work queue.
// Messages from any producer are tasks, and their headers are the handler's attributes.
// Lost connections are replaced when they are next needed.
package rabbitqueue

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/afresh-retry/afresh"
)

// ErrMissing means that a queue or exchange does not exist.
var ErrMissing = errors.New("does not exist")

// Options are a queue's settings. The zero value is ready to use.
type Options struct {
	// Dead names the dead-letter queue. The default is the work queue's name and "-dead".
	Dead string
	// Sources are more queues whose messages are the job's tasks. Their retries go through the work queue.
	Sources []Source
	// TLS is for an amqps URL. The default trusts the system's roots, or the URL's cacertfile.
	TLS *tls.Config
	// Prefetch is how many messages a worker may hold from each queue, running ones included.
	// By default that follows what the job asks for.
	Prefetch int
	// Logger is told of lost and blocked connections. The default is [slog.Default].
	Logger *slog.Logger
}

// A Source is a queue that feeds a job. If it has an Exchange, [Create] binds it to that topic exchange by RoutingKey.
type Source = struct{ Queue, Exchange, RoutingKey string }

// A Queue is a job's work queue, with its delay and dead-letter queues. Hand it to [afresh.NewJob] or [afresh.NewPoll].
type Queue struct {
	layout
	vhost string
	// A broker that is short of memory or disk stops reading from connections that publish, so all else has its own.
	link      *link
	publisher *publisher
	receiver  *receiver
	// frameSize limits a message's headers and properties together.
	frameSize int
}

var (
	_ afresh.Broker     = (*Queue)(nil)
	_ afresh.Prefetcher = (*Queue)(nil)
)

// Open connects to the queue that url names, such as amqp://user:password@host:5672/vhost?queue=orders.
// The work queue and the sources must exist: see [Create]. Open declares the delay and dead-letter queues if they do not.
func Open(ctx context.Context, url string, o Options) (*Queue, error) {
	q, err := newQueue(url, o)
	if err != nil {
		return nil, fmt.Errorf("rabbitqueue: %w", err)
	}
	q.frameSize, err = administer(ctx, q.link, func(a *admin) (int, error) {
		if _, err := a.findQueues(q.inputs()); err != nil {
			return 0, err
		}
		_, err := a.ensureAll(q.own())
		return a.connection.Config.FrameSize, err
	})
	if err != nil {
		return nil, errors.Join(q.failed("open", err), q.Close())
	}
	return q, nil
}

func newQueue(url string, o Options) (*Queue, error) {
	at, err := parseAddress(url, o)
	if err != nil {
		return nil, err
	}
	if o.Prefetch < 0 || o.Prefetch > math.MaxUint16 {
		return nil, fmt.Errorf("prefetch is %d: use 1 to %d, or 0 to follow the job", o.Prefetch, math.MaxUint16)
	}
	q := &Queue{
		layout: layout{work: at.queue, dead: cmp.Or(o.Dead, at.queue+"-dead"), sources: o.Sources},
		vhost:  at.vhost, link: newLink(at, "consume"), publisher: newPublisher(at),
	}
	q.receiver = newReceiver(q.link, q.inputs(), o.Prefetch)
	return q, q.check()
}

// Close ends the connections. Messages whose receipts were not used go back to their queues.
func (q *Queue) Close() error {
	q.publisher.link.close()
	q.link.close()
	return nil
}

// Traits implements [afresh.Queue].
func (q *Queue) Traits() afresh.Traits {
	name := q.work
	if q.vhost != "/" {
		name = q.vhost + "/" + name
	}
	return afresh.Traits{Name: name, MaxDelay: ladder[len(ladder)-1]}
}

// Send implements [afresh.Broker].
func (q *Queue) Send(ctx context.Context, m afresh.Message) error {
	target := q.dead
	if !m.Dead {
		target = q.parking(time.Until(m.Due))
	}
	p, err := encode(m, q.frameSize)
	if target != q.work && target != q.dead {
		p.Priority = 0 // it would go to the head of the delay queue, and keep earlier messages from expiring
	}
	if err == nil {
		err = q.publisher.publish(ctx, "", target, p)
	}
	if errors.Is(err, errReturned) {
		err = q.restore(ctx, target)
	}
	return q.failed("send to", err)
}

// restore declares the job's own queues again after one was deleted. It always gives an error, as the message is not sent.
func (q *Queue) restore(ctx context.Context, deleted string) error {
	if deleted == q.work {
		return missing("queue", deleted)
	}
	_, err := administer(ctx, q.link, func(a *admin) ([]Resource, error) { return a.ensureAll(q.own()) })
	return cmp.Or(err, fmt.Errorf("queue %s had been deleted, and is now declared again", deleted))
}

// Receive implements [afresh.Queue]. Without wait, it takes a round trip for each message.
func (q *Queue) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	deliveries, err := q.receiver.receive(ctx, limit, wait)
	return deliveries, q.failed("receive from", err)
}

// Unfetch implements [afresh.Prefetcher].
func (q *Queue) Unfetch(ctx context.Context) []afresh.Delivery { return q.receiver.unfetch(ctx) }

// Stats counts the messages that are ready in the job's queues. AMQP does not tell what other workers hold,
// so Running is this process's alone.
func (q *Queue) Stats(ctx context.Context) (afresh.Stats, error) {
	stats, err := administer(ctx, q.link, func(a *admin) (stats afresh.Stats, err error) {
		if stats.Waiting, err = a.findQueues(append(q.inputs(), q.rungs()...)); err == nil {
			stats.Dead, err = a.findQueues([]string{q.dead})
		}
		return stats, err
	})
	fetched, running := q.receiver.counts()
	stats.Waiting += fetched
	stats.Running = running
	return stats, q.failed("count", err)
}

func (q *Queue) failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s RabbitMQ queue %s: %w", operation, q.work, err)
}

func missing(kind, name string) error {
	return fmt.Errorf("%s %s %w: run `afresh setup`, or call rabbitqueue.Create", kind, name, ErrMissing)
}
