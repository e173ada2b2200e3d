package afresh_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
)

func TestMovingDeadLettersBackReplaysThem(t *testing.T) {
	on(t, []string{"broker", "ledger", "fifo"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		var mended atomic.Bool
		job := d.startJob(t, b, afresh.Retry[string]{Handle: alwaysFails, Key: func(afresh.Task[string]) (string, error) {
			if !mended.Load() {
				return "", errDown
			}
			return "named", nil
		}})
		check(t, job.Add(t.Context(), "k", "a"))
		produce(t, b, afresh.Message{Body: []byte("a"), Group: "g"})
		pass(time.Minute)
		mended.Store(true)
		for letter, err := range b.broker().DeadLetters(t.Context()) {
			check(t, err)
			letter.Dead = false
			produce(t, b, letter.Message)
			check(t, letter.Ack(t.Context()))
		}
		pass(time.Minute)
		d.want(t, "0s:a1 1m:a1 1m:a1")
		wantEqual(t, "dead again", len(deadLetters(t, job.Engine)), 2)
	})
}

func TestResolvedDeadLetterIsNotReplayedAfterKeep(t *testing.T) {
	on(t, []string{"ledger"}, func(t *testing.T, b backEnd) {
		b.options.Keep = time.Hour
		d := newDiary()
		up := atomic.Bool{}
		job := d.startPoll(t, b, afresh.Poll[string]{Unanswered: new(0), Check: func(context.Context, afresh.Task[string]) (afresh.Answer, error) {
			if up.Load() {
				return afresh.Pending("p"), nil
			}
			return afresh.Answer{}, errDown
		}})
		check(t, job.Add(t.Context(), "k", "a"))
		pass(10 * time.Minute)
		check(t, job.Resolve(t.Context(), "k", afresh.Success("paid")))
		pass(2 * time.Hour)
		up.Store(true)
		_, err := job.Replay(t.Context(), afresh.Selection{All: true})
		check(t, err)
		pass(time.Hour)
		d.want(t, "1m:a1 10m:succeeded/resolved/paid")
	})
}

// moveToDead plays a redrive policy.
func moveToDead(t *testing.T, b backEnd) {
	ds, err := b.queue.Receive(t.Context(), 10, false)
	check(t, err)
	for _, d := range ds {
		m := d.Message
		m.Dead = true
		produce(t, b, m)
		check(t, d.Ack(t.Context()))
	}
}

func TestDropTellsTheLedgerOfALetterThatTheBrokerMoved(t *testing.T) {
	on(t, []string{"ledger"}, func(t *testing.T, b backEnd) {
		job := newJob(t, b.queue, afresh.Retry[string]{Options: b.options, Handle: alwaysFails})
		check(t, job.Add(t.Context(), "k", "a"))
		moveToDead(t, b)
		_, err := job.Drop(t.Context(), afresh.Selection{All: true})
		check(t, err)
		wantEqual(t, "state", get(t, job.Engine, "k").State, afresh.Cancelled)
	})
}

func TestReplayRunsAProducersMessageThatTheBrokerMoved(t *testing.T) {
	on(t, []string{"ledger"}, func(t *testing.T, b backEnd) {
		key := func(t afresh.Task[string]) (string, error) { return t.Payload, nil }
		o := b.options
		o.Ledger = &dying{Ledger: o.Ledger}
		first := newJob(t, b.queue, afresh.Retry[string]{Options: o, Key: key, Handle: alwaysFails})
		produce(t, b, afresh.Message{Body: []byte("k")})
		_ = first.Drain(t.Context())
		moveToDead(t, b)
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Key: key, Handle: func(context.Context, afresh.Task[string]) error { return nil }})
		_, err := job.Replay(t.Context(), afresh.Selection{All: true})
		check(t, err)
		pass(day)
		wantEqual(t, "state", get(t, job.Engine, "k").State, afresh.Succeeded)
	})
}

// A refusingBroker has a final error for every receive, or for every send to the work queue.
type refusingBroker struct {
	afresh.Broker
	sends, receives atomic.Bool
}

func (b *refusingBroker) Send(ctx context.Context, m afresh.Message) error {
	if b.sends.Load() && !m.Dead {
		return afresh.ErrInvalid
	}
	return b.Broker.Send(ctx, m)
}

func (b *refusingBroker) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	if b.receives.Load() {
		return nil, afresh.ErrInvalid
	}
	return b.Broker.Receive(ctx, limit, wait)
}

func TestTaskWhoseRetryIsRefusedIsADeadLetter(t *testing.T) {
	on(t, []string{"broker", "ledger"}, func(t *testing.T, b backEnd) {
		queue, d := &refusingBroker{Broker: b.broker()}, newDiary()
		b.queue = queue
		job := d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.After(time.Minute), Handle: alwaysFails})
		check(t, job.Add(t.Context(), "k", "a", afresh.WithDelay(time.Second)))
		queue.sends.Store(true)
		pass(day)
		queue.sends.Store(false)
		n, err := job.Replay(t.Context(), afresh.Selection{All: true})
		check(t, err)
		pass(time.Second)
		wantEqual(t, "replayed, and what ran", fmt.Sprint(n, d.all()), "1 [1s:a1 1d:a1]")
	})
}

func TestDrainReportsAQueueThatRefusesToBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := broker(likeSQS, nil)
		queue := &refusingBroker{Broker: b.broker()}
		queue.receives.Store(true)
		wantError(t, newJob(t, queue, afresh.Retry[string]{Handle: succeeds, Options: b.options}).Drain(t.Context()), afresh.ErrInvalid)
	})
}
