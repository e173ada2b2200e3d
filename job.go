package afresh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"
)

// Retry describes a plain job: run a handler, and again after each wait until it succeeds.
type Retry[T any] struct {
	Schedule Schedule
	// Handle does the work. An error uses one step of the schedule, unless [Permanent], [Postpone], [Throttle]
	// or [Reject] marks it. A program that only adds or manages tasks leaves Handle out.
	Handle func(ctx context.Context, t Task[T]) error
	// OnSuccess and OnFailure run after the verdict. Without OnFailure, a task that fails becomes a dead letter.
	OnSuccess, OnFailure Callback[T]
	// Key names a task that comes without a key, such as another producer's message.
	// Without it, the key is the SNS or broker id, or generated.
	Key func(t Task[T]) (string, error)
	// FirstWait holds back another producer's message, from when a worker first sees it.
	// An error makes the message a dead letter, which a replay runs at once.
	FirstWait func(t Task[T]) (time.Duration, error)
	// Raw hands SNS envelopes over unopened.
	Raw     bool
	Options Options
}

// Poll describes a job that asks after each wait until the answer is final.
type Poll[T any] struct {
	Schedule Schedule
	// Check makes one enquiry. An error means that there was no answer: it uses no step and is never a verdict.
	// A program that only adds or manages tasks leaves Check out.
	Check func(ctx context.Context, t Task[T]) (Answer, error)
	// OnSuccess and OnFailure run after the verdict. Without OnFailure, a task that fails becomes a dead letter.
	OnSuccess, OnFailure Callback[T]
	// Unanswered is how often in a row an enquiry without an answer is repeated before the task becomes
	// a dead letter. Nil means 5. Use new(0) for a partner that counts every call.
	Unanswered *int
	// Key names a task that comes without a key, such as another producer's message.
	// Without it, the key is the SNS or broker id, or generated.
	Key     func(t Task[T]) (string, error)
	Options Options
}

// A Callback acts on a verdict, at least once. If it fails it is retried by itself, for about three days,
// and the task then becomes a dead letter.
type Callback[T any] func(ctx context.Context, t Task[T], o Outcome) error

// A Job is a named kind of work, with payloads of type T. Its methods may be called concurrently.
//
// A []byte, string or json.RawMessage is stored as it is, and any other T as JSON. If T has a method
// Validate() error, Add refuses a payload that fails it, and a message that fails it becomes a dead letter.
type Job[T any] struct{ *Engine }

// NewJob returns a plain job on a queue.
func NewJob[T any](queue Queue, r Retry[T]) (*Job[T], error) {
	h := handlers{key: untyped(r.Key), firstWait: untyped(r.FirstWait), onSuccess: r.OnSuccess.untyped(), onFailure: r.OnFailure.untyped()}
	if h.raw = r.Raw; r.Handle != nil {
		h.attempt = untypedAttempt(func(ctx context.Context, t Task[T]) (Answer, error) {
			return Success(""), r.Handle(ctx, t)
		})
	}
	return newJob[T](queue, policy{schedule: r.Schedule}, h, r.Options)
}

// NewPoll returns a poll on a queue.
func NewPoll[T any](queue Queue, p Poll[T]) (*Job[T], error) {
	h := handlers{key: untyped(p.Key), onSuccess: p.OnSuccess.untyped(), onFailure: p.OnFailure.untyped()}
	if p.Check != nil {
		h.attempt = untypedAttempt(p.Check)
	}
	rules := policy{schedule: p.Schedule, poll: true, unanswered: 5}
	if p.Unanswered != nil {
		rules.unanswered = *p.Unanswered
	}
	return newJob[T](queue, rules, h, p.Options)
}

func newJob[T any](queue Queue, rules policy, h handlers, o Options) (*Job[T], error) {
	if queue == nil {
		return nil, errors.New("afresh: the job has no queue: open one with the local, sqsqueue or rabbitqueue package")
	}
	e, err := newEngine(queue, rules, h, o)
	if err != nil {
		return nil, fmt.Errorf("afresh: job %s: %w", e.options.Name, err)
	}
	return &Job[T]{e}, nil
}

// Add stores a task, and returns once it is durable. An empty key stands for the job's Key, or else a new one.
//
// With a ledger, a key that exists adds nothing and the error is [ErrExists]. After any other error but
// [ErrInvalid] and [ErrTooLarge] the task may or may not be stored: add it again under the same key.
func (j *Job[T]) Add(ctx context.Context, key string, payload T, options ...AddOption) error {
	body, err := encodePayload(payload)
	if err == nil {
		err = j.add(ctx, key, body, options)
	}
	return j.failed("add", key, err)
}

// Check returns the error with which Add would refuse a task outright, and stores nothing.
func (j *Job[T]) Check(key string, payload T, options ...AddOption) error {
	body, err := encodePayload(payload)
	if err == nil {
		err = j.prepare(&record{key: key, body: body}, options)
	}
	return j.failed("add", key, err)
}

// handlers are a job's functions, with the payload's type taken out. Any may be nil.
type handlers struct {
	attempt              func(context.Context, Task[[]byte]) (Answer, error)
	onSuccess, onFailure Callback[[]byte]
	key                  func(Task[[]byte]) (string, error)
	firstWait            func(Task[[]byte]) (time.Duration, error)
	raw                  bool
}

// typed decodes a task. The result shares no memory with the stored one, so a handler cannot change a retry.
func typed[T any](t Task[[]byte]) (Task[T], error) {
	payload, err := decodePayload[T](t.Payload)
	if err != nil {
		return Task[T]{}, Reject(err)
	}
	return Task[T]{
		Job: t.Job, Key: t.Key, Payload: payload, Attributes: maps.Clone(t.Attributes),
		Attempt: t.Attempt, Added: t.Added, SNS: t.SNS,
	}, nil
}

func untypedAttempt[T, R any](f func(context.Context, Task[T]) (R, error)) func(context.Context, Task[[]byte]) (R, error) {
	return func(ctx context.Context, raw Task[[]byte]) (none R, err error) {
		t, err := typed[T](raw)
		if err != nil {
			return none, err
		}
		return f(ctx, t)
	}
}

func untyped[T, R any](f func(Task[T]) (R, error)) func(Task[[]byte]) (R, error) {
	if f == nil {
		return nil
	}
	return func(raw Task[[]byte]) (none R, err error) {
		defer recoverInto(&err)
		t, err := typed[T](raw)
		if err != nil {
			return none, err
		}
		return f(t)
	}
}

func (c Callback[T]) untyped() Callback[[]byte] {
	if c == nil {
		return nil
	}
	return func(ctx context.Context, raw Task[[]byte], o Outcome) error {
		t, err := typed[T](raw)
		if err != nil {
			return err
		}
		return c(ctx, t, o)
	}
}
