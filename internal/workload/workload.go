// Package workload drives a retry system with made-up tasks, times it, and checks what it did.
// "afresh bench" and the side-by-side benchmarks share it.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
)

// patience is how long a system may go without progress. SQS's counts can lag by a minute.
const patience = 2 * time.Minute

// A Spec describes a workload.
type Spec struct {
	Tasks int
	// Payload is each task's size in bytes, at least 8. It cannot be compressed.
	Payload int
	// Producers is how many goroutines add tasks, one call each. Rate, if set, is their tasks a second in all.
	Producers int
	Rate      float64
	// Handlers is the most that run at once, or 0 for the system's default. Each run lasts for Work.
	Handlers int
	Work     time.Duration
	// Each task fails Failures times, waits Wait after each, and then succeeds.
	Failures int
	Wait     time.Duration
	// RandomKeys scatters the keys, which otherwise ascend.
	RandomKeys bool
	// Duplicates accepts an attempt that runs twice, as one on a real broker may.
	Duplicates bool
	// Poll makes each task a poll, which ends with a callback. Only [Afresh] can do that.
	Poll bool
	// Due, if set, holds every first attempt back until then, and starts the timing. Only [Afresh] can do that.
	Due time.Time
	// Progress, if set, is told the number of finished tasks a few times a second.
	Progress func(finished int)
}

// Churn measures throughput: tasks come as fast as they are taken, and each fails twice.
func Churn(tasks int, wait time.Duration) Spec {
	return Spec{Tasks: tasks, Payload: 256, Producers: 64, Handlers: 1000, Failures: 2, Wait: wait}
}

// Clock measures punctuality: 200 tasks a second, each retried once after two seconds.
func Clock(tasks int) Spec {
	return Spec{Tasks: tasks, Payload: 256, Producers: 64, Rate: 200, Handlers: 1000, Failures: 1, Wait: 2 * time.Second}
}

// Key returns a new key.
func (s Spec) Key() string {
	if s.RandomKeys {
		return fmt.Sprintf("%013x%013x", rand.Uint64()>>12, rand.Uint64()>>12)
	}
	return afresh.NewKey()
}

// A System is what a workload measures.
type System interface {
	// Start starts workers that hand each attempt to the tally, and run it again after s.Wait if that fails.
	Start(ctx context.Context, s Spec, t *Tally) error
	// Add returns once the task is durable. It is called concurrently.
	Add(ctx context.Context, key string, payload []byte) error
	// Unfinished counts the tasks added since Start that the system has not recorded as a success.
	Unfinished(ctx context.Context) (int, error)
	// Stop ends what a successful Start began.
	Stop() error
}

// A Result is what a workload measured.
type Result struct {
	Tasks int
	// Elapsed runs from the first Add until the last task's handler has succeeded.
	Elapsed time.Duration
	// P50, P99 and Max say how long after its wait a retry began.
	P50, P99, Max time.Duration
	// Early counts attempts that began too soon, and Duplicates those that ran again.
	Early, Duplicates int
}

// PerSecond is the number of tasks finished in a second.
func (r Result) PerSecond() float64 { return float64(r.Tasks) / r.Elapsed.Seconds() }

// Run puts a system through a workload. It fails unless each task ran each of its attempts once, in order,
// with its payload intact and never early, and the system then has nothing left.
func Run(ctx context.Context, system System, s Spec) (Result, error) {
	t := newTally(s)
	if err := system.Start(ctx, s, t); err != nil {
		return Result{}, fmt.Errorf("start: %w", err)
	}
	began := time.Now()
	if !s.Due.IsZero() {
		began = s.Due
	}
	work, working := errgroup.WithContext(ctx)
	work.Go(func() error { return produce(working, system, s, t) })
	work.Go(func() error { return t.await(working) })
	err := work.Wait()
	if err == nil {
		err = awaitEmpty(ctx, system)
	}
	if err = errors.Join(err, system.Stop()); err != nil {
		return Result{}, err
	}
	return t.result(began)
}

func produce(ctx context.Context, system System, s Spec, t *Tally) error {
	began := time.Now()
	err := Each(ctx, s.Tasks, s.Producers, func(ctx context.Context, i int) error {
		if s.Rate > 0 {
			time.Sleep(time.Until(began.Add(time.Duration(float64(i) / s.Rate * float64(time.Second)))))
		}
		t.steps.Add(1)
		return system.Add(ctx, s.Key(), t.payload(i))
	})
	switch {
	case err != nil:
		return fmt.Errorf("add: %w", err)
	case !s.Due.IsZero() && time.Now().After(s.Due):
		return errors.New("add: the tasks were due before the last was added")
	}
	return nil
}

// Each calls do with each number below n, from so many goroutines, until one call fails.
func Each(ctx context.Context, n, goroutines int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range goroutines {
		group.Go(func() error {
			for ctx.Err() == nil {
				i := int(next.Add(1) - 1)
				if i >= n {
					return nil
				}
				if err := do(ctx, i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func awaitEmpty(ctx context.Context, system System) error {
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		switch left, err := system.Unfinished(ctx); {
		case err != nil:
			return fmt.Errorf("count what is left: %w", err)
		case left <= 0:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("every handler has succeeded, but the queue still counts %d as unfinished", left)
		}
	}
}
