package afresh_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/local"
)

// A mortal is a process's view of a broker and a ledger. Once it has died, nothing that it does has any effect.
type mortal struct {
	afresh.Broker
	afresh.Ledger
	dead *atomic.Bool
}

func (m mortal) unlessDead(act func() error) error {
	if m.dead.Load() {
		return fs.ErrClosed
	}
	return act()
}

func (m mortal) Send(ctx context.Context, message afresh.Message) error {
	time.Sleep(10 * time.Millisecond)
	return m.unlessDead(func() error { return m.Broker.Send(ctx, message) })
}

func (m mortal) Put(ctx context.Context, queue string, e afresh.Entry, base uint64) error {
	return m.unlessDead(func() error { return m.Ledger.Put(ctx, queue, e, base) })
}

func (m mortal) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	deliveries, err := m.Broker.Receive(ctx, limit, wait)
	for i := range deliveries {
		deliveries[i].Receipt = mortalReceipt{deliveries[i].Receipt, m}
	}
	return deliveries, err
}

type mortalReceipt struct {
	afresh.Receipt
	owner mortal
}

func (r mortalReceipt) Ack(ctx context.Context) error {
	if r.owner.dead.Load() {
		return r.Release(ctx, 0)
	}
	return r.Receipt.Ack(ctx)
}

func TestOnlyTheTaskThatKillsItsWorkerGoesDead(t *testing.T) {
	for _, innocentTakes := range []time.Duration{10 * time.Millisecond, 20 * time.Second} {
		on(t, []string{"broker", "ledger", "fifo"}, func(t *testing.T, b backEnd) {
			manager, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options})
			check(t, err)
			addSeveral(t, manager, 30)
			var finished sync.Map
			crashes := 0
			for began := time.Now(); time.Since(began) < 2*time.Hour; time.Sleep(time.Second) {
				ctx, stop := context.WithTimeout(t.Context(), time.Hour)
				broker, _ := b.queue.(afresh.Broker)
				process, options := mortal{broker, b.options.Ledger, new(atomic.Bool)}, b.options
				if options.Ledger != afresh.NoLedger {
					options.Ledger = process
				}
				job, err := afresh.NewJob(process, afresh.Retry[string]{Options: options, Handle: func(_ context.Context, task afresh.Task[string]) error {
					if task.Key == "7" && !process.dead.Swap(true) {
						crashes++
						stop()
					}
					if time.Sleep(innocentTakes); !process.dead.Load() {
						finished.Store(task.Key, task.Attempt)
					}
					return nil
				}})
				check(t, err)
				_ = job.Run(ctx) // it fails when the process has died
				stop()
			}
			letters := deadLetters(t, manager.Engine)
			wantEqual(t, "dead letters", len(letters), 1)
			wantEqual(t, "the culprit, and few crashes", fmt.Sprint(letters[0].Key, " ", crashes <= 5), "7 true")
			for i := range 30 {
				attempt, _ := finished.Load(fmt.Sprint(i))
				wantEqual(t, fmt.Sprint("task ", i, " finished at its first attempt"), attempt == 1, i != 7)
			}
		})
	}
}

func TestOnlyTheTaskThatKillsItsProcessGoesDeadOnTheEmbeddedStore(t *testing.T) {
	const crashed, dirVariable = 42, "AFRESH_TEST_POISONED_STORE"
	open := func(dir string) (*local.Store, *afresh.Job[string]) {
		store, err := local.Open(dir, nil)
		check(t, err)
		job, err := afresh.NewJob(store.Queue("q"), afresh.Retry[string]{Handle: func(_ context.Context, task afresh.Task[string]) error {
			if task.Key == "7" {
				os.Exit(crashed)
			}
			time.Sleep(20 * time.Millisecond)
			return nil
		}})
		check(t, err)
		return store, job
	}
	if dir := os.Getenv(dirVariable); dir != "" {
		_, job := open(dir)
		check(t, job.Drain(t.Context()))
		return
	}
	dir := t.TempDir()
	store, job := open(dir)
	addSeveral(t, job, 30)
	check(t, store.Close())
	for crashes := 0; ; crashes++ {
		worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		worker.Env = append(os.Environ(), dirVariable+"="+dir)
		output, err := worker.CombinedOutput()
		if err == nil {
			break
		}
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != crashed || crashes > 10 {
			t.Fatalf("after %d crashes: %v\n%s", crashes, err, output)
		}
	}
	store, job = open(dir)
	defer store.Close()
	status, err := job.Status(t.Context())
	check(t, err)
	wantEqual(t, "succeeded and dead", fmt.Sprint(status.Succeeded, status.Dead), "29 1")
	wantEqual(t, "the cause", strings.Contains(get(t, job.Engine, "7").Error, "ran alone"), true)
}

// longPolls ends each Receive after 20 s, as SQS does, and counts those that are open.
type longPolls struct {
	afresh.Broker
	open *atomic.Int32
}

func (p longPolls) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	p.open.Add(1)
	defer p.open.Add(-1)
	polling, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	deliveries, _ := p.Broker.Receive(polling, limit, wait)
	time.Sleep(10 * time.Millisecond)
	return deliveries, ctx.Err()
}

func TestSuspectsLastRunsLeaveNoPollOpen(t *testing.T) {
	on(t, []string{"broker"}, func(t *testing.T, b backEnd) {
		manager, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options})
		check(t, err)
		addSeveral(t, manager, 1)
		var openAtCrash []int32
		for range 6 {
			ctx, stop := context.WithTimeout(t.Context(), time.Hour)
			polls := longPolls{b.queue.(afresh.Broker), new(atomic.Int32)}
			process := mortal{Broker: polls, dead: new(atomic.Bool)}
			job, err := afresh.NewJob(process, afresh.Retry[string]{Options: b.options, Handle: func(context.Context, afresh.Task[string]) error {
				time.Sleep(time.Millisecond)
				openAtCrash = append(openAtCrash, polls.open.Load())
				process.dead.Store(true)
				stop()
				return nil
			}})
			check(t, err)
			_ = job.Run(ctx) // it fails when the process has died
			stop()
		}
		wantEqual(t, "crashes", len(openAtCrash), 5)
		wantEqual(t, "polls open at the last two", fmt.Sprint(openAtCrash[3:]), "[0 0]")
	})
}
