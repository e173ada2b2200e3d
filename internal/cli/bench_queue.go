package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/internal/workload"
	"github.com/afresh-retry/afresh/snsretry"
)

func (a *app) benchQueue(ctx context.Context, cfg *config.Config, address string, tasks int, r *benchReport) (err error) {
	scratch, err := scratchConfig(address)
	if err != nil {
		return withCode(exitInput, err)
	}
	job := scratch.Jobs[0]
	r.Queue = job.Queue.Label
	for _, other := range cfg.Jobs {
		if usesQueue(other, job.Queue.Backend, job.Queue.Name) || usesQueue(other, job.Queue.Backend, job.Queue.DeadName()) {
			return withCode(exitConflict, fmt.Errorf("job %s uses a queue of this name: give --queue a new name, such as afresh-scratch", other.Name))
		}
	}
	// Look before anything is created, so that a refusal leaves the broker as it was.
	if err := checkUnused(ctx, job); err != nil {
		return err
	}
	resources, err := service.Setup(ctx, scratch)
	if made := slices.DeleteFunc(resources, func(r service.Resource) bool { return !r.Created }); len(made) > 0 {
		a.hint("Created %s for %s. They stay, for the next run.", screen.Count(len(made), "queue"), job.Queue.Name)
	}
	if err != nil {
		return err
	}
	svc, err := service.Open(ctx, scratch, service.Options{Logger: a.warnings()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, svc.Close()) }()
	queue := svc.Jobs[0].Describe().Queue
	stats, err := queue.Stats(ctx)
	if err == nil {
		err = checkEmpty(job, stats.Waiting+stats.Running+stats.Dead)
	}
	if err != nil {
		return err
	}
	if err := a.measure(ctx, queue, workload.Churn(cmp.Or(tasks, benchQueueTasks), time.Second), r); err != nil {
		return fmt.Errorf("%w\nMade-up tasks may be left in %s", err, job.Queue.Name)
	}
	return nil
}

// scratchConfig describes one job on a broker's queue, so that the address means what it does in a config.
func scratchConfig(address string) (*config.Config, error) {
	if strings.HasSuffix(strings.TrimRight(address, "/ "), ".fifo") {
		return nil, errors.New("--queue: a FIFO queue needs a ledger, so name a standard one")
	}
	text := "jobs: {bench: {schedule: 1s, queue: " + strconv.Quote(strings.ReplaceAll(address, "${", "$${")) + "}}"
	cfg, err := config.Parse("--queue", []byte(text))
	if err != nil {
		return nil, errors.New(strings.Replace(err.Error(), ":1: jobs.bench.queue", "", 1))
	}
	if cfg.Jobs[0].UsesStore() {
		return nil, errors.New("--queue takes an SQS or RabbitMQ queue: leave it out to measure the embedded store")
	}
	return cfg, nil
}

// usesQueue goes by names alone, because two addresses can lead to one broker.
func usesQueue(job *config.Job, backend config.Backend, name string) bool {
	q := job.Queue
	names := []string{q.Name, q.DeadName()}
	if job.Kind == config.Republish {
		for _, source := range snsretry.Sources() {
			names = append(names, source.Queue)
		}
	}
	return q.Backend == backend && (slices.Contains(names, name) || strings.HasPrefix(name, q.Name+".wait."))
}

func checkEmpty(job *config.Job, messages int) error {
	if messages > 0 {
		return withCode(exitConflict, fmt.Errorf("%s is not empty: give --queue a new name, such as afresh-scratch", job.Queue.Name))
	}
	return nil
}

// checkUnused passes a queue that is missing, or that shows no sign of use.
func checkUnused(ctx context.Context, job *config.Job) error {
	look := lookAtSQS
	if job.Queue.Backend == config.RabbitMQ {
		look = lookAtRabbitMQ
	}
	messages, consumers, err := look(ctx, job)
	switch {
	case err != nil:
		return fmt.Errorf("look at %s: %w", job.Queue.Label, err)
	case consumers > 0:
		return withCode(exitConflict, fmt.Errorf("%s has a consumer: give --queue a new name, such as afresh-scratch", job.Queue.Name))
	}
	return checkEmpty(job, messages)
}

// lookAtSQS sees no consumers: SQS does not count them.
func lookAtSQS(ctx context.Context, job *config.Job) (messages, consumers int, err error) {
	client, err := new(service.AWS).SQS(ctx, job)
	if err != nil {
		return 0, 0, err
	}
	lookup := &sqs.GetQueueUrlInput{QueueName: &job.Queue.Name}
	if job.Queue.Account != "" {
		lookup.QueueOwnerAWSAccountId = &job.Queue.Account
	}
	found, err := client.GetQueueUrl(ctx, lookup)
	if _, missing := errors.AsType[*types.QueueDoesNotExist](err); missing {
		return 0, 0, nil
	} else if err != nil {
		return 0, 0, err
	}
	counts := []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages,
		types.QueueAttributeNameApproximateNumberOfMessagesDelayed,
		types.QueueAttributeNameApproximateNumberOfMessagesNotVisible,
	}
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: found.QueueUrl, AttributeNames: counts})
	if err != nil {
		return 0, 0, err
	}
	for _, name := range counts {
		n, err := strconv.Atoi(out.Attributes[string(name)])
		if err != nil {
			return 0, 0, fmt.Errorf("read %s: %w", name, err)
		}
		messages += n
	}
	return messages, 0, nil
}

func lookAtRabbitMQ(_ context.Context, job *config.Job) (messages, consumers int, err error) {
	conn, err := amqp.Dial(job.Queue.Address)
	if err != nil {
		return 0, 0, err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return 0, 0, err
	}
	queue, err := channel.QueueDeclarePassive(job.Queue.Name, true, false, false, false, nil)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return 0, 0, nil
	}
	return queue.Messages, queue.Consumers, err
}
