// Package doctor compares a config with the queues, tables, topics and function that it will meet.
// It only reads: it receives no message, and creates nothing.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
)

// callTimeout keeps a server that never answers from holding up the other checks.
const callTimeout = 20 * time.Second

// Options name what runs the jobs. The zero value stands for this machine, with the caller's credentials.
type Options struct {
	Function *Function
	// Role is the ARN of the IAM role or user whose permissions are checked. The default is the function's role.
	Role string
}

// Examine runs every check, whatever becomes of the others. Findings come in the config's order.
func Examine(ctx context.Context, aws *service.AWS, cfg *config.Config, o Options) []Finding {
	if o.Function != nil {
		o.Role = cmp.Or(o.Role, o.Function.role)
	}
	exams := make([]*exam, len(cfg.Jobs))
	var jobs sync.WaitGroup
	for i, job := range cfg.Jobs {
		e := &exam{Options: o, aws: aws, job: job, chart: chart{job: job.Name}}
		exams[i] = e
		jobs.Go(func() { e.backEnds(ctx) })
	}
	jobs.Wait()

	// These checks need to know every job's queue.
	for _, e := range exams {
		jobs.Go(func() {
			e.topics(ctx, exams)
			e.onFunction()
			e.permissions(ctx)
		})
	}
	jobs.Wait()

	var all []Finding
	for _, e := range exams {
		all = append(all, e.findings()...)
	}
	if o.Function != nil {
		all = append(all, o.Function.examine(exams)...)
	}
	return all
}

// An exam is the checks of one job.
type exam struct {
	Options
	chart
	aws *service.AWS
	job *config.Job

	// These are set if they were found.
	queue, dead *sqsQueue
	tableARN    string
}

func (e *exam) backEnds(ctx context.Context) {
	switch e.job.Queue.Backend {
	case config.SQS:
		e.sqsQueues(ctx)
	case config.RabbitMQ:
		e.rabbitQueues(ctx)
	default:
		e.subject("embedded store")
	}
	if e.job.Ledger.Backend == config.DynamoDB {
		e.table(ctx)
	}
	if e.Function == nil {
		e.commands()
	}
}

func (e *exam) commands() {
	for _, t := range e.job.Targets() {
		if t.Command == nil {
			continue
		}
		if err := t.Command.Find(); err != nil {
			e.subject("command").problem("command", err.Error(), "install it on this machine, or correct the job's exec")
		}
	}
}

// jobOfQueue returns the exam of the job whose SQS queue has this ARN, or nil.
func jobOfQueue(exams []*exam, queueARN string) *exam {
	if i := slices.IndexFunc(exams, func(e *exam) bool { return e.hasQueue(queueARN) }); i >= 0 {
		return exams[i]
	}
	return nil
}

// hasQueue goes by the name if the queue could not be read.
func (e *exam) hasQueue(queueARN string) bool {
	if e.queue != nil {
		return e.queue.arn == queueARN
	}
	return e.job.Queue.Backend == config.SQS && e.job.Queue.Name == nameIn(queueARN)
}
