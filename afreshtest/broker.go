package afreshtest

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/afresh-retry/afresh"
)

// A Broker is an [afresh.Broker] in memory. It suits up to a few thousand tasks.
// To play another producer, Send it a Message with only a Body and Attributes.
type Broker struct {
	monitor  monitor
	traits   afresh.Traits
	messages []*queued // in the order sent, dead letters among them
	sent     int
}

type queued struct {
	afresh.Message
	sent       time.Time
	held       bool
	deliveries int
}

// NewBroker returns an empty broker that keeps to the traits: it caps delays, deletes messages after their
// retention, and holds an ordered group behind its first message. For SQS, they are
//
//	afresh.Traits{Name: "orders", Batch: 10, MaxDelay: 15 * time.Minute, Retention: 4 * 24 * time.Hour}
func NewBroker(traits afresh.Traits) *Broker { return &Broker{traits: traits} }

// Traits implements [afresh.Queue].
func (b *Broker) Traits() afresh.Traits { return b.traits }

// Send implements [afresh.Broker].
func (b *Broker) Send(_ context.Context, m afresh.Message) error {
	b.monitor.mu.Lock()
	defer b.monitor.mu.Unlock()
	now := time.Now()
	if b.sent++; len(m.State) == 0 && (m.ID == "" || !m.Dead) {
		m.ID = b.traits.Name + "-" + strconv.Itoa(b.sent)
	}
	if b.traits.Ordered || m.Dead {
		m.Due = now
	} else if limit := b.traits.MaxDelay; limit > 0 {
		m.Due = sooner(now.Add(limit), m.Due)
	}
	b.messages = append(b.messages, &queued{Message: m, sent: now})
	b.monitor.notify()
	return nil
}

// expire deletes what retention would. The caller holds the lock.
func (b *Broker) expire() {
	b.messages = slices.DeleteFunc(b.messages, func(m *queued) bool {
		retention := b.traits.Retention
		if m.Dead {
			retention = b.traits.DeadRetention
		}
		return retention > 0 && time.Since(m.sent) >= retention
	})
}

func (b *Broker) deliver(m *queued) afresh.Delivery {
	m.held = true
	m.deliveries++
	return afresh.Delivery{Message: m.Message, Receipt: brokerReceipt{b, m}, Sent: m.sent, Redeliveries: m.deliveries - 1}
}

// Receive implements [afresh.Queue].
func (b *Broker) Receive(ctx context.Context, limit int, wait bool) (got []afresh.Delivery, err error) {
	err = b.monitor.await(ctx, func(now time.Time) (done bool, next time.Time) {
		b.expire()
		blocked := map[string]bool{}
		for _, m := range b.messages {
			if !m.Dead && (m.held || m.Due.After(now)) {
				blocked[m.Group] = b.traits.Ordered
			}
		}
		for _, m := range b.messages {
			switch {
			case m.Dead || m.held:
			case m.Due.After(now):
				next = sooner(next, m.Due)
			case len(got) < limit && !blocked[m.Group]:
				got = append(got, b.deliver(m))
			}
		}
		return len(got) > 0 || !wait, next
	})
	return got, err
}

// DeadLetters implements [afresh.Broker].
func (b *Broker) DeadLetters(context.Context) iter.Seq2[afresh.Delivery, error] {
	return func(yield func(afresh.Delivery, error) bool) {
		b.monitor.mu.Lock()
		defer b.monitor.mu.Unlock()
		b.expire()
		for _, m := range slices.Clone(b.messages) {
			if !m.Dead || m.held {
				continue
			}
			d := b.deliver(m)
			b.monitor.mu.Unlock()
			more := func() bool {
				defer b.monitor.mu.Lock()
				return yield(d, nil)
			}()
			if !more {
				return
			}
		}
	}
}

// Stats implements [afresh.Queue].
func (b *Broker) Stats(context.Context) (stats afresh.Stats, err error) {
	b.monitor.mu.Lock()
	defer b.monitor.mu.Unlock()
	b.expire()
	for _, m := range b.messages {
		switch {
		case m.Dead:
			stats.Dead++
		case m.held:
			stats.Running++
		default:
			stats.Waiting++
		}
	}
	return stats, nil
}

type brokerReceipt struct {
	broker  *Broker
	message *queued
}

func (r brokerReceipt) Ack(context.Context) error {
	b := r.broker
	b.monitor.mu.Lock()
	defer b.monitor.mu.Unlock()
	b.messages = slices.DeleteFunc(b.messages, func(m *queued) bool { return m == r.message })
	b.monitor.notify()
	return nil
}

func (r brokerReceipt) Release(_ context.Context, wait time.Duration) error {
	r.broker.monitor.mu.Lock()
	defer r.broker.monitor.mu.Unlock()
	r.message.held, r.message.Due = false, time.Now().Add(wait)
	r.broker.monitor.notify()
	return nil
}
