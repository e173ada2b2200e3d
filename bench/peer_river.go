package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/afresh-retry/afresh/internal/workload"
)

// riverPoll is how soon River looks for work again. Its defaults are 100 ms after a fetch, and 1 s when idle.
const riverPoll = 5 * time.Millisecond

type riverSystem struct {
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
}

type riverArgs struct {
	Payload []byte `json:"payload"`
}

func (riverArgs) Kind() string { return jobName }

type riverWorker struct {
	river.WorkerDefaults[riverArgs]
	tally *workload.Tally
	wait  time.Duration
}

func (w *riverWorker) Work(_ context.Context, job *river.Job[riverArgs]) error {
	return w.tally.Attempt(job.Args.Payload, job.Attempt)
}

func (w *riverWorker) NextRetry(*river.Job[riverArgs]) time.Time { return time.Now().Add(w.wait) }

func newRiver(t *trial) workload.System {
	pool, err := pgxpool.New(t.ctx, startPostgreSQL(t)+"&pool_max_conns=32&pool_min_conns=32")
	t.check(err)
	t.Cleanup(pool.Close)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: riverLogger()})
	t.check(err)
	_, err = migrator.Migrate(t.ctx, rivermigrate.DirectionUp, nil)
	t.check(err)
	return &riverSystem{pool: pool}
}

// riverLogger leaves out the line that River writes for each failed attempt.
func riverLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
}

func (r *riverSystem) Start(ctx context.Context, s workload.Spec, t *workload.Tally) (err error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, &riverWorker{tally: t, wait: s.Wait})
	r.client, err = river.NewClient(riverpgxv5.New(r.pool), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: s.Handlers}},
		FetchCooldown: riverPoll, FetchPollInterval: riverPoll, Logger: riverLogger(),
	})
	if err != nil {
		return err
	}
	return r.client.Start(ctx)
}

func (r *riverSystem) Add(ctx context.Context, _ string, payload []byte) error {
	_, err := r.client.Insert(ctx, riverArgs{payload}, nil)
	return err
}

func (r *riverSystem) Unfinished(ctx context.Context) (n int, err error) {
	err = r.pool.QueryRow(ctx, "SELECT count(*) FROM river_job WHERE state <> 'completed'").Scan(&n)
	return n, err
}

func (r *riverSystem) Stop() error { return r.client.Stop(context.Background()) }
