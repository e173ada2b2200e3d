package service

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
)

// logFailures says why a job's calls fail: the first few times, and then at intervals. The engine logs no error's text,
// as a Go handler's may quote a payload, but a target's never does.
func logFailures(job *config.Job, logger *slog.Logger) afresh.Hooks {
	const first, interval = 5, 10 * time.Second
	attempts, callbacks := &rate.Sometimes{First: first, Interval: interval}, &rate.Sometimes{First: first, Interval: interval}
	return afresh.Hooks{End: func(ctx context.Context, e afresh.Event) {
		switch e.Result {
		case afresh.ResultError, afresh.ResultUnanswered, afresh.ResultPostponed, afresh.ResultRejected:
		case afresh.ResultPermanent:
			if job.Kind == config.Poll && !e.Callback {
				return // the partner's "no", whose note is its answer
			}
		default:
			return
		}
		sometimes, message := attempts, "an attempt failed"
		if e.Callback {
			sometimes, message = callbacks, "a callback failed"
		}
		sometimes.Do(func() {
			logger.WarnContext(ctx, message, "job", e.Job, "key", e.Key, "result", e.Result, "error", e.Note)
		})
	}}
}
