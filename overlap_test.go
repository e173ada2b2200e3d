package afresh_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

// A distantBroker takes 10 ms over each Receive, and answers every tenth with one message, as SQS may despite a backlog.
type distantBroker struct {
	afresh.Broker
	receives atomic.Int32
}

func (d *distantBroker) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	if time.Sleep(10 * time.Millisecond); d.receives.Add(1)%10 == 0 {
		limit = 1
	}
	return d.Broker.Receive(ctx, limit, wait)
}

func TestReceivesOverlapOnABacklogThoughSomeComeBackThin(t *testing.T) {
	on(t, []string{"broker"}, func(t *testing.T, b backEnd) {
		const tasks = 3000
		var runs atomic.Int32
		b.options.Concurrency = 1000
		job := newJob(t, &distantBroker{Broker: b.broker()}, afresh.Retry[string]{
			Options: b.options, Handle: func(context.Context, afresh.Task[string]) error { runs.Add(1); return nil },
		})
		addSeveral(t, job, tasks)
		run(t, job.Engine)
		pass(time.Second) // one at a time would take over three
		wantEqual(t, "runs", runs.Load(), tasks)
	})
}

// A timedBroker has an endless backlog, and delays each Receive.
type timedBroker struct {
	afresh.Broker
	mu       sync.Mutex
	delay    func() time.Duration
	inFlight int
}

func (b *timedBroker) Receive(_ context.Context, limit int, _ bool) ([]afresh.Delivery, error) {
	b.mu.Lock()
	b.inFlight++
	delay := b.delay()
	b.mu.Unlock()
	time.Sleep(delay)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight--
	deliveries := make([]afresh.Delivery, limit)
	for i := range deliveries {
		deliveries[i] = afresh.Delivery{Message: afresh.Message{ID: afresh.NewKey(), Body: []byte("x")}, Receipt: idleReceipt{}}
	}
	return deliveries, nil
}

type idleReceipt struct{}

func (idleReceipt) Ack(context.Context) error                    { return nil }
func (idleReceipt) Release(context.Context, time.Duration) error { return nil }

func TestReceivesOverlapAsFarAsThatHelps(t *testing.T) {
	inTurn := func(_ *rand.Rand, free *time.Time) time.Duration {
		*free = time.Now().Add(max(time.Until(*free), 0) + time.Millisecond)
		return time.Until(*free) + 10*time.Millisecond
	}
	for _, c := range []struct {
		name        string
		idle        time.Duration // how long the first Receive waits for work
		delay       func(*rand.Rand, *time.Time) time.Duration
		least, most int
	}{
		{"a queue with room, whose times vary widely", 0, func(r *rand.Rand, _ *time.Time) time.Duration {
			return 5*time.Millisecond + time.Duration(r.ExpFloat64()*float64(10*time.Millisecond))
		}, 48, 64},
		{"a queue that eleven at a time keep busy", 0, inTurn, 11, 28},
		{"the same after a long poll", 19 * time.Second, inTurn, 11, 28},
	} {
		t.Run(c.name, func(t *testing.T) {
			on(t, []string{"broker"}, func(t *testing.T, b backEnd) {
				r, free := rand.New(rand.NewPCG(1, 2)), time.Now().Add(c.idle)
				broker := &timedBroker{Broker: b.broker(), delay: func() time.Duration { return c.delay(r, &free) }}
				b.options.Concurrency = 1000
				job := newJob(t, broker, afresh.Retry[string]{
					Options: b.options, Handle: func(context.Context, afresh.Task[string]) error { return nil },
				})
				run(t, job.Engine)
				pass(c.idle + time.Second)
				broker.mu.Lock()
				defer broker.mu.Unlock()
				if broker.inFlight < c.least || broker.inFlight > c.most {
					t.Fatalf("%d Receives are in flight, want %d to %d", broker.inFlight, c.least, c.most)
				}
			})
		})
	}
}
