package dynamoledger_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
)

// A payment is a poll of three enquiries on a broker, with its ledger in DynamoDB.
type payment struct {
	*afresh.Job[string]
	fixture fixture
	broker  *countingBroker

	mu        sync.Mutex
	enquiries []int
	callbacks []afresh.State
}

type countingBroker struct {
	*afreshtest.Broker
	sends atomic.Int32
}

func (b *countingBroker) Send(ctx context.Context, m afresh.Message) error {
	b.sends.Add(1)
	return b.Broker.Send(ctx, m)
}

// Receive holds a message until the one before it is settled. One that overtook the write which names it
// would cost requests, and the counts would vary.
func (b *countingBroker) Receive(ctx context.Context, _ int, wait bool) ([]afresh.Delivery, error) {
	got, err := b.Broker.Receive(ctx, 1, wait)
	for len(got) > 0 && ctx.Err() == nil {
		if stats, _ := b.Stats(ctx); stats.Running == 1 {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return got, err
}

// newPayment makes a poll that succeeds at enquiry paidAt, on a broker that delays by 20 ms at most.
func newPayment(t *testing.T, wait time.Duration, paidAt int) *payment {
	t.Helper()
	p := &payment{
		fixture: newFixture(t, rig.Dynalite(t)),
		broker:  &countingBroker{Broker: afreshtest.NewBroker(afresh.Traits{Name: "payments", MaxDelay: 20 * time.Millisecond})},
	}
	callback := func(_ context.Context, _ afresh.Task[string], o afresh.Outcome) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.callbacks = append(p.callbacks, o.Verdict)
		return nil
	}
	var err error
	p.Job, err = afresh.NewPoll(p.broker, afresh.Poll[string]{
		Schedule: afresh.After(wait, wait, wait),
		Check: func(_ context.Context, task afresh.Task[string]) (afresh.Answer, error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.enquiries = append(p.enquiries, task.Attempt); task.Attempt == paidAt {
				return afresh.Success("paid"), nil
			}
			return afresh.Pending("pending"), nil
		},
		OnSuccess: callback, OnFailure: callback,
		Options: afresh.Options{Ledger: p.fixture.Ledger, Logger: slog.New(slog.DiscardHandler)},
	})
	must(t, err)
	return p
}

// work runs the job until its broker is empty, and checks what it did.
func (p *payment) work(t *testing.T, verdict afresh.State, enquiries ...int) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	defer worker.Wait()
	defer stop()
	worker.Go(func() {
		if err := p.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	rig.Eventually(t, "an empty queue", func() bool {
		stats, err := p.broker.Stats(ctx)
		return err == nil && stats.Waiting+stats.Running == 0
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.enquiries, enquiries) || !slices.Equal(p.callbacks, []afresh.State{verdict}) {
		t.Errorf("got enquiries %v and callbacks %v, want %v and one for %s", p.enquiries, p.callbacks, enquiries, verdict)
	}
}

// aboutTask tells a task's requests from those for the pause switch.
func aboutTask(c rig.Call) bool { return strings.Contains(string(c.Raw), "task#") }

// wantRequests checks the task's requests since the last check.
func (p *payment) wantRequests(t *testing.T, what string, reads, writes int) {
	t.Helper()
	got := map[string]int{}
	for _, c := range p.fixture.em.Calls() {
		if aboutTask(c) {
			got[c.Action]++
		}
	}
	p.fixture.em.Reset()
	if got["GetItem"] != reads || got["PutItem"] != writes {
		t.Errorf("%s took %v, want %d reads and %d writes", what, got, reads, writes)
	}
}

// These are the figures in docs/dynamodb.md.
func TestRequestsPerTask(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		wait          time.Duration
		enquiries     []int
		reads, writes int
	}{
		"one enquiry":          {time.Millisecond, []int{1}, 1, 3},
		"three enquiries":      {time.Millisecond, []int{1, 2, 3}, 3, 7},
		"three, and many hops": {2 * time.Second, []int{1, 2, 3}, 3, 7},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPayment(t, c.wait, len(c.enquiries))
			must(t, p.Add(t.Context(), "txn", "payload"))
			p.wantRequests(t, "Add", 1, 1)
			p.work(t, afresh.Succeeded, c.enquiries...)
			p.wantRequests(t, "the work", c.reads, c.writes)
			if c.wait > time.Second && p.broker.sends.Load() <= 3 {
				t.Error("the task never hopped")
			}
		})
	}
}

func TestRequestsByKey(t *testing.T) {
	t.Parallel()
	ctx, p := t.Context(), newPayment(t, time.Millisecond, 0)
	must(t, p.Add(ctx, "txn", "payload"))
	must(t, p.Add(ctx, "other", "payload"))
	p.fixture.em.Reset()
	if err := p.Add(ctx, "txn", "payload"); !errors.Is(err, afresh.ErrExists) {
		t.Errorf("a second Add: %v", err)
	}
	p.wantRequests(t, "a second Add", 1, 0)
	_, err := p.Get(ctx, "txn")
	must(t, err)
	p.wantRequests(t, "Get", 1, 0)
	must(t, p.Resolve(ctx, "txn", afresh.Failure("declined")))
	p.wantRequests(t, "Resolve", 1, 1)
	must(t, p.Cancel(ctx, "other"))
	p.wantRequests(t, "Cancel", 1, 1)
	p.work(t, afresh.Failed)
	p.wantRequests(t, "a callback and two outdated messages", 3, 2)
}

func TestFaultsOfTheLedgerUseNoSteps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		action string
		fault  rig.Fault
	}{
		"unreachable":      {"", rig.Fault{Status: 503}},
		"throttled writes": {"PutItem", rig.Fault{Throttle: true}},
		"lost replies":     {"PutItem", rig.Fault{DropReply: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPayment(t, time.Millisecond, 0)
			must(t, p.Add(t.Context(), "txn", "payload"))
			var faults atomic.Int32
			p.fixture.em.Inject(func(call rig.Call) rig.Fault {
				// Four calls fail, each tried three times by the SDK: more than the schedule has steps.
				if !aboutTask(call) || !strings.HasPrefix(call.Action, c.action) || faults.Add(1) > 12 {
					return rig.Fault{}
				}
				p.mu.Lock()
				defer p.mu.Unlock()
				if len(p.enquiries) > 0 {
					t.Error("the partner was asked while the ledger was down")
				}
				return c.fault
			})
			p.work(t, afresh.Failed, 1, 2, 3)
			if faults.Load() <= 12 {
				t.Errorf("only %d requests met a fault", faults.Load())
			}
		})
	}
}

func TestAddRefusesWhatTheTableCouldNotKeep(t *testing.T) {
	t.Parallel()
	p := newPayment(t, time.Millisecond, 3)
	if err := p.Add(t.Context(), "txn", strings.Repeat("x", 350<<10)); !errors.Is(err, afresh.ErrTooLarge) {
		t.Errorf("Add of 350 KiB: %v", err)
	}
	must(t, p.Add(t.Context(), "txn", strings.Repeat("x", 330<<10)))
	p.work(t, afresh.Succeeded, 1, 2, 3)
}
