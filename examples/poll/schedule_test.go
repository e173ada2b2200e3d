package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

func TestThreeDaysPassAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, err := afresh.NewJob(afreshtest.NewQueue("orders"), afresh.Retry[string]{
			Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
			Handle: func(_ context.Context, task afresh.Task[string]) error {
				if time.Since(task.Added) < 72*time.Hour {
					return errors.New("the fix is not deployed yet")
				}
				return nil
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithTimeout(t.Context(), 4*24*time.Hour)
		defer stop()
		if err := errors.Join(job.Add(ctx, "order-1", "two teas"), job.Run(ctx)); err != nil {
			t.Fatal(err)
		}
		if info, err := job.Get(t.Context(), "order-1"); err != nil || info.State != afresh.Succeeded {
			t.Fatalf("the order is %s: %v", info.State, err)
		}
	})
}
