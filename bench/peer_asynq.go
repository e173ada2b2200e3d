package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hibiken/asynq"

	"github.com/afresh-retry/afresh/internal/workload"
)

const (
	// An Asynq server fetches one task at a time, and each fetch waits for a sync. Several servers share syncs.
	asynqServers = 32
	asynqPoll    = 50 * time.Millisecond
)

type asynqSystem struct {
	redis     asynq.RedisClientOpt
	client    *asynq.Client
	inspector *asynq.Inspector
	servers   []*asynq.Server
}

func newAsynq(t *trial) workload.System {
	redis := asynq.RedisClientOpt{Addr: startRedis(t), PoolSize: 64, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	return &asynqSystem{redis: redis, client: asynq.NewClient(redis), inspector: asynq.NewInspector(redis)}
}

func (a *asynqSystem) Start(_ context.Context, s workload.Spec, t *workload.Tally) error {
	for range asynqServers {
		server := asynq.NewServer(a.redis, asynq.Config{
			Concurrency: s.Handlers / asynqServers, TaskCheckInterval: asynqPoll, DelayedTaskCheckInterval: asynqPoll, LogLevel: asynq.ErrorLevel,
			// Asynq rounds a due time down to the second, and would run the retry early. This rounds it up.
			RetryDelayFunc: func(int, error, *asynq.Task) time.Duration {
				return time.Until(time.Now().Add(s.Wait + time.Second).Truncate(time.Second))
			},
		})
		err := server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
			retries, _ := asynq.GetRetryCount(ctx)
			return t.Attempt(task.Payload(), retries+1)
		}))
		if err != nil {
			return err
		}
		a.servers = append(a.servers, server)
	}
	return nil
}

func (a *asynqSystem) Add(ctx context.Context, key string, payload []byte) error {
	_, err := a.client.EnqueueContext(ctx, asynq.NewTask(jobName, payload), asynq.TaskID(key))
	return err
}

func (a *asynqSystem) Unfinished(context.Context) (int, error) {
	info, err := a.inspector.GetQueueInfo("default")
	if err != nil {
		return 0, err
	}
	return info.Size, nil
}

func (a *asynqSystem) Stop() error {
	var stopping sync.WaitGroup
	for _, server := range a.servers {
		stopping.Go(server.Shutdown)
	}
	stopping.Wait()
	return errors.Join(a.client.Close(), a.inspector.Close())
}
