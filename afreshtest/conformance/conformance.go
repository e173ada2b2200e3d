// Package conformance holds the tests that every afresh back end passes. Call them from a test of your own back end.
// They use real time, and waits of a few seconds at most.
package conformance

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
)

const awkwardKey = `a/b?c&d="e" <é>#%`

func everyByte(times int) []byte {
	var all [256]byte
	for i := range all {
		all[i] = byte(i)
	}
	return bytes.Repeat(all[:], times)
}

// awkwardAttributes are more than SQS has slots for, with names and values that it refuses or changes.
func awkwardAttributes() afresh.Attributes {
	attributes := afresh.Attributes{
		"binary":            {Type: "Binary", Value: string(everyByte(1))},
		"empty":             {Type: "String", Value: ""},
		"padded":            {Type: "Number", Value: "007.50"},
		"labelled":          {Type: "String.Array", Value: `["é"]`},
		`X-Stamp-App\Stamp`: {Type: "String", Value: "[{}]"},
	}
	for i := range 7 {
		attributes[fmt.Sprint("more", i)] = afresh.Attribute{Type: "String", Value: "v"}
	}
	return attributes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// options give a job a ledger where it is wanted or needed, and the queue is not its own.
func options(t *testing.T, q afresh.Queue, wantLedger bool) afresh.Options {
	o := afresh.Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	if _, own := q.(afresh.Store); !own && (wantLedger || q.Traits().Ordered) {
		o.Ledger = afreshtest.NewLedger()
	}
	return o
}

// start runs a job until stop is called or the test ends.
func start(t *testing.T, job *afresh.Engine) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := job.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		worker.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// A journal records runs of handlers and callbacks.
type journal struct {
	mu   sync.Mutex
	runs []run
}

type run struct {
	afresh.Task[[]byte]
	at      time.Time
	outcome afresh.Outcome
}

func (j *journal) note(task afresh.Task[[]byte], o afresh.Outcome) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.runs = append(j.runs, run{task, time.Now(), o})
	return nil
}

func (j *journal) handle(_ context.Context, task afresh.Task[[]byte]) error {
	return j.note(task, afresh.Outcome{})
}

func (j *journal) callback(_ context.Context, task afresh.Task[[]byte], o afresh.Outcome) error {
	return j.note(task, o)
}

func (j *journal) all() []run {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.runs[:len(j.runs):len(j.runs)]
}

func (j *journal) await(t *testing.T, n int) []run {
	t.Helper()
	eventually(t, fmt.Sprintf("there were %d runs", n), func() bool { return len(j.all()) >= n })
	return j.all()
}

// awaitDead waits until the job lists n dead letters.
func awaitDead(t *testing.T, job *afresh.Engine, n int) (letters []afresh.Info) {
	t.Helper()
	eventually(t, fmt.Sprintf("there were %d dead letters", n), func() bool {
		letters = nil
		for info, err := range job.List(t.Context(), afresh.Filter{State: afresh.Dead}) {
			check(t, err)
			letters = append(letters, info)
		}
		return len(letters) == n
	})
	return letters
}
