package afresh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"
	"time"
)

// Run works the job's tasks until ctx ends, and rides out faults of the queue and the ledger.
// It then gives running tasks [Options].Grace to finish, stores every result, and returns nil.
func (e *Engine) Run(ctx context.Context) error {
	return e.work(ctx, "run", forever, func(w *worker) {
		if e.broker != nil {
			w.tasks.Go(func() { e.renewRegularly(w.stop) })
		}
		w.receive()
	})
}

// Drain works the tasks that are due, and returns when none is left or a brake is on.
// If ctx has a deadline, Drain stops in time to store every result before it.
func (e *Engine) Drain(ctx context.Context) error {
	return e.work(ctx, "drain", untilEmpty, (*worker).receive)
}

// Process works messages that were pushed to this process, as Lambda does, and not received from the job's broker.
// It uses every receipt before it returns. If ctx has a deadline, it stops in time for that.
func (e *Engine) Process(ctx context.Context, deliveries []Delivery) error {
	if e.broker == nil {
		return e.failed("process", "", fmt.Errorf("%w: only a job on a broker takes pushed messages", errors.ErrUnsupported))
	}
	return e.work(ctx, "process", pushed, func(w *worker) { w.dispatch(deliveries) })
}

// A mode says where a worker's tasks come from, and when it ends.
type mode int

const (
	forever mode = iota
	untilEmpty
	pushed
)

// A worker is one call of Run, Drain or Process.
type worker struct {
	*Engine
	mode mode
	// These end in turn: no task starts after stop, handlers are cut off with handling, and results with storing.
	stop, handling, storing context.Context
	abort                   context.CancelFunc // ends stop
	// overstay is how long the worker waits for a handler that ignores its context.
	overstay time.Duration

	load  *load
	idle  chan []Delivery // offers work to a goroutine that has finished its last
	calls chan *call      // the same, for the goroutines that run handlers
	tasks sync.WaitGroup

	firstFault sync.Once
	fault      error
}

func (e *Engine) work(ctx context.Context, operation string, m mode, feed func(*worker)) error {
	if e.handlers.attempt == nil {
		return e.failed(operation, "", errors.New("the job has no handler: set Handle or Check"))
	}
	w := &worker{Engine: e, mode: m, overstay: 2 * time.Second, load: newLoad(e)}
	w.idle, w.calls = make(chan []Delivery), make(chan *call)
	finish := w.planShutdown(ctx)
	feed(w)
	close(w.idle)
	if m == forever {
		w.abort()
	}
	w.tasks.Wait()
	close(w.calls)
	finish()
	return e.failed(operation, "", w.fault)
}

// planShutdown sets up the worker's three contexts, and returns the function that frees them.
func (w *worker) planShutdown(ctx context.Context) (finish func()) {
	const timeToStore = 8 * time.Second
	var cutOff, giveUp context.CancelFunc
	w.stop, w.abort = context.WithCancel(ctx)
	w.handling, cutOff = context.WithCancel(context.WithoutCancel(ctx))
	w.storing, giveUp = context.WithCancel(context.WithoutCancel(ctx))

	var timers []*time.Timer
	if deadline, ok := ctx.Deadline(); ok && w.mode != forever {
		left := time.Until(deadline)
		reserve := min(left/4, 5*time.Second)
		w.overstay = reserve / 8
		timers = []*time.Timer{
			time.AfterFunc(left-reserve-min(left/4, w.options.Timeout), w.abort),
			time.AfterFunc(left-reserve, cutOff),
			time.AfterFunc(left-reserve/8, giveUp),
		}
	}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		<-w.stop.Done()
		// A planned stop has its own time for the cut-off.
		if timers != nil {
			select {
			case <-ctx.Done():
			case <-w.storing.Done():
			}
		}
		sleep(w.storing, w.options.Grace)
		cutOff()
		sleep(w.storing, w.overstay+timeToStore)
		giveUp()
	})
	return func() {
		for _, timer := range timers {
			timer.Stop()
		}
		w.abort()
		giveUp()
		watcher.Wait()
	}
}

// patience is how long calls to a back end are repeated. The zero value tries once.
type patience struct {
	worker *worker
	until  context.Context
	// stubborn is for calls that concern no one task, and so have no error that is final.
	stubborn bool
}

func (w *worker) until(ctx context.Context) patience { return patience{worker: w, until: ctx} }

func (w *worker) stubbornly() patience { return patience{worker: w, until: w.stop, stubborn: true} }

// try repeats a call, with back-off, until it works, is hopeless, or the patience ends.
// Only Run goes on for ever. Drain and Process stop after a few tries, and report the fault.
func (p patience) try(what string, call func() error) error {
	w, ctx := p.worker, p.until
	for tries := 1; ; tries++ {
		err := call()
		if err == nil || w == nil || !p.stubborn && (final(err) || errors.Is(err, ErrStale) || errors.Is(err, ErrNotFound)) {
			return err
		}
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return err
		}
		if errors.Is(err, fs.ErrClosed) || w.mode != forever && tries == 5 {
			w.fail(fmt.Errorf("%s: %w", what, err))
			return err
		}
		w.warn("cannot "+what+"; trying again", err)
		wait := doubling(100*time.Millisecond, tries, 15*time.Second)
		if !sleep(ctx, wait/2+rand.N(wait/2)) {
			return err
		}
	}
}

// fail stops the worker, which then returns the first such error.
func (w *worker) fail(err error) {
	w.firstFault.Do(func() { w.fault = err })
	w.abort()
}

// warn logs a back end's fault, but not once for each task that it hits.
func (e *Engine) warn(message string, err error) {
	e.warnings.Do(func() { e.options.Logger.Warn(message, "error", err) })
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
