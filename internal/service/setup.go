package service

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/afresh-retry/afresh/dynamoledger"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/rabbitqueue"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// setupTimeout leaves time for a new table to become ready.
const setupTimeout = 10 * time.Minute

// A Resource is something that a job needs.
type Resource struct {
	Job string `json:"job"`
	// Kind is "queue", "dead-letter queue", "delay queue", "exchange" or "table".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Created is false for one that was there already.
	Created bool `json:"created"`
}

// Setup creates the queues and tables that are missing. With an error, it also returns what it got done.
// The embedded store needs no setting up.
func Setup(ctx context.Context, cfg *config.Config) ([]Resource, error) {
	var s setup
	err := each(cfg.Jobs, func(job *config.Job) error {
		ctx, cancel := context.WithTimeout(ctx, setupTimeout)
		defer cancel()
		if err := s.queue(ctx, job); err != nil {
			return at(job.Queue.Position, job, err)
		}
		return at(job.Ledger.Position, job, s.ledger(ctx, job))
	})
	return s.found, err
}

type setup struct {
	aws   AWS
	found []Resource
}

func (s *setup) queue(ctx context.Context, job *config.Job) error {
	q := job.Queue
	if q.Backend == config.RabbitMQ {
		resources, err := rabbitqueue.Create(ctx, q.Address, rabbitOptions(job, slog.Default()))
		for _, r := range resources {
			s.found = append(s.found, Resource{job.Name, r.Kind, r.Name, r.Created})
		}
		return err
	}
	if q.Backend != config.SQS {
		return nil
	}
	client, err := s.aws.SQS(ctx, job)
	if err != nil {
		return err
	}
	created, err := sqsqueue.Create(ctx, client, q.Address, sqsqueue.Options{Dead: q.Dead})
	for _, r := range []Resource{{Kind: "queue", Name: q.Name}, {Kind: "dead-letter queue", Name: q.DeadName()}} {
		if r.Job, r.Created = job.Name, slices.Contains(created, r.Name); r.Created || err == nil {
			s.found = append(s.found, r)
		}
	}
	return err
}

func (s *setup) ledger(ctx context.Context, job *config.Job) error {
	if job.Ledger.Backend != config.DynamoDB {
		return nil
	}
	client, err := s.aws.DynamoDB(ctx, job)
	if err != nil {
		return err
	}
	created, err := dynamoledger.Create(ctx, client, job.Ledger.Table)
	if created || err == nil {
		s.found = append(s.found, Resource{job.Name, "table", job.Ledger.Table, created})
	}
	return err
}
