package rabbitqueue

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/wire"
)

// originFormat is the first byte of Message.Native.
const originFormat = 1

// An origin is what a producer's message has besides its body and attributes. It is stored as Message.Native.
type origin struct {
	queue, exchange, routingKey string
	// properties has, of the headers, only those whose type an attribute cannot tell.
	properties amqp.Publishing
}

func originOf(queue string, d *amqp.Delivery) origin {
	return origin{queue: queue, exchange: d.Exchange, routingKey: d.RoutingKey, properties: amqp.Publishing{
		Headers: amqp.Table{}, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId,
	}}
}

// texts lists the string properties in their stored order.
func texts(p *amqp.Publishing) [9]*string {
	return [...]*string{&p.ContentType, &p.ContentEncoding, &p.CorrelationId, &p.ReplyTo, &p.Expiration, &p.MessageId, &p.Type, &p.UserId, &p.AppId}
}

func (o *origin) encode() []byte {
	b := wire.AppendBytes(wire.AppendBytes(wire.AppendBytes([]byte{originFormat}, o.queue), o.exchange), o.routingKey)
	for _, text := range texts(&o.properties) {
		b = wire.AppendBytes(b, *text)
	}
	b = wire.AppendInt(wire.AppendInt(b, int(o.properties.Priority)), o.properties.Timestamp.Unix())
	return appendTable(b, o.properties.Headers)
}

// decodeOrigin gives the zero origin for a message that has none, or none that it can read.
func decodeOrigin(native []byte) (o origin) {
	if len(native) == 0 || native[0] != originFormat {
		return origin{}
	}
	r := wire.NewReader(native[1:])
	o.queue, o.exchange, o.routingKey = r.Text(), r.Text(), r.Text()
	for _, text := range texts(&o.properties) {
		if *text = r.Text(); len(*text) > maxName {
			return origin{}
		}
	}
	o.properties.Priority, o.properties.Timestamp = uint8(r.Count(255)), time.Unix(r.Int(), 0)
	if o.properties.Headers = readTable(&r, 0); r.Err() != nil {
		return origin{}
	}
	return o
}
