package workload_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/workload"
)

// A script is a system whose every task does what play says.
type script struct {
	play    func(t *workload.Tally, payload []byte, i int)
	left    int
	tally   *workload.Tally
	added   atomic.Int64
	running sync.WaitGroup
}

func (s *script) Start(_ context.Context, _ workload.Spec, t *workload.Tally) error {
	s.tally = t
	return nil
}

func (s *script) Add(_ context.Context, _ string, payload []byte) error {
	i := int(s.added.Add(1))
	s.running.Go(func() { s.play(s.tally, payload, i) })
	return nil
}

func (s *script) Unfinished(context.Context) (int, error) { return s.left, nil }

func (s *script) Stop() error {
	s.running.Wait()
	return nil
}

// attempts runs these attempts of every task, with a wait after each.
func attempts(wait time.Duration, numbers ...int) *script {
	return &script{play: func(t *workload.Tally, payload []byte, _ int) {
		for _, number := range numbers {
			_ = t.Attempt(payload, number) // the script does not depend on the answer
			time.Sleep(wait)
		}
	}}
}

func TestAFaultySystemFails(t *testing.T) {
	forgetful := attempts(time.Second, 1, 2, 3)
	forgetful.left = 4
	for want, system := range map[string]*script{
		"20 attempts began early":        attempts(time.Second-1, 1, 2, 3),
		"only 0 of 10 tasks finished":    attempts(time.Second, 1, 2),
		"ran attempt 3 after 1 attempts": attempts(time.Second, 1, 3),
		"ran attempt 2 after 2 attempts": attempts(time.Second, 1, 2, 2, 3),
		"ran attempt 3 after 3 attempts": attempts(time.Second, 1, 2, 3, 3),
		"ran attempt 4, though":          attempts(time.Second, 1, 2, 3, 4),
		"still counts 4 as unfinished":   forgetful,
		"damaged": {play: func(t *workload.Tally, payload []byte, _ int) {
			payload[100] ^= 1
			_ = t.Attempt(payload, 1) // Run reports it
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := workload.Run(t.Context(), system, workload.Churn(10, time.Second)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestFigures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := workload.Clock(200)
		spec.Duplicates = true
		got, err := workload.Run(t.Context(), &script{play: func(tally *workload.Tally, payload []byte, i int) {
			first := tally.Attempt(payload, 1)
			time.Sleep(spec.Wait + time.Duration(i)*time.Millisecond)
			if second, again := tally.Attempt(payload, 2), tally.Attempt(payload, 2); !errors.Is(first, workload.ErrAgain) || second != nil || again != nil {
				t.Errorf("the attempts ended with %v, %v and %v", first, second, again)
			}
		}}, spec)
		got.Elapsed = got.Elapsed.Round(time.Millisecond)
		const ms = time.Millisecond
		want := workload.Result{Tasks: 200, Elapsed: 995*ms + spec.Wait + 200*ms, P50: 100 * ms, P99: 198 * ms, Max: 200 * ms, Duplicates: 200}
		if err != nil || got != want {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	})
}

func TestAfresh(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*workload.Spec)
		takes  time.Duration
	}{
		"churn":         {func(*workload.Spec) {}, 2 * time.Second},
		"polls":         {func(s *workload.Spec) { s.Poll = true }, 3 * time.Second},
		"slow handlers": {func(s *workload.Spec) { s.Work, s.RandomKeys = time.Second, true }, 5 * time.Second},
		"burst":         {func(s *workload.Spec) { s.Due, s.Failures = time.Now().Add(time.Hour), 0 }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			spec := workload.Churn(50, time.Second)
			c.change(&spec)
			queues := []afresh.Queue{afreshtest.NewQueue("a"), afreshtest.NewQueue("b")}
			got, err := workload.Run(t.Context(), &workload.Afresh{Queues: queues}, spec)
			if err != nil || got.Elapsed.Round(time.Second) != c.takes {
				t.Errorf("%s: got %+v and %v, want it to take %s", name, got, err, c.takes)
			}
			for _, queue := range queues {
				if stats, err := queue.Stats(t.Context()); err != nil || stats.Succeeded != 25 {
					t.Errorf("%s: a queue has %+v and %v", name, stats, err)
				}
			}
		})
	}
}

func TestAForeignTaskEndsTheRunAndIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := afreshtest.NewQueue("orders")
		job, err := afresh.NewJob(queue, afresh.Retry[string]{Schedule: afresh.After(time.Second)})
		if err == nil {
			err = job.Add(t.Context(), "theirs", "an order")
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := workload.Run(t.Context(), &workload.Afresh{Queues: []afresh.Queue{queue}}, workload.Churn(5, time.Second)); !errors.Is(err, workload.ErrForeign) {
			t.Errorf("the run ended with %v", err)
		}
		if info, err := job.Get(t.Context(), "theirs"); err != nil || info.State != afresh.Waiting || string(info.Payload) != "an order" {
			t.Errorf("the task is %+v, with %v", info, err)
		}
	})
}
