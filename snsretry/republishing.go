package snsretry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
)

// NewRepublishingSubscriber returns a job that hands each failure to a republisher, and so needs no queue.
// It works only the notifications that are pushed to it, as Lambda does: see [afresh.Engine.Process].
//
// A permanent error, or a payload that is not a T, becomes a dead letter of the republisher's.
// Any other error, a postponement too, counts as one failure. A wait that it asks for becomes the failure's x-delay.
func NewRepublishingSubscriber[T any](outbox Outbox, s Subscriber[T]) (*afresh.Job[T], error) {
	switch o := s.Options; {
	case outbox == nil:
		return nil, errors.New("snsretry: there is no outbox: use rabbitqueue.OpenExchange or QueueOutbox")
	case len(s.Schedule) > 0 || o.Jitter != 0 || o.Deadline != 0:
		return nil, errors.New("snsretry: in republish mode the republisher times the retries: leave out Schedule, Jitter and Deadline")
	case o.Ledger != nil || o.Pauses != nil || o.Breaker != afresh.Breaker{}:
		return nil, errors.New("snsretry: in republish mode no task stays with the subscriber: leave out Ledger, Pauses and Breaker")
	}
	if err := checkApplication(s.Application); err != nil {
		return nil, err
	}
	r := &relay{outbox: outbox, application: s.Application}
	s.Schedule = afresh.After(0) // the one retry is the message that the relay is sent
	s.Options.Hooks = append(slices.Clip(s.Options.Hooks), afresh.Hooks{End: r.remember})
	return NewSubscriber(r, s)
}

// A relay stands in for a subscriber's queue. Whatever the engine would store there goes to the republisher instead,
// so panics, time-outs and the end of an invocation are all handled as they are on any queue.
type relay struct {
	outbox      Outbox
	application string
	// notes holds each attempt's error, by its notification's id, until the failure is sent.
	notes sync.Map
}

// errNoQueue stops Run as a closed queue does.
var errNoQueue = fmt.Errorf("a republishing subscriber has no queue (%w): pass it notifications with lambdaretry or Process", fs.ErrClosed)

func (r *relay) Traits() afresh.Traits { return afresh.Traits{Name: r.application} }

func (r *relay) Receive(context.Context, int, bool) ([]afresh.Delivery, error) {
	return nil, errNoQueue
}

func (r *relay) Stats(context.Context) (afresh.Stats, error) { return afresh.Stats{}, nil }

func (r *relay) DeadLetters(context.Context) iter.Seq2[afresh.Delivery, error] {
	return func(yield func(afresh.Delivery, error) bool) { yield(afresh.Delivery{}, errNoQueue) }
}

func (r *relay) remember(_ context.Context, e afresh.Event) {
	if e.Result != afresh.ResultSuccess {
		r.notes.Store(e.Key, e.Note)
	}
}

func (r *relay) Send(ctx context.Context, m afresh.Message) error {
	t, ok := afresh.OpenEnvelope(m.Body)
	if !ok {
		return fmt.Errorf("%w message: only an SNS notification can be republished, and this has no envelope", afresh.ErrInvalid)
	}
	id := t.SNS.MessageID
	note, noted := r.notes.LoadAndDelete(id)
	if isOthers(t.Attributes, r.application) {
		return nil
	}
	t.Attempt = 1
	t = asOriginal(t)
	d := detail{Version: detailVersion, MessageID: t.SNS.MessageID, Subject: t.SNS.Subject, Permanent: m.Dead}
	d.Error, _ = note.(string)
	for name, attr := range t.Attributes {
		d.keep(name, attr)
	}
	encoded, err := json.Marshal(d)
	if err != nil {
		return err
	}
	delay := max(leastDelay(t.Attempt), time.Until(m.Due)+time.Millisecond-1) // rounded up
	err = r.outbox.Publish(ctx, routingKey(t.Attempt), t.Payload, afresh.Attributes{
		topicHeader: text(t.SNS.TopicARN), applicationName: text(r.application), detailHeader: text(string(encoded)),
		attemptName: number(int64(t.Attempt)), delayHeader: number(delay.Milliseconds()),
	})
	if err != nil && noted {
		// The engine may send the failure again, until ctx ends.
		r.notes.Store(id, note)
		context.AfterFunc(ctx, func() { r.notes.Delete(id) })
	}
	return err
}
