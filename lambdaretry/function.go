package lambdaretry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
)

// Environment variables with which a template states its settings to the function. Each is an alternative to an option.
const (
	// RecursiveLoopVariable is "Allow" or "Terminate", as the function's RecursiveLoop is.
	RecursiveLoopVariable = "AFRESH_RECURSIVE_LOOP"
	// ResponseTypesVariable is "ReportBatchItemFailures" if that is in the FunctionResponseTypes of every SQS trigger.
	ResponseTypesVariable = "AFRESH_FUNCTION_RESPONSE_TYPES"
)

// Options state how the function is deployed. The zero value is safe under Lambda's defaults.
type Options struct {
	// RecursiveLoopAllowed states that the function has RecursiveLoop: Allow. Without it, events from a standard queue
	// are refused whatever the schedule, because postponements, pauses and callback retries re-send a task too.
	// A FIFO queue's tasks wait in place, and a scheduled drain starts no chain, so those do not need it.
	RecursiveLoopAllowed bool
	// ReportBatchItemFailures states that every SQS trigger has that setting. Messages that must stay in the queue,
	// as each one that waits on a FIFO queue does, are then listed in the response. Otherwise they fail the invocation.
	// If it is stated and untrue, Lambda deletes them.
	ReportBatchItemFailures bool
}

// A Route is one of a function's jobs.
type Route struct {
	Job *afresh.Engine
	// Names are more names by which events choose the job, besides its own and its queue's: queue names for
	// {"queue": "NAME"}, and names or ARNs of SNS topics. A function with one job gives it every topic.
	Names []string
}

// A Function handles Lambda's invocations. Pass it to lambda.Start.
type Function struct {
	options Options
	jobs    []*job
	byName  map[string]*job
	refusal error // why Handler could not make the function
}

type job struct {
	*afresh.Engine
	name   string
	queue  afresh.Broker
	traits afresh.Traits

	mu      sync.Mutex
	renewed time.Time // when this process last renewed the dead letters
}

// Handler returns the function for one job, with the options that the environment states.
// If [New] would refuse the job, every invocation fails with that error.
func Handler(job *afresh.Engine) *Function {
	f, err := New(Options{}, Route{Job: job})
	if err != nil {
		return &Function{refusal: err}
	}
	return f
}

// New returns a function that serves several jobs. It refuses a job on the embedded store, or without a handler.
func New(o Options, routes ...Route) (*Function, error) {
	f := &Function{options: o, byName: map[string]*job{}}
	err := f.options.readEnvironment()
	if len(routes) == 0 {
		err = errors.New("there is no job to serve")
	}
	for _, route := range routes {
		err = errors.Join(err, f.add(route))
	}
	if err != nil {
		return nil, fmt.Errorf("lambdaretry: %w", err)
	}
	return f, nil
}

func (o *Options) readEnvironment() error {
	switch value := strings.TrimSpace(os.Getenv(RecursiveLoopVariable)); strings.ToLower(value) {
	case "allow":
		o.RecursiveLoopAllowed = true
	case "", "terminate":
	default:
		return fmt.Errorf("%s is %.40q: use Allow or Terminate, as the function's RecursiveLoop is", RecursiveLoopVariable, value)
	}
	switch value := strings.TrimSpace(os.Getenv(ResponseTypesVariable)); strings.ToLower(value) {
	case "reportbatchitemfailures":
		o.ReportBatchItemFailures = true
	case "":
	default:
		return fmt.Errorf("%s is %.40q: use ReportBatchItemFailures if every SQS trigger has that, or unset it", ResponseTypesVariable, value)
	}
	return nil
}

func (f *Function) add(route Route) error {
	if route.Job == nil {
		return errors.New("a job is nil")
	}
	described := route.Job.Describe()
	j := &job{Engine: route.Job, name: described.Options.Name, traits: described.Queue.Traits()}
	if _, embedded := described.Queue.(afresh.Store); embedded {
		return fmt.Errorf("job %s is on the embedded store, and a function's disk does not last: give it an SQS or RabbitMQ queue", j.name)
	}
	if !described.Works {
		return fmt.Errorf("job %s has no handler: set Handle or Check", j.name)
	}
	j.queue, _ = described.Queue.(afresh.Broker) // the engine takes no third kind
	for _, name := range append([]string{j.name, j.traits.Name}, route.Names...) {
		if other := f.byName[name]; other != nil && other != j {
			return fmt.Errorf("jobs %s and %s both answer to %q: an event must choose one", other.name, j.name, name)
		}
		f.byName[name] = j
	}
	f.jobs = append(f.jobs, j)
	return nil
}

// Invoke handles one event, and implements lambda.Handler.
func (f *Function) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	if f.refusal != nil {
		return nil, f.refusal
	}
	response, err := f.serve(ctx, event)
	if err != nil {
		return nil, fmt.Errorf("lambdaretry: %w", err)
	}
	return json.Marshal(response)
}

// An event has the fields of every kind. A record's source is spelt eventSource by SQS and EventSource by SNS,
// and JSON decoding takes either.
type event struct {
	Records    []record
	Queue      *string
	DetailType string `json:"detail-type"`
}

type record struct {
	EventSource string
	sqsRecord
	SNS *notification
}

// A response lists the SQS messages that Lambda must not delete.
type response struct {
	Failures []failure `json:"batchItemFailures,omitempty"`
}

type failure struct {
	ID string `json:"itemIdentifier"`
}

var errUnknownEvent = errors.New(`unknown event: the function serves SQS and SNS triggers, EventBridge's "Scheduled Event", and {"queue": "NAME"}`)

func (f *Function) serve(ctx context.Context, raw []byte) (response, error) {
	var e event
	if err := json.Unmarshal(raw, &e); err != nil {
		return response{}, fmt.Errorf("%w: %w", errUnknownEvent, err)
	}
	allFrom := func(source string) bool {
		return len(e.Records) > 0 && !slices.ContainsFunc(e.Records, func(r record) bool { return r.EventSource != source })
	}
	switch {
	case allFrom("aws:sqs"):
		return f.serveSQS(ctx, e.Records)
	case allFrom("aws:sns"):
		return response{}, f.serveSNS(ctx, e.Records)
	case len(e.Records) > 0:
	case e.Queue != nil:
		j := f.byName[strings.TrimSpace(*e.Queue)]
		if j == nil {
			return response{}, fmt.Errorf("no job has the queue %.100q: use one of %s", *e.Queue, f.names())
		}
		return response{}, j.drain(ctx)
	case e.DetailType == "Scheduled Event":
		return response{}, concurrently(f.jobs, func(j *job) error { return j.drain(ctx) })
	}
	return response{}, errUnknownEvent
}

func (f *Function) names() string { return strings.Join(slices.Sorted(maps.Keys(f.byName)), ", ") }

// concurrently calls do for all items at once, and waits for every call.
func concurrently[T any](items []T, do func(T) error) error {
	errs := make([]error, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { errs[i] = do(item) })
	}
	calls.Wait()
	return errors.Join(errs...)
}
