package local_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

// BenchmarkChurn is for profiling: each task is added, fails twice and succeeds. Run it with -benchtime 100000x.
func BenchmarkChurn(b *testing.B) {
	store, errDown := openStore(b, b.TempDir()), errors.New("down")
	ctx, stop := context.WithCancel(b.Context())
	var added, finished atomic.Int64
	job, err := afresh.NewJob(store.Queue("churn"), afresh.Retry[[]byte]{
		Schedule: afresh.After(100*time.Millisecond, 100*time.Millisecond),
		Options:  afresh.Options{Concurrency: 1000},
		Handle: func(_ context.Context, t afresh.Task[[]byte]) error {
			if t.Attempt < 3 {
				return errDown
			}
			if finished.Add(1) == int64(b.N) {
				stop()
			}
			return nil
		},
	})
	check(b, err)
	b.ReportAllocs()
	b.ResetTimer()
	var producers sync.WaitGroup
	for range 64 {
		producers.Go(func() {
			payload := make([]byte, 256)
			for i := added.Add(1); i <= int64(b.N); i = added.Add(1) {
				_, _ = rand.Read(payload)
				if err := job.Add(b.Context(), strconv.FormatInt(i, 10), payload); err != nil {
					b.Error(err)
				}
			}
		})
	}
	check(b, job.Run(ctx))
	producers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}
