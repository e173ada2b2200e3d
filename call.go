package afresh

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// A call is one run of the user's code. It has a goroutine apart from its delivery's,
// so that code which ignores its context cannot hold the task for ever.
type call struct {
	ctx      runContext
	task     Task[[]byte]
	callback Callback[[]byte] // nil for the handler
	outcome  *Outcome

	answer Answer
	err    error
	done   chan struct{} // takes one value without blocking
}

// A runContext is a context with a deadline that is built only if somebody waits on it.
// Its timer and its place among the parent's children would cost more than all of a quick handler.
type runContext struct {
	parent   context.Context
	deadline time.Time
	build    sync.Once
	built    context.Context
	cancel   context.CancelFunc
	ready    atomic.Bool
}

// ended is the context of every run that was over before anybody looked.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (c *runContext) standard() context.Context {
	c.build.Do(func() {
		c.built, c.cancel = context.WithDeadline(c.parent, c.deadline)
		c.ready.Store(true)
	})
	return c.built
}

func (c *runContext) end() {
	if c.build.Do(func() { c.built = ended }); c.cancel != nil {
		c.cancel()
	}
}

func (c *runContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *runContext) Done() <-chan struct{}       { return c.standard().Done() }
func (c *runContext) Err() error                  { return c.standard().Err() }

func (c *runContext) Value(key any) any {
	if c.ready.Load() {
		return c.built.Value(key)
	}
	return c.parent.Value(key)
}

func (h *holding) call(parent context.Context) (Answer, error) {
	if h.done == nil {
		h.done = make(chan struct{}, 1)
	}
	t := &h.t
	c := &call{task: h.task(t, t.attempts+1), err: errExited, done: h.done}
	c.ctx.parent, c.ctx.deadline = parent, h.report.Started.Add(h.options.Timeout)
	defer c.ctx.end()
	if !h.runs.watch(&h.run, &c.ctx) {
		return Answer{}, context.Canceled
	}
	if t.phase == calling {
		c.task.Attempt, c.outcome = t.attempts, new(t.outcome)
		if c.callback = h.handlers.onFailure; t.outcome.Verdict == Succeeded {
			c.callback = h.handlers.onSuccess
		}
	}
	select {
	case h.calls <- c:
	default:
		go h.serveCalls(c)
	}
	select {
	case <-c.done:
		return c.answer, c.err
	case <-h.after(briefRun):
	}
	select {
	case <-c.done:
		return c.answer, c.err
	case <-c.ctx.Done():
	}
	select {
	case <-c.done:
		return c.answer, c.err
	case <-h.after(h.overstay):
		h.done = nil // it stays with the call
		return Answer{}, fmt.Errorf("the handler did not return when its context ended: %w", c.ctx.Err())
	}
}

func (w *worker) serveCalls(c *call) {
	for ; c != nil; c = <-w.calls {
		w.serve(c)
	}
}

func (w *worker) serve(c *call) {
	defer func() { c.done <- struct{}{} }()
	defer recoverInto(&c.err)
	if c.callback != nil {
		c.answer, c.err = Success(""), c.callback(&c.ctx, c.task, *c.outcome)
	} else {
		c.answer, c.err = w.handlers.attempt(&c.ctx, c.task)
	}
	if c.err != nil {
		// An error's own methods are the user's code too, and those of a nil pointer may panic.
		_, _ = c.err.Error(), errors.Is(c.err, errExited)
	}
}

var errExited = errors.New("the handler's goroutine exited")

type panicError struct {
	value string
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.value }

func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = &panicError{value: fmt.Sprint(value), stack: debug.Stack()}
	}
}

// runs lets a resolve or cancel stop the task's handler, if that runs in this process.
type runs struct {
	mu      sync.Mutex
	byToken map[uint64]*run
}

type run struct {
	token   uint64
	stopped bool
	ctx     *runContext
}

func (rs *runs) begin(r *run, token uint64) {
	*r = run{token: token}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byToken == nil {
		rs.byToken = map[uint64]*run{}
	}
	rs.byToken[token] = r
}

// watch arranges for stop to end ctx. It reports false if the run was stopped already.
func (rs *runs) watch(r *run, ctx *runContext) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.ctx = ctx
	return !r.stopped
}

func (rs *runs) end(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.byToken[r.token] == r {
		delete(rs.byToken, r.token)
	}
}

func (rs *runs) stop(token uint64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.byToken[token]; r != nil {
		if r.stopped = true; r.ctx != nil {
			r.ctx.end()
		}
	}
}
