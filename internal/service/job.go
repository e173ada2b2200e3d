package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/target"
)

// A Job is one of the config's jobs.
type Job struct {
	*afresh.Job[[]byte]
	Name string
	Kind config.Kind
	// QueueLabel describes the queue to people. It holds no secret.
	QueueLabel string
	// Config is nil for a job that no config describes.
	Config *config.Job
}

// Add stores a task. It returns the key, which for an empty one is the job's key expression or a new one,
// and whether the task is new. A payload that cannot fill the job's placeholders is [afresh.ErrInvalid].
func (j *Job) Add(ctx context.Context, key string, payload []byte, options ...afresh.AddOption) (string, bool, error) {
	key, err := j.admit(key, payload)
	if err != nil {
		return "", false, err
	}
	if key == "" {
		key = afresh.NewKey()
	}
	if err = j.Job.Add(ctx, key, payload, options...); errors.Is(err, afresh.ErrExists) {
		return key, false, nil
	}
	return key, err == nil, err
}

// Check returns what Add would refuse, and stores nothing. The key is empty if Add would make a new one.
func (j *Job) Check(key string, payload []byte, options ...afresh.AddOption) (string, error) {
	key, err := j.admit(key, payload)
	if err != nil {
		return "", err
	}
	return key, j.Job.Check(key, payload, options...)
}

// admit applies the job's key expression, and makes sure that each of its targets can be called for the task.
func (j *Job) admit(key string, payload []byte) (string, error) {
	if j.Config == nil || len(payload) > afresh.MaxPayload { // the engine's refusal states the limit
		return key, nil
	}
	task := target.Task{Key: key, Payload: payload}
	if key == "" && j.Config.Key != nil {
		var err error
		if key, err = j.Config.Key.Of(task); err != nil {
			return "", fmt.Errorf("job %s: add: %w payload: it gives no key: %w", j.Name, afresh.ErrInvalid, err)
		}
	}
	task.Key = cmp.Or(key, "generated")
	for _, t := range j.Config.Targets() {
		accepts := t.Accepts
		if t == j.Config.Deliver {
			accepts = t.AcceptsDelivery
		}
		if err := accepts(task); err != nil {
			return "", fmt.Errorf("job %s: add: %w task: %w", j.Name, afresh.ErrInvalid, err)
		}
	}
	return key, nil
}
