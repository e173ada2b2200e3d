// Package service builds the jobs that a config describes, on their queues and ledgers.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/local"
)

// Options say what a process wants of a config. The zero value opens every job, to manage it.
type Options struct {
	Logger *slog.Logger
	Hooks  []afresh.Hooks
	// Only names the jobs to open. The default is all of them.
	Only []string
	// Work means that this process is to work tasks. Without it, Run is refused.
	Work bool
	// Lambda refuses what needs a lasting disk.
	Lambda bool
	// OnRequest is called for each request to AWS, retries too, with "sqs", "sns" or "dynamodb" and the action.
	OnRequest func(job, service, action string)
}

// A Service is a config's jobs, ready to use.
type Service struct {
	Config *config.Config
	// Jobs are in the config's order.
	Jobs []*Job
	// AWS makes the clients that the jobs use.
	AWS *AWS

	options Options
	store   *local.Store // nil unless a job needs it
	closers []io.Closer
}

// Open connects the jobs to their queues and ledgers, and receives nothing yet.
// The error has a line for each job that failed, or wraps [local.ErrLocked].
func Open(ctx context.Context, cfg *config.Config, o Options) (*Service, error) {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	jobs, err := choose(cfg, o.Only)
	if err != nil {
		return nil, err
	}
	if err := each(jobs, o.check); err != nil {
		return nil, err
	}
	s := &Service{Config: cfg, AWS: &AWS{OnRequest: o.OnRequest}, options: o}
	if slices.ContainsFunc(jobs, (*config.Job).UsesStore) {
		if s.store, err = local.Open(cfg.Data, o.Logger); err != nil {
			return nil, err
		}
		s.closers = append(s.closers, s.store)
	}
	if o.Work {
		if err := s.warnOfStranded(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	err = each(jobs, func(c *config.Job) error {
		job, err := s.open(ctx, c)
		s.Jobs = append(s.Jobs, job)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func choose(cfg *config.Config, only []string) ([]*config.Job, error) {
	for _, name := range only {
		if _, err := cfg.Job(name); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(cfg.Jobs), func(job *config.Job) bool {
		return len(only) > 0 && !slices.Contains(only, job.Name)
	}), nil
}

// each goes on after an error, so that one run reports them all.
func each(jobs []*config.Job, do func(*config.Job) error) error {
	var errs []error
	for _, job := range jobs {
		errs = append(errs, do(job))
	}
	return errors.Join(errs...)
}

// at names the line and the job in an error, if there is one.
func at(position config.Position, job *config.Job, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: jobs.%s: %w", position, job.Name, err)
}

// check refuses a job that this process could not work.
func (o Options) check(job *config.Job) error {
	switch {
	case o.Lambda && job.Queue.Backend == config.Local:
		return at(job.Position, job, errors.New("the disk does not last in Lambda: give the job a queue, such as sqs://NAME"))
	case o.Lambda && job.Ledger.Backend == config.Local:
		return at(job.Ledger.Position, job, errors.New("the disk does not last in Lambda: use dynamodb://TABLE as the ledger"))
	case !o.Work:
		return nil
	case job.Incomplete:
		return at(job.Position, job, errors.New("a handler lacks a variable: read the config with Load to work tasks"))
	}
	for _, t := range job.Targets() {
		if t.Command != nil {
			if err := t.Command.Find(); err != nil {
				return at(job.Position, job, err)
			}
		}
	}
	return nil
}

// Job returns the job with this name, or an error that suggests one.
func (s *Service) Job(name string) (*Job, error) {
	if i := slices.IndexFunc(s.Jobs, func(job *Job) bool { return job.Name == name }); i >= 0 {
		return s.Jobs[i], nil
	}
	_, err := s.Config.Job(name)
	return nil, cmp.Or(err, fmt.Errorf("this process does not serve the job %.80q", name))
}

// Run works every job that has a handler until ctx ends, or one of them cannot go on.
func (s *Service) Run(ctx context.Context) error {
	if !s.options.Work {
		return errors.New("run: the jobs were opened without Options.Work")
	}
	workers, ctx := errgroup.WithContext(ctx)
	for _, job := range s.Jobs {
		if job.Describe().Works {
			workers.Go(func() error { return job.Run(ctx) })
		}
	}
	<-ctx.Done()
	return workers.Wait()
}

// Close frees the queues and the store. Call it after Run has returned.
func (s *Service) Close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer.Close())
	}
	s.closers = nil
	return errors.Join(errs...)
}
