package afresh

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// A call is one run of the user's code. It has a goroutine apart from its delivery's,
// so that code which ignores its context cannot hold the task for ever.
type call struct {
	ctx      context.Context
	task     Task[[]byte]
	callback Callback[[]byte] // nil for the handler
	outcome  Outcome

	answer Answer
	err    error
	done   chan struct{}
}

func (h *holding) call(ctx context.Context) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, h.options.Timeout)
	defer cancel()
	if !h.runs.watch(&h.run, cancel) {
		return Answer{}, context.Canceled
	}
	t := &h.t
	c := &call{ctx: ctx, task: h.task(t, t.attempts+1), outcome: t.outcome, err: errExited, done: make(chan struct{})}
	if t.phase == calling {
		c.task.Attempt--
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
	case <-ctx.Done():
	}
	select {
	case <-c.done:
		return c.answer, c.err
	case <-time.After(h.overstay):
		return Answer{}, fmt.Errorf("the handler did not return when its context ended: %w", ctx.Err())
	}
}

func (w *worker) serveCalls(c *call) {
	for ; c != nil; c = <-w.calls {
		w.serve(c)
	}
}

func (w *worker) serve(c *call) {
	defer close(c.done)
	defer recoverInto(&c.err)
	if c.callback != nil {
		c.answer, c.err = Success(""), c.callback(c.ctx, c.task, c.outcome)
	} else {
		c.answer, c.err = w.handlers.attempt(c.ctx, c.task)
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
	cancel  context.CancelFunc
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

// watch arranges for stop to call cancel. It reports false if the run was stopped already.
func (rs *runs) watch(r *run, cancel context.CancelFunc) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.cancel = cancel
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
		if r.stopped = true; r.cancel != nil {
			r.cancel()
		}
	}
}
