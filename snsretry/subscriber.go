package snsretry

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/afresh-retry/afresh"
)

// Subscriber describes one application's handling of a topic's messages.
type Subscriber[T any] struct {
	// Application is the name under which this subscriber's retries are republished. No other subscriber of the
	// topic may have it. Only [NewRepublishingSubscriber] needs one.
	Application string
	// Schedule is for [NewSubscriber]. In republish mode the republisher has it.
	Schedule afresh.Schedule
	// Handle gets each message but other applications' retries. On a retry, as on the first attempt, the task has the
	// original attributes, subject and message id. Its error steers the retry as that of an [afresh.Retry] does.
	Handle  func(ctx context.Context, t afresh.Task[T]) error
	Options afresh.Options
}

// NewSubscriber returns a job that retries failures from the subscriber's own queue, out of other subscribers' sight.
// SNS may deliver to that queue, or to a Lambda function that passes its events to the job.
func NewSubscriber[T any](queue afresh.Queue, s Subscriber[T]) (*afresh.Job[T], error) {
	if s.Application != "" {
		if err := checkApplication(s.Application); err != nil {
			return nil, err
		}
	}
	r := afresh.Retry[T]{Schedule: s.Schedule, Options: s.Options}
	if s.Handle != nil {
		r.Handle = s.handle
	}
	return afresh.NewJob(queue, r)
}

func (s Subscriber[T]) handle(ctx context.Context, t afresh.Task[T]) error {
	if isOthers(t.Attributes, s.Application) {
		return nil
	}
	if t.Attributes[applicationName].Value != "" {
		t = asOriginal(t)
	}
	return s.Handle(ctx, t)
}

// isOthers reports whether a message is a retry for another application.
func isOthers(attributes afresh.Attributes, application string) bool {
	addressee := attributes[applicationName].Value
	return addressee != "" && addressee != application
}

// asOriginal makes a republished task look like the first, but for its attempt's number. It changes t.Attributes.
func asOriginal[T any](t afresh.Task[T]) afresh.Task[T] {
	t.Attempt += failures(t.Attributes)
	if id := t.Attributes[messageIDAttribute].Value; id != "" {
		if t.Key = id; t.SNS != nil {
			first := *t.SNS
			first.MessageID, t.SNS = id, &first
		}
	}
	delete(t.Attributes, applicationName)
	delete(t.Attributes, attemptName)
	delete(t.Attributes, messageIDAttribute)
	return t
}

var applicationPattern = regexp.MustCompile(`^[!-~]([ -~]{0,254}[!-~])?$`)

func checkApplication(application string) error {
	switch {
	case application == "":
		return errors.New("snsretry: the application has no name: give it one that no other subscriber of the topic has")
	case !applicationPattern.MatchString(application):
		return fmt.Errorf("snsretry: %.40q cannot name an application: use up to 256 printable ASCII characters, with no space at either end", application)
	}
	return nil
}
