package afresh_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

// dice are a seeded source of faults, which calm turns off.
type dice struct {
	mu   sync.Mutex
	rand *rand.Rand
	calm atomic.Bool
}

func (d *dice) n(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.IntN(n)
}

func (d *dice) oneIn(n int) bool { return !d.calm.Load() && d.n(n) == 0 }

func (d *dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.n(int(limit))) }

// A host is one process's view of a shared broker and ledger. Any call may be slow, lose its reply,
// or be the process's last, just before or after it takes effect.
type host struct {
	afresh.Broker
	afresh.Ledger
	dice    *dice
	crashed atomic.Bool
}

func (h *host) call(act func() error) error {
	if time.Sleep(h.dice.upTo(20 * time.Millisecond)); h.dice.oneIn(150) {
		time.Sleep(3 * time.Minute) // longer than a lease
	}
	if h.dice.oneIn(60) {
		h.crashed.Store(true)
	}
	if h.crashed.Load() {
		return fs.ErrClosed
	}
	err := act()
	switch {
	case h.dice.oneIn(60):
		h.crashed.Store(true)
		return fs.ErrClosed
	case h.dice.oneIn(30):
		return errors.New("the reply was lost")
	}
	return err
}

func (h *host) Get(ctx context.Context, queue, key string) (e afresh.Entry, err error) {
	err = h.call(func() (err error) {
		e, err = h.Ledger.Get(ctx, queue, key)
		return err
	})
	return e, err
}

func (h *host) Put(ctx context.Context, queue string, e afresh.Entry, base uint64) error {
	return h.call(func() error { return h.Ledger.Put(ctx, queue, e, base) })
}

func (h *host) Send(ctx context.Context, m afresh.Message) error {
	return h.call(func() error {
		if h.dice.oneIn(10) {
			_ = h.Broker.Send(ctx, m)
		}
		return h.Broker.Send(ctx, m)
	})
}

func (h *host) Receive(ctx context.Context, limit int, wait bool) ([]afresh.Delivery, error) {
	if h.crashed.Load() {
		return nil, fs.ErrClosed
	}
	deliveries, err := h.Broker.Receive(ctx, limit, wait)
	for i, d := range deliveries {
		if h.dice.oneIn(10) {
			// Its visibility lapses, so two workers hold the same message, and either can delete it.
			_ = d.Release(ctx, h.dice.upTo(time.Second))
		}
		deliveries[i].Receipt = hostReceipt{h, d.Receipt}
	}
	return deliveries, err
}

type hostReceipt struct {
	host *host
	afresh.Receipt
}

func (r hostReceipt) end(ctx context.Context, act func() error) error {
	err := r.host.call(act)
	if err != nil {
		_ = r.Receipt.Release(ctx, 30*time.Second) // as its visibility would
	}
	return err
}

func (r hostReceipt) Ack(ctx context.Context) error {
	return r.end(ctx, func() error { return r.Receipt.Ack(ctx) })
}

func (r hostReceipt) Release(ctx context.Context, wait time.Duration) error {
	return r.end(ctx, func() error { return r.Receipt.Release(ctx, wait) })
}

// A world is hosts that share a broker and a ledger, and what they were told and did.
type world struct {
	t      *testing.T
	dice   *dice
	broker *afreshtest.Broker
	ledger *afreshtest.Ledger

	mu       sync.Mutex
	accepted map[string]bool
	told     map[string]map[afresh.State]bool // by Resolve, Cancel and callbacks
	called   map[string]bool
}

func (w *world) tell(key string, verdict afresh.State, callback bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.told[key] == nil {
		w.told[key] = map[afresh.State]bool{}
	}
	w.told[key][verdict] = true
	w.called[key] = w.called[key] || callback
}

// newProcess returns the job as a process that has just started sees it.
func (w *world) newProcess() *afresh.Job[string] {
	h := &host{Broker: w.broker, Ledger: w.ledger, dice: w.dice}
	callback := func(_ context.Context, task afresh.Task[string], o afresh.Outcome) error {
		if task.Payload != "payload of "+task.Key {
			w.t.Errorf("the callback of %s got %q", task.Key, task.Payload)
		}
		if w.dice.oneIn(5) {
			return errDown
		}
		w.tell(task.Key, o.Verdict, true)
		return nil
	}
	job, err := afresh.NewPoll(afresh.Broker(h), afresh.Poll[string]{
		Schedule: afresh.MustParseSchedule("10s, 20s, 20m"), OnSuccess: callback, OnFailure: callback, Unanswered: new(1),
		Options: afresh.Options{Ledger: h, Logger: quiet},
		Key:     func(task afresh.Task[string]) (string, error) { return task.Payload[len("payload of "):], nil },
		Check: func(_ context.Context, task afresh.Task[string]) (afresh.Answer, error) {
			if time.Since(task.Added) < 10*time.Second {
				w.t.Errorf("%s was asked early", task.Key)
			}
			if time.Sleep(w.dice.upTo(2 * time.Second)); w.dice.oneIn(4) {
				return afresh.Answer{}, errDown
			}
			return []afresh.Answer{afresh.Success(""), afresh.Failure(""), {}, {}}[w.dice.n(4)], nil
		},
	})
	check(w.t, err)
	return job
}

func (w *world) act(key string) {
	time.Sleep(w.dice.upTo([]time.Duration{30 * time.Millisecond, 40 * time.Second, 10 * time.Minute}[w.dice.n(3)]))
	ctx, job := w.t.Context(), w.newProcess()
	var err error
	switch choice := w.dice.n(10); choice {
	case 0:
		if job.Cancel(ctx, key) == nil {
			w.tell(key, afresh.Cancelled, false)
		}
		return
	case 1, 2:
		answer := []afresh.Answer{afresh.Success(""), afresh.Failure("")}[choice-1]
		if job.Resolve(ctx, key, answer) == nil {
			w.tell(key, answer.Verdict, false)
		}
		return
	case 3:
		_, _ = job.Replay(ctx, afresh.Selection{Keys: []string{key}})
		return
	case 4, 5:
		err = w.broker.Send(ctx, afresh.Message{Body: []byte("payload of " + key), Group: key})
	default:
		err = job.Add(ctx, key, "payload of "+key)
	}
	if err == nil || errors.Is(err, afresh.ErrExists) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.accepted[key] = true
	}
}

func (w *world) play() {
	var workers, actors sync.WaitGroup
	ctx, stop := context.WithCancel(w.t.Context())
	defer workers.Wait()
	defer stop()
	for range 3 {
		workers.Go(func() {
			for ctx.Err() == nil {
				_ = w.newProcess().Run(ctx) // it returns when the process crashes
			}
		})
	}
	for key := range 8 {
		for range 4 {
			actors.Go(func() { w.act(fmt.Sprint("key", key)) })
		}
	}
	actors.Wait()
	time.Sleep(time.Hour)
	w.dice.calm.Store(true)
	time.Sleep(2 * time.Hour)
	job := w.newProcess()
	_, err := job.Replay(ctx, afresh.Selection{All: true})
	check(w.t, err)
	pass(2 * time.Hour)

	for key := range w.accepted {
		info := get(w.t, job.Engine, key)
		told := maps.Equal(w.told[key], map[afresh.State]bool{info.State: true})
		if cancelled := info.State == afresh.Cancelled; info.CallbackPending || cancelled == w.called[key] || !told && (!cancelled || len(w.told[key]) > 0) {
			w.t.Errorf("%s: told %v, called back %v, and the ledger has %+v", key, w.told[key], w.called[key], info)
		}
	}
	status, err := job.Status(ctx)
	check(w.t, err)
	wantEqual(w.t, "listed dead letters, and messages left", fmt.Sprint(len(deadLetters(w.t, job.Engine)), status.Waiting+status.Running), "0 0")
}

// The seed fixes the faults' odds and order, though not how goroutines interleave.
func TestEveryAcceptedKeyGetsExactlyOneVerdictWhateverFails(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{
					t: t, dice: &dice{rand: rand.New(rand.NewPCG(seed, 0))}, ledger: afreshtest.NewLedger(),
					broker:   afreshtest.NewBroker([]afresh.Traits{likeSQS, likeSQS, likeFIFO}[seed%3]),
					accepted: map[string]bool{}, told: map[string]map[afresh.State]bool{}, called: map[string]bool{},
				}
				w.play()
			})
		})
	}
}
