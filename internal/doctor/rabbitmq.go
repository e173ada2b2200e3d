package doctor

import (
	"context"
	"errors"
	"net"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/snsretry"
)

// rabbitQueues has a connection of its own, because rabbitqueue.Open declares what is missing.
func (e *exam) rabbitQueues(ctx context.Context) {
	ctx, hangUp := context.WithTimeout(ctx, callTimeout)
	defer hangUp()
	broker := e.subject("broker " + e.job.Queue.Label)
	connection, err := amqp.DialConfig(e.job.Queue.Address, amqp.Config{Dial: func(network, address string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { socket.Close() })
		}
		return socket, err
	}})
	switch {
	case amqpCode(err) == amqp.AccessRefused && ctx.Err() == nil:
		broker.problem("permission", "it refuses the connection: "+err.Error(), "correct the user, the password or the virtual host in the job's queue")
		return
	case err != nil:
		broker.add(Unchecked, "connection", "cannot connect: "+err.Error(), "check the host and the port, and run doctor where the broker can be reached")
		return
	}
	defer connection.Close()

	// The broker closes a channel with each refusal, so each question has its own.
	find := func(s *subject, ifMissing Level, passively func(*amqp.Channel) error) {
		channel, err := connection.Channel()
		if err == nil {
			defer channel.Close()
			err = passively(channel)
		}
		switch {
		case amqpCode(err) == amqp.NotFound:
			s.add(ifMissing, "missing", "it does not exist", "declare it with `afresh setup`, or correct the name or the virtual host")
		case amqpCode(err) == amqp.AccessRefused:
			s.problem("permission", err.Error(), "give the broker's user configure, write and read permissions on it")
		case err != nil:
			s.add(Unchecked, "connection", err.Error(), "check the broker, and run doctor again")
		}
	}
	findQueue := func(kind, name string, ifMissing Level) {
		find(e.subject(kind+" "+name), ifMissing, func(channel *amqp.Channel) error {
			_, err := channel.QueueDeclarePassive(name, false, false, false, false, nil)
			return err
		})
	}
	findQueue("queue", e.job.Queue.Name, Problem)
	findQueue("dead-letter queue", e.job.Queue.DeadName(), Warning) // a worker declares it
	if e.job.Kind != config.Republish {
		return
	}
	for _, source := range snsretry.Sources() {
		findQueue("queue", source.Queue, Problem)
	}
	find(e.subject("exchange "+snsretry.Exchange), Problem, func(channel *amqp.Channel) error {
		return channel.ExchangeDeclarePassive(snsretry.Exchange, amqp.ExchangeTopic, false, false, false, false, nil)
	})
}

func amqpCode(err error) int {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return refusal.Code
	}
	return 0
}
