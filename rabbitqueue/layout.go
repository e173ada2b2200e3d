package rabbitqueue

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
)

// ladder is the waits of a job's delay queues. Each has one, because RabbitMQ expires messages only at a queue's head.
// The queues' names come from these, so a rung that is removed would no longer be counted or handed back.
var ladder = [...]time.Duration{
	time.Second, 2 * time.Second, 3 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 10 * time.Minute, 30 * time.Minute, 2 * time.Hour,
}

const (
	// slack is how much too long a rung may be, so that a wait that began a moment ago still takes one hop.
	slack = 100 * time.Millisecond
	// maxName is AMQP's limit on the name of a queue or a header.
	maxName = 255
)

// A layout is the names of a job's queues.
type layout struct {
	work, dead string
	sources    []Source
}

// inputs are the queues from which a worker receives.
func (l layout) inputs() []string {
	names := []string{l.work}
	for _, source := range l.sources {
		names = append(names, source.Queue)
	}
	return names
}

func (l layout) rung(wait time.Duration) string {
	return l.work + ".wait." + afresh.FormatDuration(wait)
}

func (l layout) rungs() []string {
	names := make([]string, len(ladder))
	for i, wait := range ladder {
		names[i] = l.rung(wait)
	}
	return names
}

// parking is the longest rung that fits a wait. The engine sits out what is too short for any.
func (l layout) parking(wait time.Duration) string {
	for _, rung := range slices.Backward(ladder[:]) {
		if rung-slack <= wait {
			return l.rung(rung)
		}
	}
	return l.work
}

func (l layout) check() error {
	if l.work == "" {
		return errors.New("the URL names no queue: end it with ?queue=NAME")
	}
	names := slices.Concat(l.inputs(), l.rungs(), []string{l.dead})
	for i, name := range names {
		switch {
		case name == "" || len(name) > maxName || strings.HasPrefix(name, "amq.") || strings.ContainsAny(name, "\r\n"):
			return fmt.Errorf(`%.60q cannot name a queue: use 1 to %d bytes on one line, not starting with "amq."`, name, maxName)
		case slices.Contains(names[:i], name):
			return fmt.Errorf("queue %s has two roles: give the work queue, the dead-letter queue and each source a name of its own", name)
		}
	}
	return nil
}

// A declaration is a queue to create if it is missing.
type declaration struct {
	kind, name string
	arguments  amqp.Table
}

// own is the queues that only afresh uses.
func (l layout) own() []declaration {
	queues := []declaration{quorum("dead-letter queue", l.dead)}
	for _, wait := range ladder {
		d := quorum("delay queue", l.rung(wait))
		d.arguments["x-message-ttl"] = wait.Milliseconds()
		d.arguments["x-dead-letter-exchange"] = ""
		d.arguments["x-dead-letter-routing-key"] = l.work
		d.arguments["x-dead-letter-strategy"] = "at-least-once"
		d.arguments["x-overflow"] = "reject-publish" // or the broker quietly falls back to at-most-once
		queues = append(queues, d)
	}
	return queues
}

func quorum(kind, name string) declaration {
	// RabbitMQ 4 drops a message at its 21st delivery unless told otherwise, and RabbitMQ 3 refuses -1 for "no limit".
	return declaration{kind, name, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int64(math.MaxInt32)}}
}
