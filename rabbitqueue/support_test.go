package rabbitqueue_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/rabbitqueue"
)

var errDown = errors.New("the partner is down")

// onEachVersion runs a test on both nodes at once. Unless the caller is parallel, it has the nodes to itself.
func onEachVersion(t *testing.T, test func(*testing.T, *rig.RabbitNode)) {
	for _, version := range []rig.RabbitVersion{rig.RabbitMQ3, rig.RabbitMQ4} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(t, rig.RabbitMQ(t, version))
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logger(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

// open creates a queue and opens it.
func open(t testing.TB, url string, o rabbitqueue.Options) *rabbitqueue.Queue {
	t.Helper()
	if o.Logger == nil {
		o.Logger = logger(t)
	}
	_, err := rabbitqueue.Create(t.Context(), url, o)
	check(t, err)
	q, err := rabbitqueue.Open(t.Context(), url, o)
	check(t, err)
	t.Cleanup(func() { check(t, q.Close()) })
	return q
}

func openNew(t testing.TB, node *rig.RabbitNode) (q *rabbitqueue.Queue, name string) {
	t.Helper()
	name = rig.Name("orders")
	return open(t, node.URL(name), rabbitqueue.Options{}), name
}

// A worker is a job whose handler fails the first attempts of each task, and keeps a record of its runs.
type worker struct {
	*afresh.Job[[]byte]
	mu       sync.Mutex
	runs     []afresh.Task[[]byte]
	failed   map[string][]time.Time // when each attempt first failed
	finished map[string]bool
}

func newWorker(t testing.TB, q afresh.Queue, schedule string, failures int, o afresh.Options) *worker {
	t.Helper()
	w := &worker{failed: map[string][]time.Time{}, finished: map[string]bool{}}
	waits := afresh.MustParseSchedule(schedule)
	o.Logger = logger(t)
	var err error
	w.Job, err = afresh.NewJob(q, afresh.Retry[[]byte]{
		Schedule: waits, Options: o,
		Handle: func(_ context.Context, task afresh.Task[[]byte]) error {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.runs = append(w.runs, task)
			failed := w.failed[task.Key]
			if before := task.Attempt - 2; before >= 0 && time.Since(failed[before]) < waits[before] {
				t.Errorf("attempt %d of %s ran early, after %v", task.Attempt, task.Key, time.Since(failed[before]))
			}
			if task.Attempt > failures {
				w.finished[task.Key] = true
				return nil
			}
			if len(failed) < task.Attempt {
				w.failed[task.Key] = append(failed, time.Now())
			}
			return errDown
		},
	})
	check(t, err)
	return w
}

// start runs a job until stop is called or the test ends.
func start(t testing.TB, job *afresh.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := job.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// add adds n tasks from 64 goroutines.
func add(t testing.TB, job *afresh.Job[[]byte], n int, payload []byte) {
	var adders sync.WaitGroup
	for first := range 64 {
		adders.Go(func() {
			for i := first; i < n; i += 64 {
				if err := job.Add(t.Context(), "", payload); err != nil {
					t.Error(err)
				}
			}
		})
	}
	adders.Wait()
}

func (w *worker) counts() (runs, finished int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.runs), len(w.finished)
}

func (w *worker) awaitRuns(t testing.TB, n int) []afresh.Task[[]byte] {
	t.Helper()
	rig.Eventually(t, "the tasks to run", func() bool { runs, _ := w.counts(); return runs >= n })
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[:len(w.runs):len(w.runs)]
}

func (w *worker) awaitFinished(t testing.TB, n int) {
	t.Helper()
	rig.Eventually(t, "the tasks to finish", func() bool { _, finished := w.counts(); return finished >= n })
}

func awaitStats(t testing.TB, q afresh.Queue, waiting, dead int) {
	t.Helper()
	rig.Eventually(t, "the queue's counts", func() bool {
		stats, err := q.Stats(t.Context())
		check(t, err)
		return stats.Waiting == waiting && stats.Running == 0 && stats.Dead == dead
	})
}

func deadLetters(t testing.TB, job *afresh.Engine) (letters []afresh.Info) {
	t.Helper()
	for info, err := range job.List(t.Context(), afresh.Filter{State: afresh.Dead}) {
		check(t, err)
		letters = append(letters, info)
	}
	return letters
}

// publish plays another producer.
func publish(t testing.TB, ch *amqp.Channel, exchange, key string, p amqp.Publishing) {
	t.Helper()
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, p)
	if check(t, err); !confirm.Wait() {
		t.Fatal("the broker refused a message")
	}
}

// get plays another consumer, and leaves the message unacknowledged.
func get(t testing.TB, ch *amqp.Channel, queue string) (d amqp.Delivery) {
	t.Helper()
	rig.Eventually(t, "a message in "+queue, func() (found bool) {
		var err error
		d, found, err = ch.Get(queue, false)
		check(t, err)
		return found
	})
	return d
}

func depth(t testing.TB, ch *amqp.Channel, queue string) int {
	t.Helper()
	found, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	check(t, err)
	return found.Messages
}
