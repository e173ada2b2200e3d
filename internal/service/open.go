package service

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/dynamoledger"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/target"
	"github.com/afresh-retry/afresh/rabbitqueue"
	"github.com/afresh-retry/afresh/snsretry"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// openTimeout keeps a server that never answers from hanging the start.
const openTimeout = time.Minute

func (s *Service) open(ctx context.Context, c *config.Job) (*Job, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	queue, err := s.openQueue(ctx, c)
	if err != nil {
		return nil, at(c.Queue.Position, c, err)
	}
	o := c.Options
	o.Logger, o.Hooks = s.options.Logger, s.options.Hooks
	if len(c.Targets()) > 0 {
		o.Hooks = append(slices.Clip(o.Hooks), logFailures(c, o.Logger))
	}
	if o.Ledger, err = s.openLedger(ctx, c); err != nil {
		return nil, at(c.Ledger.Position, c, err)
	}
	if hasLedger := c.UsesStore() || c.Ledger.Backend == config.DynamoDB; !hasLedger && !s.options.Lambda && c.Kind != config.External {
		o.Pauses = pauseMarker(filepath.Join(s.Config.Data, c.Name+".paused"))
	}
	job, err := s.build(ctx, c, queue, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Position, err)
	}
	for _, t := range c.Targets() {
		if t.Request != nil {
			s.closers = append(s.closers, t.Request)
		}
	}
	return &Job{Job: job, Name: c.Name, Kind: c.Kind, QueueLabel: c.Queue.Label, Config: c}, nil
}

func (s *Service) openQueue(ctx context.Context, c *config.Job) (afresh.Queue, error) {
	logger := s.options.Logger.With("job", c.Name)
	switch c.Queue.Backend {
	case config.SQS:
		client, err := s.AWS.SQS(ctx, c)
		if err != nil {
			return nil, err
		}
		return sqsqueue.Open(ctx, client, c.Queue.Address, sqsqueue.Options{Dead: c.Queue.Dead, Logger: logger})
	case config.RabbitMQ:
		queue, err := rabbitqueue.Open(ctx, c.Queue.Address, rabbitOptions(c, logger))
		if err == nil {
			s.closers = append(s.closers, queue)
		}
		return queue, err
	default:
		return s.store.Queue(c.Queue.Name), nil
	}
}

func rabbitOptions(c *config.Job, logger *slog.Logger) rabbitqueue.Options {
	o := rabbitqueue.Options{Dead: c.Queue.Dead, Logger: logger}
	if c.Kind == config.Republish {
		o.Sources = snsretry.Sources()
	}
	return o
}

func (s *Service) openLedger(ctx context.Context, c *config.Job) (afresh.Ledger, error) {
	switch c.Ledger.Backend {
	case config.DynamoDB:
		client, err := s.AWS.DynamoDB(ctx, c)
		if err != nil {
			return nil, err
		}
		return dynamoledger.Open(ctx, client, c.Ledger.Table)
	case config.Local:
		return s.store.Ledger(), nil
	case config.None:
		return afresh.NoLedger, nil
	default:
		return nil, nil
	}
}

// build attaches the handlers also in a process that only manages tasks. They run only under Run,
// and with them a resolve knows whether a callback is to follow.
func (s *Service) build(ctx context.Context, c *config.Job, queue afresh.Queue, o afresh.Options) (*afresh.Job[[]byte], error) {
	var key func(target.Task) (string, error)
	if c.Key != nil {
		key = c.Key.Of
	}
	onSuccess, onFailure := callback(c.OnSuccess), callback(c.OnFailure)
	switch c.Kind {
	case config.Poll:
		poll := afresh.Poll[[]byte]{
			Schedule: c.Schedule, Unanswered: c.Unanswered, Key: key, OnSuccess: onSuccess, OnFailure: onFailure, Options: o,
		}
		if !c.Incomplete {
			poll.Check = c.Poll.Check
		}
		return afresh.NewPoll(queue, poll)
	case config.Republish:
		republisher := snsretry.Republisher{Topics: c.Topics, Schedule: c.Schedule, Options: o}
		if s.options.Work {
			client, err := s.AWS.SNS(ctx, c)
			if err != nil {
				return nil, err
			}
			republisher.Client = client
		}
		return snsretry.NewRepublisher(queue, republisher)
	default:
		retry := afresh.Retry[[]byte]{Schedule: c.Schedule, Key: key, OnSuccess: onSuccess, OnFailure: onFailure, Options: o}
		if c.Kind == config.Deliver && !c.Incomplete {
			retry.Handle = c.Deliver.Deliver
		}
		return afresh.NewJob(queue, retry)
	}
}

func callback(t *target.Target) afresh.Callback[[]byte] {
	if t == nil {
		return nil
	}
	return t.Callback
}
