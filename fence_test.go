package afresh_test

import (
	"context"
	"fmt"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

// A watchedLedger counts calls, and lets a test stand in the way of each.
type watchedLedger struct {
	afresh.Ledger
	reads, writes atomic.Int64
	before        func(write int64) error // write is 0 for a read
}

func (l *watchedLedger) Get(ctx context.Context, queue, key string) (afresh.Entry, error) {
	l.reads.Add(1)
	if err := l.before(0); err != nil {
		return afresh.Entry{}, err
	}
	return l.Ledger.Get(ctx, queue, key)
}

func (l *watchedLedger) Put(ctx context.Context, queue string, e afresh.Entry, base uint64) error {
	if err := l.before(l.writes.Add(1)); err != nil {
		return err
	}
	return l.Ledger.Put(ctx, queue, e, base)
}

// A doublingBroker delivers every delayed message twice.
type doublingBroker struct{ afresh.Broker }

func (b doublingBroker) Send(ctx context.Context, m afresh.Message) error {
	if err := b.Broker.Send(ctx, m); err != nil || time.Until(m.Due) < time.Minute {
		return err
	}
	m.Due = m.Due.Add(-time.Millisecond)
	return b.Broker.Send(ctx, m)
}

func TestLedgerTakesTwoWritesAnAttemptAndNoneForAHop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := &watchedLedger{Ledger: afreshtest.NewLedger(), before: func(int64) error { return nil }}
		job := newDiary().startPoll(t, broker(likeSQS, ledger), afresh.Poll[string]{Schedule: afresh.MustParseSchedule("2h x3"), Check: alwaysPending})
		check(t, job.Add(t.Context(), "k", ""))
		pass(day)
		// One of each for Add, a read and two writes for each enquiry, and a write for the callback.
		wantEqual(t, "reads and writes", fmt.Sprint(ledger.reads.Load(), ledger.writes.Load()), "4 8")
	})
}

func TestDuplicatesEndAtTheFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, d := broker(likeSQS, afreshtest.NewLedger()), newDiary()
		b.queue = doublingBroker{afreshtest.NewBroker(likeSQS)}
		poll := afresh.Poll[string]{Check: func(context.Context, afresh.Task[string]) (afresh.Answer, error) {
			time.Sleep(time.Second)
			return afresh.Pending("p"), nil
		}}
		d.startPoll(t, b, poll)
		job := d.startPoll(t, b, poll)
		check(t, job.Add(t.Context(), "k", ""))
		pass(day)
		d.want(t, "1m:1 3m1s:2 6m2s:3 6m3s:failed/exhausted/p")
		status, err := job.Status(t.Context())
		check(t, err)
		wantEqual(t, "messages left", status.Waiting+status.Running, 0)
	})
}

func TestStalledWorkersLateWriteIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stall atomic.Bool
		ledger := &watchedLedger{Ledger: afreshtest.NewLedger(), before: func(write int64) error {
			if write > 0 && stall.Swap(false) {
				time.Sleep(time.Hour)
			}
			return nil
		}}
		b, d := broker(likeSQS, ledger), newDiary()
		b.queue = doublingBroker{afreshtest.NewBroker(likeSQS)}
		var asked atomic.Int64
		job := d.startPoll(t, b, afresh.Poll[string]{Check: func(context.Context, afresh.Task[string]) (afresh.Answer, error) {
			if time.Sleep(time.Second); asked.Add(1) == 1 {
				stall.Store(true)
				return afresh.Failure("stale"), nil
			}
			return afresh.Success("fresh"), nil
		}})
		check(t, job.Add(t.Context(), "k", ""))
		pass(day)
		wantEqual(t, "state", get(t, job.Engine, "k").State, afresh.Succeeded)
		got := d.all()
		wantEqual(t, "what followed the first enquiry", fmt.Sprint(got[1:]), "[2m10s:1 2m11s:succeeded/answered/fresh]")
	})
}

func TestTasksWaitAndUseNoStepsWhileTheLedgerIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		ledger := &watchedLedger{Ledger: afreshtest.NewLedger(), before: func(int64) error {
			if down.Load() {
				return errDown
			}
			return nil
		}}
		d := newDiary()
		job := d.startPoll(t, broker(likeSQS, ledger), afresh.Poll[string]{Check: alwaysPending})
		check(t, job.Add(t.Context(), "k", ""))
		pass(0)
		down.Store(true)
		wantError(t, job.Add(t.Context(), "other", ""), errDown)
		pass(time.Hour)
		d.want(t, "")
		down.Store(false)
		pass(time.Hour)
		wantEqual(t, "three enquiries and a callback", len(d.all()), 4)
	})
}

func TestTaskThatItsLedgerDoesNotKnowIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, d := broker(likeSQS, afreshtest.NewLedger()), newDiary()
		r := afresh.Retry[string]{Schedule: afresh.After(time.Minute), Handle: alwaysFails, Options: b.options}
		first, err := afresh.NewJob(b.queue, r)
		check(t, err)
		check(t, first.Add(t.Context(), "k", ""))
		check(t, first.Drain(t.Context()))

		b.options.Ledger, r.Handle = afreshtest.NewLedger(), succeeds
		job := d.startJob(t, b, r)
		pass(time.Hour)
		_, err = job.Replay(t.Context(), afresh.Selection{Error: "same ledger"})
		wantError(t, err, afresh.ErrConflict) // it may have had its verdict
		_, err = job.Replay(t.Context(), afresh.Selection{Keys: []string{"k"}})
		check(t, err)
		pass(time.Hour)
		d.want(t, "1h:1")
	})
}

// noIDs is a broker whose producers give no message ids.
type noIDs struct{ afresh.Broker }

func (b noIDs) Receive(ctx context.Context, n int, w bool) ([]afresh.Delivery, error) {
	ds, err := b.Broker.Receive(ctx, n, w)
	for i := range ds {
		if len(ds[i].State) == 0 {
			ds[i].ID = ""
		}
	}
	return ds, err
}

// dying applies one Put and then plays a dead process.
type dying struct {
	afresh.Ledger
	dead bool
}

func (l *dying) Put(ctx context.Context, q string, e afresh.Entry, base uint64) error {
	if !l.dead {
		_ = l.Ledger.Put(ctx, q, e, base)
	}
	l.dead = true
	return fs.ErrClosed
}

func TestCallbackOfAKeyResolvedBeforeItsMessageSurvivesACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger := afreshtest.NewLedger()
		b := backEnd{noIDs{afreshtest.NewBroker(afresh.Traits{Name: "q"})}, afresh.Options{Logger: quiet, Ledger: ledger}}
		d := newDiary()
		key := func(t afresh.Task[string]) (string, error) { return t.Payload, nil }
		first, err := afresh.NewPoll(b.queue, afresh.Poll[string]{Schedule: afresh.After(time.Minute), Key: key, Check: alwaysPending,
			OnSuccess: d.callback, Options: afresh.Options{Logger: quiet, Ledger: &dying{Ledger: ledger}}})
		check(t, err)
		admin := newJob(t, b.queue, afresh.Retry[string]{Options: b.options})
		check(t, admin.Resolve(t.Context(), "k", afresh.Success("paid")))
		produce(t, b, afresh.Message{Body: []byte("k")})
		_ = first.Drain(t.Context())
		job := d.startPoll(t, b, afresh.Poll[string]{Key: key, Check: alwaysPending})
		pass(day)
		s := status(t, job.Engine)
		if len(d.all()) == 0 {
			t.Fatalf("no callback; pending=%v queue=%+v", get(t, job.Engine, "k").CallbackPending, s.Stats)
		}
	})
}

type slowPut struct {
	afresh.Ledger
	n atomic.Int32
}

func (l *slowPut) Put(ctx context.Context, q string, e afresh.Entry, base uint64) error {
	if l.n.Add(1) == 1 {
		time.Sleep(time.Second)
	}
	return l.Ledger.Put(ctx, q, e, base)
}

func TestRetryUsesOneStepEvenIfTheWorkerIsQuicker(t *testing.T) {
	on(t, []string{"ledger"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startPoll(t, b, afresh.Poll[string]{Schedule: afresh.After(time.Hour, time.Hour), Check: alwaysPending})
		check(t, job.Add(t.Context(), "k", "a"))
		admin := newJob(t, b.queue, afresh.Retry[string]{Options: afresh.Options{Logger: quiet, Ledger: &slowPut{Ledger: b.options.Ledger}}})
		_, err := admin.Retry(t.Context(), afresh.Selection{Keys: []string{"k"}})
		check(t, err)
		pass(time.Minute)
		d.want(t, "0s:a1")
	})
}
