package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/snsretry"
)

// A subscriber is an application that fails its first few runs.
type subscriber struct {
	name     string
	failures int
	runs     int
}

func retrySubscriber(ctx context.Context, out *screen.Screen, logger *slog.Logger) error {
	schedule := afresh.After(500*time.Millisecond, 500*time.Millisecond, 2*time.Second)
	heading(out, "2", "Retry one subscriber",
		"Three applications get one message from a topic, and one of them fails it.",
		"In-memory queues stand in for SNS and SQS. The schedule is "+schedule.String()+".")

	subscribers := []*subscriber{{name: "email"}, {name: "shipping"}, {name: "billing", failures: 3}}
	story := newTimeline(out, 3*time.Second, subscribers[0].name, subscribers[1].name, subscribers[2].name)
	envelope, err := json.Marshal(map[string]string{
		"Type": "Notification", "MessageId": afresh.NewKey(), "Message": "order 42 was placed",
		"TopicArn": "arn:aws:sns:eu-central-1:123456789012:orders",
	})
	if err != nil {
		return err
	}
	var workers []func(context.Context) error
	for _, s := range subscribers {
		queue := afreshtest.NewBroker(afresh.Traits{Name: s.name})
		job, err := snsretry.NewSubscriber(queue, snsretry.Subscriber[string]{
			Schedule: schedule,
			Handle:   s.handle,
			Options:  afresh.Options{Logger: logger, Hooks: []afresh.Hooks{{End: s.tell(story)}}},
		})
		if err == nil {
			err = queue.Send(ctx, afresh.Message{Body: envelope})
		}
		if err != nil {
			return err
		}
		workers = append(workers, job.Run)
	}
	if err := whileRunning(ctx, story.watch, workers...); err != nil {
		return err
	}
	var runs []string
	for _, s := range subscribers {
		runs = append(runs, fmt.Sprint(s.name, " ", s.runs))
	}
	out.Print()
	out.Printf("%sOnly the one that failed saw it again. Runs: %s.", margin, strings.Join(runs, ", "))
	return nil
}

func (s *subscriber) handle(context.Context, afresh.Task[string]) error {
	if s.runs++; s.runs <= s.failures {
		return errors.New("its database is down")
	}
	return nil
}

// tell returns the hook that reports each of the subscriber's attempts.
func (s *subscriber) tell(story *timeline) func(context.Context, afresh.Event) {
	return func(_ context.Context, e afresh.Event) {
		what := fmt.Sprint("attempt ", e.Number)
		if e.Result != afresh.ResultSuccess {
			story.note(s.name, markError, what, e.Note)
			return
		}
		story.note(s.name, markSuccess, what, "handled")
		story.end(s.name, screen.Line{screen.Green.Of("done")})
	}
}
