package afresh_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

func TestTasksFetchedAheadGoBackWhenHandlersTurnSlow(t *testing.T) {
	on(t, []string{"store"}, func(t *testing.T, b backEnd) {
		const tasks, brief = 100, 40
		var runs atomic.Int32
		d := newDiary()
		b.options.Concurrency = 4
		job, err := afresh.NewJob(b.queue, afresh.Retry[string]{
			Options: b.options, OnSuccess: func(_ context.Context, task afresh.Task[string], _ afresh.Outcome) error {
				if task.Key == "urgent" {
					d.note("callback")
				}
				return nil
			},
			Handle: func(context.Context, afresh.Task[string]) error {
				if runs.Add(1) > brief {
					time.Sleep(30 * time.Second)
				}
				return nil
			},
		})
		check(t, err)
		stats := func() afresh.Stats {
			s, err := b.queue.Stats(t.Context())
			check(t, err)
			return s
		}
		addSeveral(t, job, tasks)
		check(t, job.Add(t.Context(), "urgent", "", afresh.WithDelay(day)))
		run(t, job.Engine)
		if pass(time.Millisecond); stats().Running <= 4 {
			t.Fatalf("nothing was fetched ahead: %+v", stats())
		}
		wantEqual(t, "runs", runs.Load(), brief+4)
		pass(time.Second)
		wantEqual(t, "tasks in hand", stats().Running, 4)

		check(t, job.Resolve(t.Context(), "urgent", afresh.Success("")))
		pass(time.Hour)
		d.want(t, "30s:callback")
		wantEqual(t, "runs", runs.Load(), tasks)
		wantEqual(t, "succeeded", stats().Succeeded, tasks+1)
	})
}

func TestFewLargeTasksAreFetchedAhead(t *testing.T) {
	on(t, []string{"store"}, func(t *testing.T, b backEnd) {
		const concurrency, ahead = 8, 16
		b.options.Concurrency = concurrency
		job, err := afresh.NewJob(b.queue, afresh.Retry[[]byte]{Options: b.options, Handle: func(context.Context, afresh.Task[[]byte]) error {
			time.Sleep(time.Millisecond)
			return nil
		}})
		check(t, err)
		for range 100 {
			check(t, job.Add(t.Context(), "", make([]byte, 1_000_000)))
		}
		run(t, job.Engine)
		most := 0
		for range 20 {
			pass(time.Millisecond)
			stats, err := b.queue.Stats(t.Context())
			check(t, err)
			most = max(most, stats.Running)
		}
		wantEqual(t, "the most in hand", most, concurrency+ahead)
	})
}

func TestOneAtATimeKeepsTheOrderOfDueTimes(t *testing.T) {
	on(t, []string{"store"}, func(t *testing.T, b backEnd) {
		var got, want []string
		b.options.Concurrency = 1
		job, err := afresh.NewJob(b.queue, afresh.Retry[string]{Options: b.options, Handle: func(_ context.Context, task afresh.Task[string]) error {
			got = append(got, task.Key)
			return nil
		}})
		check(t, err)
		for i := range 200 {
			want = append(want, fmt.Sprint(i))
			check(t, job.Add(t.Context(), want[i], ""))
			pass(time.Millisecond)
		}
		if check(t, job.Drain(t.Context())); !slices.Equal(got, want) {
			t.Fatalf("the order was %v", got)
		}
	})
}
