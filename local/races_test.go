package local_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

// backlog returns a job with n tasks that are due, and the count of its handler's runs.
func backlog(t *testing.T, n int) (*afresh.Job[string], *atomic.Int64) {
	var runs atomic.Int64
	job, err := afresh.NewJob(openStore(t, t.TempDir()).Queue("q"), afresh.Retry[string]{
		Options: afresh.Options{Concurrency: 256},
		Handle: func(context.Context, afresh.Task[string]) error {
			runs.Add(1)
			time.Sleep(time.Millisecond)
			return nil
		},
	})
	check(t, err)
	var adders sync.WaitGroup
	for i := range n {
		adders.Go(func() { check(t, job.Add(t.Context(), fmt.Sprint(i), "")) })
	}
	adders.Wait()
	return job, &runs
}

func TestDrainThatRunsOutOfTimeStrandsNothing(t *testing.T) {
	job, _ := backlog(t, 500)
	for i := range 50 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*100*time.Microsecond)
		_ = job.Drain(ctx) // it may be out of time before it has begun
		cancel()
	}
	check(t, job.Drain(t.Context()))
	status, err := job.Status(t.Context())
	if check(t, err); status.Running+status.Waiting > 0 {
		t.Fatalf("%+v", status)
	}
}

func TestRetryOfAllRepeatsNoTaskThatIsBeingWorked(t *testing.T) {
	const tasks = 2000
	job, runs := backlog(t, tasks)
	var operator sync.WaitGroup
	operator.Go(func() {
		_, err := job.Retry(t.Context(), afresh.Selection{All: true})
		check(t, err)
	})
	check(t, job.Drain(t.Context()))
	operator.Wait()
	if check(t, job.Drain(t.Context())); runs.Load() != tasks {
		t.Fatalf("%d tasks ran %d times", tasks, runs.Load())
	}
}
