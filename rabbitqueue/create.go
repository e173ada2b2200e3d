package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

// A Resource is something on the broker that a job needs.
type Resource struct {
	// Kind is "queue", "dead-letter queue", "delay queue" or "exchange".
	Kind, Name string
	// Created is false if it was already there.
	Created bool
}

// Create declares what [Open] needs and the broker lacks, as quorum queues. Whatever exists is left as it is.
func Create(ctx context.Context, url string, o Options) ([]Resource, error) {
	q, err := newQueue(url, o)
	if err != nil {
		return nil, fmt.Errorf("rabbitqueue: %w", err)
	}
	defer q.Close()
	resources, err := administer(ctx, q.link, func(a *admin) ([]Resource, error) {
		var inputs []declaration
		for _, name := range q.inputs() {
			inputs = append(inputs, quorum("queue", name))
		}
		resources, err := a.ensureAll(inputs)
		if err != nil {
			return nil, err
		}
		exchanges, err := a.route(q.sources, resources[1:])
		if err != nil {
			return nil, err
		}
		own, err := a.ensureAll(q.own())
		return slices.Concat(resources, exchanges, own), err
	})
	return resources, q.failed("create", err)
}

// An admin asks about and declares queues and exchanges, one at a time.
type admin struct {
	connection *connection
	channel    *amqp.Channel
}

// administer calls f with an admin, and waits for it no longer than ctx lasts.
func administer[T any](ctx context.Context, l *link, f func(*admin) (T, error)) (T, error) {
	return await(ctx, func() (none T, err error) {
		c, err := l.connect(ctx)
		if err != nil {
			return none, err
		}
		a := &admin{connection: c}
		defer a.close()
		return f(a)
	})
}

// on calls f with an open channel. The broker closes a channel with each refusal, even "not found".
func (a *admin) on(f func(*amqp.Channel) error) (err error) {
	if a.channel == nil || a.channel.IsClosed() {
		if a.channel, err = a.connection.Channel(); err != nil {
			return err
		}
	}
	return f(a.channel)
}

func (a *admin) close() {
	if a.channel != nil {
		a.channel.Close()
	}
}

// findQueue counts a queue's consumers, and the messages that are ready in it.
func (a *admin) findQueue(name string) (found amqp.Queue, err error) {
	err = a.on(func(ch *amqp.Channel) error {
		found, err = ch.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
	return found, explain(err, "queue", name)
}

func (a *admin) findQueues(names []string) (ready int, err error) {
	for _, name := range names {
		found, err := a.findQueue(name)
		if err != nil {
			return 0, err
		}
		ready += found.Messages
	}
	return ready, nil
}

func (a *admin) findExchange(name string) error {
	return explain(a.on(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, amqp.ExchangeTopic, false, false, false, false, nil)
	}), "exchange", name)
}

// ensure calls declare if a search said that the thing is missing.
func (a *admin) ensure(kind, name string, search error, declare func(*amqp.Channel) error) (Resource, error) {
	if !errors.Is(search, ErrMissing) {
		return Resource{Kind: kind, Name: name}, search
	}
	if err := a.on(declare); err != nil {
		return Resource{}, fmt.Errorf("declare %s %s: %w", kind, name, err)
	}
	return Resource{Kind: kind, Name: name, Created: true}, nil
}

// ensureAll declares missing queues side by side, as each takes an election.
func (a *admin) ensureAll(queues []declaration) ([]Resource, error) {
	resources := make([]Resource, len(queues))
	var calls errgroup.Group
	calls.SetLimit(4)
	for i, d := range queues {
		calls.Go(func() (err error) {
			a := &admin{connection: a.connection}
			defer a.close()
			_, err = a.findQueue(d.name)
			resources[i], err = a.ensure(d.kind, d.name, err, func(ch *amqp.Channel) error {
				_, err := ch.QueueDeclare(d.name, true, false, false, false, d.arguments)
				return err
			})
			return err
		})
	}
	return resources, calls.Wait()
}

// route declares the sources' missing exchanges. It binds a source only if its queue or its exchange is new:
// between two that were there, one more binding could change a live system.
func (a *admin) route(sources []Source, queues []Resource) ([]Resource, error) {
	var exchanges []Resource
	for i, source := range sources {
		if source.Exchange == "" {
			continue
		}
		at := slices.IndexFunc(exchanges, func(r Resource) bool { return r.Name == source.Exchange })
		if at < 0 {
			exchange, err := a.ensure("exchange", source.Exchange, a.findExchange(source.Exchange), func(ch *amqp.Channel) error {
				return ch.ExchangeDeclare(source.Exchange, amqp.ExchangeTopic, true, false, false, false, nil)
			})
			if err != nil {
				return nil, err
			}
			at, exchanges = len(exchanges), append(exchanges, exchange)
		}
		if !exchanges[at].Created && !queues[i].Created {
			continue
		}
		err := a.on(func(ch *amqp.Channel) error {
			return ch.QueueBind(source.Queue, source.RoutingKey, source.Exchange, false, nil)
		})
		if err != nil {
			return nil, fmt.Errorf("bind queue %s to exchange %s: %w", source.Queue, source.Exchange, err)
		}
	}
	return exchanges, nil
}
