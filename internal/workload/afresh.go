package workload

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
)

// Afresh is afresh as a [System], with default settings apart from concurrency.
type Afresh struct {
	// Queues get one job each. The jobs take the tasks in turn, and share out the handlers.
	Queues []afresh.Queue
	Ledger afresh.Ledger
	Logger *slog.Logger

	jobs []*afresh.Job[[]byte]
	turn atomic.Uint64
	due  time.Time
	// before is how many unfinished tasks the queues held at the start.
	before  int
	workers errgroup.Group
	stop    context.CancelFunc
}

func (a *Afresh) Start(ctx context.Context, s Spec, t *Tally) (err error) {
	a.jobs, a.due, a.before = nil, s.Due, 0
	options := afresh.Options{Concurrency: s.Handlers / len(a.Queues), Ledger: a.Ledger, Logger: a.Logger}
	for _, queue := range a.Queues {
		job, err := newJob(queue, s, t, options)
		if err != nil {
			return err
		}
		a.jobs = append(a.jobs, job)
	}
	if a.before, err = a.Unfinished(ctx); err != nil {
		return err
	}
	ctx, a.stop = context.WithCancel(ctx)
	for _, job := range a.jobs {
		a.workers.Go(func() error { return job.Run(ctx) })
	}
	return nil
}

func newJob(queue afresh.Queue, s Spec, t *Tally, options afresh.Options) (*afresh.Job[[]byte], error) {
	schedule := slices.Repeat(afresh.After(s.Wait), max(s.Failures, 1))
	if !s.Poll {
		return afresh.NewJob(queue, afresh.Retry[[]byte]{
			Schedule: schedule, Raw: true, Options: options,
			Handle: func(_ context.Context, task afresh.Task[[]byte]) error {
				err := t.Attempt(task.Payload, task.Attempt)
				if errors.Is(err, ErrForeign) {
					return afresh.Throttle(err, time.Second) // somebody else's: keep it, and take no more
				}
				return err
			},
		})
	}
	return afresh.NewPoll(queue, afresh.Poll[[]byte]{
		Schedule: append(schedule, s.Wait), Options: options,
		Check: func(_ context.Context, task afresh.Task[[]byte]) (afresh.Answer, error) {
			err := t.Attempt(task.Payload, task.Attempt)
			if errors.Is(err, ErrAgain) {
				return afresh.Pending(`{"status":"Pending"}`), nil
			}
			return afresh.Success(`{"status":"Success"}`), err
		},
		OnSuccess: func(_ context.Context, task afresh.Task[[]byte], _ afresh.Outcome) error {
			t.Callback(task.Payload)
			return nil
		},
	})
}

func (a *Afresh) Add(ctx context.Context, key string, payload []byte) error {
	job := a.jobs[a.turn.Add(1)%uint64(len(a.jobs))]
	if a.due.IsZero() {
		return job.Add(ctx, key, payload)
	}
	return job.Add(ctx, key, payload, afresh.WithDelay(max(time.Until(a.due), 0)))
}

func (a *Afresh) Unfinished(ctx context.Context) (int, error) {
	n := -a.before
	for _, queue := range a.Queues {
		stats, err := queue.Stats(ctx)
		if err != nil {
			return 0, err
		}
		n += stats.Waiting + stats.Running + stats.Dead + stats.Failed + stats.Cancelled
	}
	return n, nil
}

func (a *Afresh) Stop() error {
	a.stop()
	return a.workers.Wait()
}
