// Package service builds the jobs that a config describes, on their queues and ledgers.
package service

import (
	"context"
	"errors"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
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
}

// A Job is one of the config's jobs.
type Job struct {
	*afresh.Job[[]byte]
	Name string
	Kind config.Kind
	// QueueLabel describes the queue to people. It holds no secret.
	QueueLabel string
	Config     *config.Job
}

// Add stores a task. It returns the key, which for an empty one is the job's key expression or a new one,
// and whether the task is new. A payload that cannot fill the job's placeholders is [afresh.ErrInvalid].
func (j *Job) Add(ctx context.Context, key string, payload []byte, options ...afresh.AddOption) (string, bool, error) {
	return "", false, errors.ErrUnsupported
}

// Open connects the jobs to their queues and ledgers, and receives nothing yet.
func Open(ctx context.Context, cfg *config.Config, o Options) (*Service, error) {
	return nil, errors.ErrUnsupported
}

// Job returns the job with this name, or an error that lists the names.
func (s *Service) Job(name string) (*Job, error) { return nil, errors.ErrUnsupported }

// Run works every job that has a handler until ctx ends, or one of them cannot go on.
func (s *Service) Run(ctx context.Context) error { return errors.ErrUnsupported }

// Close frees the queues and the store. Call it after Run has returned.
func (s *Service) Close() error { return nil }

// A Resource is something that a job needs.
type Resource struct {
	Job  string `json:"job"`
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Created is false for one that was there already.
	Created bool `json:"created"`
}

// Setup creates the queues and tables that are missing. With an error, it also returns what it got done.
func Setup(ctx context.Context, cfg *config.Config) ([]Resource, error) {
	return nil, errors.ErrUnsupported
}

// AWS hands out the SDK's settings. The zero value is ready to use.
type AWS struct{}

// Config returns the settings for a region or, if that is empty, the usual one. It loads them on first use.
func (a *AWS) Config(ctx context.Context, region string) (aws.Config, error) {
	return aws.Config{}, errors.ErrUnsupported
}
