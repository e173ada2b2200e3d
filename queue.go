package afresh

import (
	"context"
	"iter"
	"time"
)

// A Queue is where a job's tasks wait. Every Queue is either a [Broker] or a [Store].
// It knows nothing of schedules, and all its methods may be called concurrently.
type Queue interface {
	// Traits describes the queue. It does no I/O.
	Traits() Traits

	// Receive returns up to limit messages, each hidden from other receivers until its receipt is
	// used or this process dies. It may hand a message over before its due time: the engine parks it again.
	//
	// With wait, it blocks until there is a message or ctx ends, though it may come back empty after a
	// long poll. Without, an empty result means that nothing is due.
	Receive(ctx context.Context, limit int, wait bool) ([]Delivery, error)

	// Stats counts the queue's tasks.
	Stats(ctx context.Context) (Stats, error)
}

// A Broker is a queue that only carries messages, such as SQS or RabbitMQ.
type Broker interface {
	Queue

	// Send returns once m is durable: in the dead-letter queue if m.Dead, else on its way to Receive.
	// An error that wraps [ErrTooLarge] or [ErrInvalid] is final. The engine retries any other.
	Send(ctx context.Context, m Message) error

	// DeadLetters yields each dead letter once. The caller may use receipts from other goroutines, and
	// after the loop ends. It must use every one; dead letters stay hidden until then.
	DeadLetters(ctx context.Context) iter.Seq2[Delivery, error]
}

// A Store is a queue that is its own ledger, such as the embedded store. It has no Send: an [Entry]
// whose Status is [Waiting] is a message, so one write both records a step and schedules the next.
//
// A Put that changes an entry's ID ends the delivery of its old message, so Ack is never called.
// A Put that keeps the ID leaves the delivery in hand. The queue argument of the Ledger methods is ignored.
type Store interface {
	Queue
	Ledger

	// List yields the entries with a status, without their bodies and attributes: waiting ones by due time, give or take a few seconds,
	// the others oldest first. An entry that is being worked has the status [Running].
	// It starts after the position that an earlier Listed.Cursor names, or at the start if after is empty.
	List(ctx context.Context, status State, after string) iter.Seq2[Listed, error]
}

// A Prefetcher is a queue that fetches messages before Receive asks for them.
type Prefetcher interface {
	// Unfetch stops fetching until the next Receive, and hands over what was fetched ahead.
	// The engine calls it when it stops receiving, and parks those messages.
	Unfetch(ctx context.Context) []Delivery
}

// Traits are the facts about a queue that the engine must respect.
type Traits struct {
	// Name identifies the queue in a ledger, so every worker must see the same one. It holds no secret.
	Name string
	// Batch is the most that one Receive returns, where each call costs a round trip.
	// The engine then overlaps calls under load. Zero means no limit, and one call at a time.
	Batch int
	// MaxDelay is the longest that one Send holds a message back. Zero means no limit.
	MaxDelay time.Duration
	// Ordered means that a group's messages come in order, and that Send cannot delay.
	// The engine then waits in place, through Release, and needs a ledger.
	Ordered bool
	// Retention and DeadRetention are how long after Send the broker deletes a message. Zero means never.
	Retention, DeadRetention time.Duration
}

// StateAttribute names the attribute or header in which a broker carries Message.State.
// If a broker cannot read that attribute, it hands it over among the ordinary ones with an empty State,
// and sends such a message on unchanged.
const StateAttribute = "afresh"

// A Message is a task as a queue carries it. Nobody changes its slices or map after it is handed over.
type Message struct {
	// ID is unique to each step of a task, so a broker may de-duplicate on it. In a received message
	// without State it is the broker's own id, which lasts across redeliveries, or empty if there is none.
	ID string
	// Body is any bytes, or none. Body, Attributes, State and Native come back exactly as they were sent.
	Body       []byte
	Attributes Attributes
	// State is the engine's own, versioned record. It is empty in a message from another producer,
	// and a broker that sends such a message adds nothing to it.
	State []byte
	// Native is whatever else the broker must keep of another producer's message, such as AMQP properties.
	Native []byte
	// Group is the FIFO group or fair-queue tenant, if any.
	Group string
	// Due is when Receive should return the message. A broker need not report it.
	Due time.Time
	// Dead directs the message to the dead-letter queue.
	Dead bool
	// Urgent means that a caller waits for this Send, so it must not linger to fill a batch.
	// In a Store it means that the message goes ahead of others that are due.
	Urgent bool
	// Headroom is how many bytes State may yet grow by. Send refuses a message that lacks that room.
	Headroom int
}

// A Delivery is a received message, held until its Receipt is used.
type Delivery struct {
	Message
	Receipt
	// Sent is when this copy reached the broker, or zero if the broker does not say.
	Sent time.Time
	// Redeliveries is how often this copy was received before without an Ack. Where the queue only
	// knows that it happened, it is 1. The engine takes it for a crash, so it is 0 where the queue
	// knows of another cause, such as its own lost connection.
	Redeliveries int
}

// A Receipt ends a delivery. The engine calls one of its methods, once. Even if that call fails,
// the queue stops holding the message, which then comes back by itself.
type Receipt interface {
	// Ack removes the message, and returns when the queue has been told.
	Ack(ctx context.Context) error
	// Release gives the message back, to be received again after the wait or, if the queue cannot
	// hide it for so long, sooner.
	Release(ctx context.Context, wait time.Duration) error
}

// Stats are a queue's counts. A broker knows only the first three, and only roughly.
type Stats struct {
	// Waiting includes tasks whose verdict is stored but whose callback is still to run.
	Waiting, Running, Dead int
	// Succeeded, Failed and Cancelled count the finished tasks that are still kept.
	Succeeded, Failed, Cancelled int
	// Exact is true if the counts are exact and the fields below are filled.
	Exact bool
	// NextDue is the earliest due time of a waiting task, in the past if that task is overdue.
	NextDue time.Time
	// DueByMinute counts unfinished tasks by the minute in which they are due, earliest first.
	DueByMinute []DueCount
}

// A DueCount is the number of tasks that are due in one minute.
type DueCount struct {
	Minute time.Time
	Tasks  int
}
