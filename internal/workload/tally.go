package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrAgain is the planned failure of an attempt.
	ErrAgain = errors.New("a planned failure")
	// ErrForeign means that a payload is not one of this run's.
	ErrForeign = errors.New("a task arrived that is damaged, or that this run did not add")
)

// A Tally plays the handler of a workload's tasks, and keeps its own account of them.
type Tally struct {
	spec Spec
	// seed starts each checksum, so that another run's tasks do not pass for this one's.
	seed  uint32
	epoch time.Time
	tasks []account
	// lateness has one element for each retry of each task.
	lateness []time.Duration

	steps, finished, early, duplicates atomic.Int64
	// ended is set before done is closed.
	ended time.Time
	done  chan struct{}

	// fault is set before failed is closed.
	once   sync.Once
	fault  error
	failed chan struct{}
}

type account struct {
	runs atomic.Int32
	// due is when the next attempt may begin, counted from the epoch.
	due atomic.Int64
}

func newTally(s Spec) *Tally {
	t := &Tally{
		spec: s, seed: rand.Uint32(), epoch: time.Now(), tasks: make([]account, s.Tasks),
		lateness: make([]time.Duration, s.Tasks*s.Failures), done: make(chan struct{}), failed: make(chan struct{}),
	}
	if !s.Due.IsZero() {
		for i := range t.tasks {
			t.tasks[i].due.Store(int64(s.Due.Sub(t.epoch)))
		}
	}
	return t
}

// Noise returns n bytes that cannot be compressed.
func Noise(n int) []byte {
	noise := make([]byte, 0, n+7)
	for len(noise) < n {
		noise = binary.LittleEndian.AppendUint64(noise, rand.Uint64())
	}
	return noise[:n]
}

// payload is a checksum of the rest, the task's index, and noise.
func (t *Tally) payload(i int) []byte {
	p := Noise(t.spec.Payload)
	binary.LittleEndian.PutUint32(p[4:], uint32(i))
	binary.LittleEndian.PutUint32(p, crc32.Update(t.seed, crc32.IEEETable, p[4:]))
	return p
}

func (t *Tally) index(p []byte) (int, bool) {
	if len(p) != t.spec.Payload || binary.LittleEndian.Uint32(p) != crc32.Update(t.seed, crc32.IEEETable, p[4:]) {
		t.Fail(ErrForeign)
		return 0, false
	}
	return int(binary.LittleEndian.Uint32(p[4:])), true
}

// Attempt is the handler. The number counts from 1, and the error is nil, [ErrAgain] or [ErrForeign].
func (t *Tally) Attempt(payload []byte, number int) error {
	began := time.Since(t.epoch)
	i, ok := t.index(payload)
	if !ok {
		return ErrForeign
	}
	last := t.spec.Failures + 1
	if number > last {
		t.Fail(fmt.Errorf("task %d ran attempt %d, though attempt %d is its success", i, number, last))
	} else if t.inTurn(i, number) {
		late := began - time.Duration(t.tasks[i].due.Load())
		if late < 0 {
			t.early.Add(1)
		}
		if number > 1 {
			t.lateness[i*t.spec.Failures+number-2] = late
		}
		time.Sleep(t.spec.Work)
		t.tasks[i].due.Store(int64(time.Since(t.epoch) + t.spec.Wait))
		if number == last && !t.spec.Poll {
			t.finish()
		}
	}
	if number < last {
		return ErrAgain
	}
	return nil
}

// Callback ends a poll.
func (t *Tally) Callback(payload []byte) {
	if i, ok := t.index(payload); ok && t.inTurn(i, t.spec.Failures+2) {
		t.finish()
	}
}

// inTurn reports whether this run is the task's next, and counts it if so.
func (t *Tally) inTurn(i, number int) bool {
	t.steps.Add(1)
	if t.tasks[i].runs.CompareAndSwap(int32(number-1), int32(number)) {
		return true
	}
	if runs := int(t.tasks[i].runs.Load()); number > runs || !t.spec.Duplicates {
		t.Fail(fmt.Errorf("task %d ran attempt %d after %d attempts", i, number, runs))
	}
	t.duplicates.Add(1)
	return false
}

func (t *Tally) finish() {
	if int(t.finished.Add(1)) == t.spec.Tasks {
		t.ended = time.Now()
		close(t.done)
	}
}

// Fail ends the run with an error, if there is one. Workers call it for faults that they have nobody to return to.
func (t *Tally) Fail(err error) {
	if err != nil {
		t.once.Do(func() {
			t.fault = err
			close(t.failed)
		})
	}
}

// await returns when every task has finished, or the run cannot succeed.
func (t *Tally) await(ctx context.Context) error {
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	steps, moved := int64(0), time.Now()
	for {
		select {
		case <-t.done:
			return nil
		case <-t.failed:
			return t.fault
		case <-ctx.Done():
			return fmt.Errorf("after %d of %d tasks: %w", t.finished.Load(), t.spec.Tasks, ctx.Err())
		case now := <-tick.C:
			if t.spec.Progress != nil {
				t.spec.Progress(int(t.finished.Load()))
			}
			if latest := t.steps.Load(); latest != steps || now.Before(t.spec.Due) {
				steps, moved = latest, now
			} else if now.Sub(moved) > patience {
				return fmt.Errorf("only %d of %d tasks finished, and nothing has run for %s", t.finished.Load(), t.spec.Tasks, patience)
			}
		}
	}
}

// result sums up a run whose tasks have finished and whose workers have stopped.
func (t *Tally) result(began time.Time) (Result, error) {
	r := Result{Tasks: t.spec.Tasks, Elapsed: t.ended.Sub(began), Early: int(t.early.Load()), Duplicates: int(t.duplicates.Load())}
	if n := len(t.lateness); n > 0 {
		slices.Sort(t.lateness)
		r.P50, r.P99, r.Max = t.lateness[(n-1)/2], t.lateness[(n*99+99)/100-1], t.lateness[n-1]
	}
	if r.Early > 0 {
		t.Fail(fmt.Errorf("%d attempts began early", r.Early))
	}
	select {
	case <-t.failed:
		return r, t.fault
	default:
		return r, nil
	}
}
