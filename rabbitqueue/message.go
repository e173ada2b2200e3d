package rabbitqueue

import (
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// RoutingKeyAttribute is the attribute in which a handler finds the routing key of a message that came through an exchange.
const RoutingKeyAttribute = "amqp.routing_key"

const (
	// headerFormat is the first byte of the afresh header. The message's ID, State, Attributes and Native follow.
	headerFormat = 1
	// brokerHeaders is room for what the broker adds on the way. A client cannot read a message that outgrows a frame.
	brokerHeaders = 4 << 10
)

// encode makes the message that a producer would have sent, plus the afresh header. That header alone is read back:
// the plain headers and properties are for people and other consumers, and give way if there is no room for both.
func encode(m afresh.Message, frameSize int) (amqp.Publishing, error) {
	p := asProduced(m)
	if _, taken := m.Attributes[afresh.StateAttribute]; taken && len(m.State) == 0 {
		return p, fits(p, frameSize)
	}
	header := wire.AppendBytes(wire.AppendBytes([]byte{headerFormat}, m.ID), m.State)
	header = wire.AppendBytes(wire.AppendAttributes(header, m.Attributes), m.Native)
	room := frameSize - brokerHeaders - m.Headroom
	if p.Headers[afresh.StateAttribute] = header; fits(p, room) == nil {
		return p, nil
	}
	if len(m.State) == 0 {
		delete(p.Headers, afresh.StateAttribute)
		return p, fits(p, frameSize)
	}
	p.Headers = amqp.Table{afresh.StateAttribute: header}
	return p, fits(p, room)
}

// asProduced is m without afresh's state. It leaves out an expiration, which would cut a wait short or delete a task,
// and a user id, which only that user may send.
func asProduced(m afresh.Message) amqp.Publishing {
	from := decodeOrigin(m.Native)
	p := from.properties
	p.Body, p.Expiration, p.UserId = m.Body, "", ""
	p.Headers = make(amqp.Table, len(m.Attributes)+1)
	for name, attr := range m.Attributes {
		if !plainHeader(name) {
			continue
		}
		value, typed := from.properties.Headers[name]
		if !typed {
			value = headerValue(attr)
		}
		p.Headers[name] = value
	}
	return p
}

// fits checks that the headers and properties fit the one frame that AMQP gives them.
func fits(p amqp.Publishing, room int) error {
	const fixedFields = 48
	size := fixedFields + fieldSize(p.Headers)
	for _, text := range texts(&p) {
		size += len(*text)
	}
	if size > room {
		return fmt.Errorf("the headers are %w: %d bytes, and the broker's frame_max leaves room for %d", afresh.ErrTooLarge, size, room)
	}
	return nil
}

// decode reads a delivery from a queue. An afresh header that it cannot read stays among the attributes.
func decode(queue string, d *amqp.Delivery) afresh.Message {
	if header := stateHeader(d.Headers); len(header) > 0 && header[0] == headerFormat {
		r := wire.NewReader(header[1:])
		m := afresh.Message{Body: d.Body, ID: r.Text(), State: r.Bytes(), Attributes: wire.Attributes[afresh.Attributes](&r), Native: r.Bytes()}
		if len(m.State) == 0 {
			m.ID = d.MessageId
		}
		if r.Err() == nil && !r.More() {
			return m
		}
	}
	from := originOf(queue, d)
	attributes := afresh.Attributes{}
	if d.Exchange != "" && d.RoutingKey != "" {
		attributes[RoutingKeyAttribute] = afresh.Attribute{Type: "String", Value: d.RoutingKey}
	}
	for name, value := range d.Headers {
		if brokerHeader(name) {
			continue
		}
		attributes[name] = attribute(value)
		switch value.(type) {
		case string, []byte:
		default:
			from.properties.Headers[name] = value
		}
	}
	if len(attributes) == 0 {
		attributes = nil
	}
	return afresh.Message{ID: d.MessageId, Body: d.Body, Attributes: attributes, Native: from.encode()}
}

func stateHeader(headers amqp.Table) []byte {
	switch header := headers[afresh.StateAttribute].(type) {
	case []byte:
		return header
	case string: // a tool that moved the message may have changed the type
		return []byte(header)
	}
	return nil
}

var deliveryCounts = []string{"x-delivery-count", "x-acquired-count"}

// brokerHeader reports whether a header is the broker's record of one copy's travels.
// Sent again, it could make the broker take a retry for a dead-letter cycle, and drop it.
func brokerHeader(name string) bool {
	return name == "x-death" || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-") ||
		slices.Contains(deliveryCounts, name)
}

// plainHeader reports whether the broker would only carry a header of this name. CC and BCC add routing keys.
func plainHeader(name string) bool {
	return len(name) <= maxName && name != "CC" && name != "BCC" && !brokerHeader(name)
}

func redeliveries(d *amqp.Delivery) int {
	if !d.Redelivered {
		return 0
	}
	n := int64(1)
	for _, name := range deliveryCounts {
		if count, ok := d.Headers[name].(int64); ok {
			n = max(n, count)
		}
	}
	return int(n)
}
