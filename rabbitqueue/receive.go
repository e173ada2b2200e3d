package rabbitqueue

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
)

// ownRedeliveries is how long redeliveries go unreported after this process has lost a channel or cancelled a consumer.
// Both bring back messages that never ran, and the engine would take that for a sign of a crash.
const ownRedeliveries = time.Minute

// A receiver fetches from a job's input queues: through consumers for a caller that waits, and otherwise one message
// at a time, which is the only way to be told that a queue is empty.
type receiver struct {
	link     *link
	queues   []string
	prefetch int  // 0 follows demand
	calls    turn // for whatever talks to the broker
	// disturbed means that the last feed may have ended with messages on their way. It belongs to calls.
	disturbed bool

	mu      sync.Mutex
	feed    *feed
	fetched []afresh.Delivery
	changed chan struct{} // if somebody waits, closed when fetched grows or the feed breaks
}

// A feed is an intake and its consumers.
type feed struct {
	*intake
	excused    time.Time // until when its redeliveries go unreported
	tags       []string
	forwarders sync.WaitGroup
	// These two belong to the receiver's mutex.
	window int  // the prefetch of each queue's consumers, added up
	broken bool // a consumer has ended
}

func newReceiver(l *link, queues []string, prefetch int) *receiver {
	return &receiver{link: l, queues: queues, prefetch: prefetch, calls: newTurn()}
}

func (r *receiver) receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	if !wait {
		err := r.call(ctx, func() error { return r.poll(ctx, limit) })
		if taken, _, _ := r.take(limit); len(taken) > 0 {
			return taken, nil
		}
		return nil, err
	}
	for {
		taken, widen, changed := r.take(limit)
		switch {
		case len(taken) > 0:
			return taken, nil
		case widen:
			if err := r.call(ctx, func() error { return r.subscribe(ctx, limit) }); err != nil {
				return nil, err
			}
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *receiver) unfetch(ctx context.Context) []afresh.Delivery {
	// If ctx ends first, what arrives later stays for the next Receive, or goes back on Close.
	_ = r.call(ctx, func() error {
		// A feed without consumers fetches nothing by itself, and serves the next Drain.
		if r.feed != nil && len(r.feed.tags) > 0 {
			r.stop()
		}
		return nil
	})
	taken, _, _ := r.take(math.MaxInt)
	return taken
}

func (r *receiver) call(ctx context.Context, f func() error) error {
	_, err := inTurn(ctx, r.calls, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// take hands over what is fetched. If that is nothing, it says whether to subscribe, and else what to wait on.
func (r *receiver) take(limit int) (taken []afresh.Delivery, widen bool, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.fetched) > 0 && len(taken) == 0 {
		n := min(max(limit, 1), len(r.fetched))
		taken = slices.Clone(r.fetched[:n])
		clear(r.fetched[:n])
		r.fetched = r.fetched[n:]
		// What came on a channel that has since closed is back in its queue.
		taken = slices.DeleteFunc(taken, func(d afresh.Delivery) bool { return d.Receipt.(receipt).intake.channel.IsClosed() })
	}
	if len(taken) > 0 {
		return taken, false, nil
	}
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return nil, r.feed == nil || r.feed.broken || r.shortfall(r.feed, limit) > 0, r.changed
}

// shortfall is how much wider a feed's window should be. It grows only when the job asks for more than would fit,
// so a worker with slow handlers hoards little, and one with quick handlers is never kept waiting.
func (r *receiver) shortfall(f *feed, limit int) int {
	demand := f.holding() + min(max(limit, 1), math.MaxUint16)
	if r.prefetch == 0 && demand <= f.window {
		return 0
	}
	return cmp.Or(r.prefetch, min(2*demand, math.MaxUint16)) - f.window
}

// add keeps deliveries for the next take, and wakes those who wait.
func (r *receiver) add(deliveries ...afresh.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fetched = append(r.fetched, deliveries...)
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// counts are the messages in this process that are not yet handed over, and those that are.
func (r *receiver) counts() (fetched, running int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.feed == nil || r.feed.channel.IsClosed() {
		return 0, 0
	}
	return len(r.fetched), max(r.feed.holding()-len(r.fetched), 0)
}

// open returns a feed that works and, unless subscribed is allowed, has no consumers.
func (r *receiver) open(ctx context.Context, subscribed bool) (*feed, error) {
	r.mu.Lock()
	f := r.feed
	usable := f != nil && !f.broken && f.alive() && (subscribed || f.window == 0)
	r.mu.Unlock()
	if usable {
		return f, nil
	}
	r.stop()
	in, err := openIntake(ctx, r.link)
	if err != nil {
		return nil, err
	}
	f = &feed{intake: in}
	if r.disturbed {
		f.excused, r.disturbed = time.Now().Add(ownRedeliveries), false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.feed = f
	return f, nil
}

func (f *feed) excusing(d afresh.Delivery) afresh.Delivery {
	if d.Redeliveries > 0 && time.Now().Before(f.excused) {
		d.Redeliveries = 0
	}
	return d
}

// stop ends the feed, once all that was on its way has arrived.
func (r *receiver) stop() {
	r.mu.Lock()
	f := r.feed
	r.feed = nil
	r.mu.Unlock()
	if f == nil {
		return
	}
	r.disturbed = len(f.tags) > 0 || !f.alive()
	if !f.connection.alive() {
		f.connection.socket.Close()
	}
	for _, tag := range f.tags {
		if f.channel.Cancel(tag, false) != nil {
			f.channel.Close()
		}
	}
	f.forwarders.Wait()
	f.retire()
}

// subscribe widens the window with one more consumer on each queue, as a consumer's prefetch cannot be changed.
func (r *receiver) subscribe(ctx context.Context, limit int) error {
	f, err := r.open(ctx, true)
	if err != nil {
		return err
	}
	r.mu.Lock()
	more := max(r.shortfall(f, limit), 0)
	f.window += more
	r.mu.Unlock()
	if more == 0 {
		return nil
	}
	// A refusal would close the channel, and so bring back as redelivered what the other queues had sent.
	if len(r.queues) > 1 {
		a := &admin{connection: f.connection}
		_, err = a.findQueues(r.queues)
		a.close()
	}
	if err == nil {
		err = f.channel.Qos(more, 0, false)
	}
	for i := 0; i < len(r.queues) && err == nil; i++ {
		err = r.consume(f, r.queues[i])
	}
	if err != nil {
		r.stop()
	}
	return err
}

func (r *receiver) consume(f *feed, queue string) error {
	tag := "afresh-" + strconv.Itoa(len(f.tags))
	deliveries, err := f.channel.Consume(queue, tag, false, false, false, false, nil)
	if err != nil {
		return explain(err, "queue", queue)
	}
	f.tags = append(f.tags, tag)
	f.forwarders.Go(func() { r.forward(f, queue, deliveries) })
	return nil
}

// forward ends when the consumer is cancelled, by either side, or its channel closes.
func (r *receiver) forward(f *feed, queue string, deliveries <-chan amqp.Delivery) {
	for raw := range deliveries {
		r.add(f.excusing(f.admit(queue, &raw)))
	}
	r.mu.Lock()
	f.broken = true
	r.mu.Unlock()
	r.add()
}

// poll fetches until there are limit messages or every queue is empty. It takes from each in turn.
func (r *receiver) poll(ctx context.Context, limit int) error {
	f, err := r.open(ctx, false)
	if err != nil {
		return err
	}
	for queues := slices.Clone(r.queues); len(queues) > 0 && ctx.Err() == nil; queues = queues[1:] {
		if fetched, _ := r.counts(); fetched >= limit {
			return nil
		}
		got, err := f.get(queues[0])
		if err != nil {
			return err
		}
		if got.ready > 0 {
			r.add(f.excusing(got.Delivery))
			queues = append(queues, queues[0])
		}
	}
	return ctx.Err()
}
