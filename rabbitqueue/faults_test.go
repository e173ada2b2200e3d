package rabbitqueue_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/rabbitqueue"
)

// moveAgain is how many milliseconds the broker waits before it tries again to move a message out of a delay queue.
const moveAgain = "dead_letter_worker_publisher_confirm_timeout"

func setMoveAgain(t *testing.T, node *rig.RabbitNode, value string) {
	node.Eval(t, "application:set_env(rabbit, "+moveAgain+", "+value+")")
}

// This comes first, while the nodes have few queues to recover.
func TestWaitingRetriesSurviveAKilledBroker(t *testing.T) {
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		const tasks = 1000
		q, _ := openNew(t, node)
		time.Sleep(2 * time.Second) // RabbitMQ confirms a new queue before it is on disk
		w := newWorker(t, q, "10s", 1, afresh.Options{})
		start(t, w.Engine)
		add(t, w.Job, tasks, []byte("x"))
		w.awaitRuns(t, tasks)
		rig.Eventually(t, "the retries to be stored", func() bool {
			stats, err := q.Stats(t.Context())
			return err == nil && stats.Running == 0
		})
		node.Kill(t)
		_, finished := w.counts()
		t.Logf("%d retries were waiting", tasks-finished)
		if err := w.Add(t.Context(), "", nil); err == nil || strings.Contains(err.Error(), rig.RabbitPassword) {
			t.Errorf("without a broker, Add gave %v", err)
		}
		node.Restart(t, moveAgain+" 3000")
		defer setMoveAgain(t, node, "180000")
		if got := node.Eval(t, "application:get_env(rabbit, "+moveAgain+", unset)"); got != "3000" {
			t.Fatalf("the node's setting is %s", got)
		}
		w.awaitFinished(t, tasks)
	})
}

func TestABlockedBrokerHoldsUpNoCaller(t *testing.T) {
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, _ := openNew(t, node)
		w := newWorker(t, q, "1s", 0, afresh.Options{})
		add(t, w.Job, 5, nil)
		lift := node.Alarm(t)

		// Together these are more than the kernel would buffer.
		var adders sync.WaitGroup
		for range 32 {
			adders.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
				defer cancel()
				_ = w.Add(ctx, "", make([]byte, 1<<20)) // the first may get through
			})
		}
		adders.Wait()
		rig.Eventually(t, "Add to name the alarm", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			err := w.Add(ctx, "", make([]byte, 1<<20))
			if err == nil {
				err = w.Add(ctx, "", nil)
			}
			return err != nil && strings.Contains(err.Error(), "memory")
		})
		start(t, w.Engine)
		w.awaitFinished(t, 5)

		lift()
		rig.Eventually(t, "Add to work again", func() bool { return w.Add(t.Context(), "", nil) == nil })
		w.awaitFinished(t, 6)
	})
}

func TestADeletedWorkQueueStrandsNothing(t *testing.T) {
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		setMoveAgain(t, node, "500")
		defer setMoveAgain(t, node, "180000")
		a, name := openNew(t, node)
		b, _ := openNew(t, node)
		workerA, workerB := newWorker(t, a, "3s", 1, afresh.Options{}), newWorker(t, b, "3s", 1, afresh.Options{})
		start(t, workerA.Engine)
		start(t, workerB.Engine)
		add(t, workerA.Job, 100, nil)
		workerA.awaitRuns(t, 100)
		rig.Eventually(t, "the retries to be stored", func() bool {
			stats, err := a.Stats(t.Context())
			return err == nil && stats.Running == 0
		})
		_, err := node.Channel(t).QueueDelete(name, false, false, false)
		check(t, err)

		add(t, workerB.Job, 100, nil)
		workerB.awaitFinished(t, 100)
		if err := workerA.Add(t.Context(), "", nil); !errors.Is(err, rabbitqueue.ErrMissing) {
			t.Errorf("without a work queue, Add gave %v", err)
		}
		_, err = rabbitqueue.Create(t.Context(), node.URL(name), rabbitqueue.Options{})
		check(t, err)
		workerA.awaitFinished(t, 100)
	})
}

func TestJitteredRetriesAddNoQueues(t *testing.T) {
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		const tasks, count = 10_000, "length(rabbit_amqqueue:list())"
		q, _ := openNew(t, node)
		before := node.Eval(t, count)
		w := newWorker(t, q, "10m", 1, afresh.Options{Jitter: 1})
		start(t, w.Engine)
		add(t, w.Job, tasks, nil)
		w.awaitRuns(t, tasks)
		awaitStats(t, q, tasks, 0)
		if runs, _ := w.counts(); node.Eval(t, count) != before || runs != tasks {
			t.Errorf("there were %d runs, and %s queues became %s", runs, before, node.Eval(t, count))
		}
	})
}

func TestCutLinksLoseNothing(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		const tasks = 600
		relay := node.Relay(t)
		q := open(t, relay.URL(rig.Name("orders")), rabbitqueue.Options{})
		w := newWorker(t, q, "0, 1s", 2, afresh.Options{})
		add(t, w.Job, tasks, nil)
		start(t, w.Engine)
		for _, runs := range []int{100, 700, 1300} {
			w.awaitRuns(t, runs)
			relay.Cut()
		}
		w.awaitFinished(t, tasks)
	})
}

func TestAReceiptFromALostConnectionAcksNothing(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		relay, name := node.Relay(t), rig.Name("orders")
		q := open(t, relay.URL(name), rabbitqueue.Options{})
		receive := func() (got []afresh.Delivery) {
			rig.Eventually(t, "the message", func() bool {
				got, _ = q.Receive(t.Context(), 1, true) // it fails until the cut is noticed
				return len(got) > 0
			})
			return got
		}
		check(t, q.Send(t.Context(), afresh.Message{Body: []byte("x")}))
		old := receive()[0]
		relay.Cut()
		again := receive()[0]
		if err := old.Ack(t.Context()); err == nil {
			t.Error("an old receipt was accepted")
		}
		// Only another process is told of redeliveries: this one knows that it has not crashed.
		check(t, q.Close())
		q = open(t, node.URL(name), rabbitqueue.Options{})
		if last := receive()[0]; old.Redeliveries != 0 || again.Redeliveries != 0 || last.Redeliveries != 2 {
			t.Errorf("the redeliveries were %d, %d and %d", old.Redeliveries, again.Redeliveries, last.Redeliveries)
		}
	})
}

func TestASilentConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		relay := node.Relay(t)
		q := open(t, relay.URL(rig.Name("orders"))+"&heartbeat=3", rabbitqueue.Options{})
		w := newWorker(t, q, "1s", 0, afresh.Options{})
		check(t, w.Add(t.Context(), "before", nil))
		relay.Forget()
		check(t, w.Add(t.Context(), "after", nil))
		check(t, w.Drain(t.Context()))
		if _, finished := w.counts(); finished != 2 {
			t.Errorf("%d tasks finished, want 2", finished)
		}
	})
}

func TestOnlyTheReturnedMessageFails(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		const each = 200
		q, name := openNew(t, node)
		ch := node.Channel(t)
		_, err := ch.QueueDelete(name, false, false, false)
		check(t, err)
		var senders sync.WaitGroup
		for i := range 2 * each {
			senders.Go(func() {
				dead := i%2 == 0
				if err := q.Send(t.Context(), afresh.Message{Body: []byte("same"), Dead: dead}); dead != (err == nil) {
					t.Errorf("with Dead %v, Send gave %v", dead, err)
				}
			})
		}
		senders.Wait()
		if n := depth(t, ch, name+"-dead"); n != each {
			t.Errorf("%d messages arrived, want %d", n, each)
		}

		_, err = ch.QueueDelete(name+".wait.2h", false, false, false)
		check(t, err)
		late := afresh.Message{Due: time.Now().Add(3 * time.Hour)}
		if first, second := q.Send(t.Context(), late), q.Send(t.Context(), late); first == nil || second != nil {
			t.Errorf("sending to a deleted delay queue gave %v, then %v", first, second)
		}
	})
}

func TestAnOversizedMessageFailsAlone(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, _ := openNew(t, node)
		w := newWorker(t, q, "1s", 1, afresh.Options{})
		var large sync.WaitGroup
		for range 4 {
			large.Go(func() {
				if err := w.Add(t.Context(), "", make([]byte, rig.RabbitMaxMessage+1)); !errors.Is(err, afresh.ErrTooLarge) {
					t.Errorf("over the limit, Add gave %v", err)
				}
			})
		}
		add(t, w.Job, 300, nil)
		large.Wait()
		check(t, w.Add(t.Context(), "", make([]byte, rig.RabbitMaxMessage)))
		start(t, w.Engine)
		w.awaitFinished(t, 301)
		if runs, _ := w.counts(); runs != 602 {
			t.Errorf("there were %d runs, want 602", runs)
		}
	})
}
