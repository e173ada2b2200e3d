package afresh_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/local"
)

// Every bubble's clock starts at the same instant, so a store that is opened in two of them sees the clock jump.
func TestClockJumpsStrandNothingOnTheEmbeddedStore(t *testing.T) {
	for name, c := range map[string]struct {
		before, after time.Duration
		want          string
	}{
		"back":    {before: 10 * time.Minute, want: "11m:2"},
		"forward": {after: 10 * time.Minute, want: "0s:2"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			at := func(clock time.Duration, test func(*testing.T, *afresh.Job[string], *diary)) {
				synctest.Test(t, func(t *testing.T) {
					time.Sleep(clock)
					store, err := local.Open(dir, nil)
					check(t, err)
					t.Cleanup(func() { check(t, store.Close()) })
					d := newDiary()
					b := backEnd{store.Queue("q"), afresh.Options{Logger: quiet}}
					test(t, d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.After(time.Minute), Handle: alwaysFails}), d)
				})
			}
			at(c.before, func(t *testing.T, job *afresh.Job[string], _ *diary) {
				check(t, job.Add(t.Context(), "k", ""))
				pass(time.Second)
			})
			at(c.after, func(t *testing.T, _ *afresh.Job[string], d *diary) {
				pass(12 * time.Minute)
				d.want(t, c.want)
			})
		})
	}
}

// A skewedBroker's clock differs from the worker's.
type skewedBroker struct {
	afresh.Broker
	ahead time.Duration
}

func (b skewedBroker) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	deliveries, err := b.Broker.Receive(ctx, limit, wait)
	for i := range deliveries {
		deliveries[i].Sent = deliveries[i].Sent.Add(b.ahead)
	}
	return deliveries, err
}

// Send brings a delayed message back after half its wait, as it would seem to a worker whose clock is behind.
func (b skewedBroker) Send(ctx context.Context, m afresh.Message) error {
	m.Due = m.Due.Add(-time.Until(m.Due) / 2)
	return b.Broker.Send(ctx, m)
}

func TestAWorkerWhoseClockIsBehindIsNeitherEarlyNorStuck(t *testing.T) {
	on(t, []string{"broker", "ledger"}, func(t *testing.T, b backEnd) {
		queue := b.broker()
		b.queue = skewedBroker{queue, day}
		d := newDiary()
		d.startPoll(t, b, afresh.Poll[string]{Check: alwaysPending})
		produce(t, b, afresh.Message{})
		pass(time.Hour)
		d.want(t, "1m:1 3m:2 6m:3 6m:failed/exhausted/p")
	})
}
