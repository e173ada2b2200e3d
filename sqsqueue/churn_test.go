package sqsqueue_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// distant is an HTTP client that counts requests by action, and adds 10 ms to each.
type distant struct {
	http.Client
	mu     sync.Mutex
	counts map[string]int
}

func (d *distant) Do(r *http.Request) (*http.Response, error) {
	d.mu.Lock()
	d.counts[strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSQS.")]++
	d.mu.Unlock()
	time.Sleep(10 * time.Millisecond)
	return d.Client.Do(r)
}

// BenchmarkChurn adds tasks from 64 goroutines. Each fails twice, waits a second each time, and then succeeds.
// Run it with -benchtime 30000x.
func BenchmarkChurn(b *testing.B) {
	em, name := rig.Fauxqs(b), rig.Name("churn")
	network := &distant{Client: http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}, counts: map[string]int{}}
	client := sqs.NewFromConfig(em.Config(), func(o *sqs.Options) { o.BaseEndpoint, o.HTTPClient = &em.Direct, network })
	must(sqsqueue.Create(b.Context(), client, name, sqsqueue.Options{}))(b)
	q := must(sqsqueue.Open(b.Context(), client, name, sqsqueue.Options{}))(b)

	running, stop := context.WithCancel(b.Context())
	defer stop()
	var added, finished atomic.Int64
	job := must(afresh.NewJob(q, afresh.Retry[string]{
		Schedule: afresh.After(time.Second, time.Second), Options: afresh.Options{Concurrency: 1000},
		Handle: func(_ context.Context, task afresh.Task[string]) error {
			if task.Attempt < 3 {
				return errDown
			}
			if finished.Add(1) == int64(b.N) {
				stop()
			}
			return nil
		},
	}))(b)
	payload := strings.Repeat(rand.Text(), 10)[:256]
	clear(network.counts)
	b.ResetTimer()
	check(b, errors.Join(together(1+64, func(i int) (err error) {
		if i == 0 {
			return job.Run(running)
		}
		for err == nil && added.Add(1) <= int64(b.N) {
			err = job.Add(b.Context(), "", payload)
		}
		if err != nil {
			stop()
		}
		return err
	})...))
	total := 0
	for action, n := range network.counts {
		total += n
		b.ReportMetric(float64(n)/float64(b.N), action+"/task")
	}
	b.ReportMetric(float64(total)/float64(b.N), "requests/task")
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "tasks/s")
}
