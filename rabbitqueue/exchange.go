package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
)

// An Exchange publishes plain messages, for consumers that need not be afresh. Its methods may be called concurrently.
type Exchange struct {
	name      string
	publisher *publisher
	frameSize int
}

// OpenExchange connects to an exchange that exists. The URL names no queue, and of the options only TLS and Logger apply.
func OpenExchange(ctx context.Context, url, name string, o Options) (*Exchange, error) {
	at, err := parseAddress(url, o)
	switch {
	case err != nil:
		return nil, fmt.Errorf("rabbitqueue: %w", err)
	case at.queue != "" || o.Dead != "" || o.Sources != nil || o.Prefetch != 0:
		return nil, errors.New("rabbitqueue: an exchange has no queue: leave out the URL's queue, Dead, Sources and Prefetch")
	case name == "" || len(name) > maxName:
		return nil, fmt.Errorf("rabbitqueue: an exchange's name has 1 to %d bytes", maxName)
	}
	e := &Exchange{name: name, publisher: newPublisher(at)}
	e.frameSize, err = administer(ctx, e.publisher.link, func(a *admin) (int, error) {
		return a.connection.Config.FrameSize, a.findExchange(name)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open RabbitMQ exchange %s: %w", name, err), e.Close())
	}
	return e, nil
}

// Publish returns once a queue has stored the message. A whole Number becomes an integer header.
func (e *Exchange) Publish(ctx context.Context, routingKey string, body []byte, headers afresh.Attributes) error {
	p := amqp.Publishing{Body: body, Headers: amqp.Table{}}
	var err error
	for name, attr := range headers {
		p.Headers[name] = headerValue(attr)
		if n, err := strconv.ParseInt(attr.Value, 10, 64); err == nil && attr.Type == "Number" {
			p.Headers[name] = n
		}
		if !plainHeader(name) {
			err = fmt.Errorf("%w header name %.40q: it is too long, or means something to the broker", afresh.ErrInvalid, name)
		}
	}
	if len(routingKey) > maxName {
		err = fmt.Errorf("%w routing key: the limit is %d bytes", afresh.ErrInvalid, maxName)
	}
	if err = errors.Join(err, fits(p, e.frameSize-brokerHeaders)); err == nil {
		err = e.publisher.publish(ctx, e.name, routingKey, p)
	}
	if errors.Is(err, errReturned) {
		err = fmt.Errorf("%w: bind one to the routing key %s, or run `afresh setup`", err, routingKey)
	}
	if err != nil {
		return fmt.Errorf("publish to RabbitMQ exchange %s: %w", e.name, err)
	}
	return nil
}

// Close ends the connection.
func (e *Exchange) Close() error {
	e.publisher.link.close()
	return nil
}
