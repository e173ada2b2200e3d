package afresh

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// An Engine is the part of a [Job] that does not depend on the payload's type: it runs and manages tasks.
type Engine struct {
	queue  Queue
	traits Traits
	broker Broker // nil on a Store
	store  Store  // nil on a Broker
	ledger Ledger // the Store itself, a Broker's ledger, or nil

	options  Options
	policy   policy
	handlers handlers
	brakes   *brakes
	runs     runs
	warnings rate.Sometimes
}

func newEngine(queue Queue, rules policy, h handlers, o Options) (*Engine, error) {
	e := &Engine{queue: queue, traits: queue.Traits(), handlers: h, warnings: rate.Sometimes{Interval: 5 * time.Second}}
	var err error
	if e.options, err = o.withDefaults(e.traits); err != nil {
		return e, err
	}
	rules.schedule = slices.Clone(rules.schedule)
	rules.jitter, rules.deadline, rules.keep = e.options.Jitter, e.options.Deadline, e.options.Keep
	// A program without the handler cannot know the callbacks, so it leaves each verdict for a worker to look at.
	rules.onSuccess = h.onSuccess != nil || h.attempt == nil
	rules.onFailure = h.onFailure != nil || h.attempt == nil
	e.policy = rules
	if err := errors.Join(rules.validate(), e.connect(o.Ledger)); err != nil {
		return e, err
	}
	if e.options.Pauses == nil && e.ledger != nil {
		e.options.Pauses = e.ledger
	}
	e.brakes = newBrakes(e.options, e.traits.Name)
	return e, nil
}

// connect settles which ledger the job has, and refuses what the queue cannot honour without one.
func (e *Engine) connect(ledger Ledger) error {
	switch queue := e.queue.(type) {
	case Store:
		if ledger != nil {
			return errors.New("the embedded store is its own ledger: leave the ledger out")
		}
		e.store, e.ledger = queue, queue
		return nil
	case Broker:
		e.broker = queue
	default:
		return fmt.Errorf("%T is neither a Broker nor a Store", queue)
	}
	switch {
	case ledger != nil && ledger != NoLedger:
		e.ledger = ledger
	case e.traits.Ordered:
		return errors.New("a FIFO queue keeps its attempts in a ledger: set the job's ledger to DynamoDB, or to local on a single host")
	case ledger == nil && (e.policy.poll || e.handlers.onFailure != nil):
		return errors.New("on a broker, a poll or a failure callback needs a ledger to give each key one verdict: " +
			"set the job's ledger to DynamoDB, to local on a single host, or to none (afresh.NoLedger) to do without")
	}
	return nil
}

// fenced reports whether messages and ledger are apart, so that a message may be a duplicate or out of date.
func (e *Engine) fenced() bool { return e.broker != nil && e.ledger != nil }

// A Description is a job's settings, for adapters and tools.
type Description struct {
	Queue    Queue
	Schedule Schedule
	Poll     bool
	// Unanswered is a poll's limit on repeats of an enquiry that got no answer.
	Unanswered int
	// Works is false if the job has no handler, and only adds and manages tasks.
	Works bool
	// HasLedger is true if the calls that take a key work.
	HasLedger bool
	// Options has its defaults filled in.
	Options Options
}

// Describe returns the job's settings.
func (e *Engine) Describe() Description {
	return Description{
		Queue: e.queue, Schedule: slices.Clone(e.policy.schedule), Poll: e.policy.poll, Unanswered: e.policy.unanswered,
		Works: e.handlers.attempt != nil, HasLedger: e.ledger != nil, Options: e.options,
	}
}

// failed names the job, the operation and the key in an error, if there is one.
func (e *Engine) failed(operation, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case key == "":
		return fmt.Errorf("job %s: %s: %w", e.options.Name, operation, err)
	default:
		return fmt.Errorf("job %s: %s %.80q: %w", e.options.Name, operation, key, err)
	}
}

// task is a record as a handler sees it.
func (e *Engine) task(t *record, attempt int) Task[[]byte] {
	task := t.content()
	task.Job, task.Key, task.Attempt, task.Added = e.options.Name, t.key, attempt, t.added
	return task
}
