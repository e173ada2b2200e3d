package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/local"
)

// A workload is one made-up job, and the traffic that it gets.
type workload struct {
	name, schedule string
	// prefix starts each key.
	prefix string
	// Either check or handle is set.
	check  func(context.Context, afresh.Task[[]byte]) (afresh.Answer, error)
	handle func(context.Context, afresh.Task[[]byte]) error
	// pace is the usual time between new tasks.
	pace time.Duration
	// At the start, burst tasks are due at once, and later ones over the coming hours.
	burst, later int
}

func workloads() []workload {
	return []workload{
		{name: "payments", schedule: "2s, 5s, 20s", prefix: "txn", check: checkPayment, pace: 120 * time.Millisecond, burst: 60},
		{name: "orders", schedule: "2s x2, 1m x2, 10m x2, 2h x36", prefix: "order", handle: deliverOrder, pace: 200 * time.Millisecond, burst: 120, later: 1500},
		{name: "invoices", schedule: "500ms, 1s, 2s", prefix: "inv", handle: sendInvoice, pace: 900 * time.Millisecond, burst: 160, later: 300},
	}
}

// Live keeps a few jobs busy in a temporary store for as long as serve, which is given them, takes to return.
func Live(ctx context.Context, options afresh.Options, serve func(context.Context, []*service.Job) error) error {
	return withStore(options.Logger, func(store *local.Store) error {
		// Dead letters are part of the show, and no cause for a warning.
		options.Logger, options.Keep = slog.New(slog.DiscardHandler), time.Hour
		var jobs []*service.Job
		var workers []func(context.Context) error
		for _, w := range workloads() {
			job, err := w.open(store, options)
			if err == nil {
				err = w.fill(ctx, job)
			}
			if err != nil {
				return err
			}
			jobs = append(jobs, job)
			workers = append(workers, job.Run, func(ctx context.Context) error { return w.feed(ctx, job) })
		}
		return whileRunning(ctx, func(ctx context.Context) error { return serve(ctx, jobs) }, workers...)
	})
}

func (w workload) open(store *local.Store, options afresh.Options) (_ *service.Job, err error) {
	job := &service.Job{Name: w.name, Kind: config.Deliver, QueueLabel: "embedded store"}
	queue, schedule := store.Queue(w.name), afresh.MustParseSchedule(w.schedule)
	if w.check == nil {
		job.Job, err = afresh.NewJob(queue, afresh.Retry[[]byte]{Schedule: schedule, Handle: w.handle, Options: options})
		return job, err
	}
	record := func(context.Context, afresh.Task[[]byte], afresh.Outcome) error { return nil }
	job.Kind = config.Poll
	job.Job, err = afresh.NewPoll(queue, afresh.Poll[[]byte]{Schedule: schedule, Check: w.check, OnSuccess: record, OnFailure: record, Options: options})
	return job, err
}

func (w workload) fill(ctx context.Context, job *service.Job) error {
	var adds errgroup.Group
	for n := range w.burst + w.later {
		var delay time.Duration
		if n >= w.burst {
			// Most are due soon, and a second wave comes in about two hours, as after an outage.
			minutes := 45 * rand.ExpFloat64()
			if n%3 == 0 {
				minutes = math.Abs(110 + 12*rand.NormFloat64())
			}
			delay = time.Duration(minutes * float64(time.Minute))
		}
		adds.Go(func() error { return w.add(ctx, job, n, delay) })
	}
	return adds.Wait()
}

// feed adds tasks until ctx ends, at a pace that swells and ebbs.
func (w workload) feed(ctx context.Context, job *service.Job) error {
	for n, began := w.burst+w.later, time.Now(); ; n++ {
		tide := 1 + 0.6*math.Sin(time.Since(began).Seconds()/15)
		if !sleep(ctx, time.Duration(float64(w.pace)*tide*rand.ExpFloat64())) {
			return nil
		}
		if err := w.add(ctx, job, n, 0); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func (w workload) add(ctx context.Context, job *service.Job, n int, delay time.Duration) error {
	key := fmt.Sprintf("%s-%d", w.prefix, 10001+n)
	payload, err := json.Marshal(struct {
		ID       string `json:"id"`
		Customer string `json:"customer"`
		Cents    int    `json:"amount_cents"`
		Currency string `json:"currency"`
	}{key, fmt.Sprintf("cus-%04d", rand.N(10000)), 500 + rand.N(20000), "EUR"})
	if err == nil {
		err = job.Job.Add(ctx, key, payload, afresh.WithDelay(delay))
	}
	if errors.Is(err, afresh.ErrExists) { // a visitor added that key
		return nil
	}
	return err
}
