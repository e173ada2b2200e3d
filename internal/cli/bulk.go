package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
)

// A bulk is a command that acts on many tasks, and the words for it.
type bulk struct {
	action            api.Action
	doing, done, noun string
}

func (a *app) replayCommand() *cobra.Command {
	return a.bulkCommand(bulk{api.Replay, "Replaying", "Replayed", "dead letter"}, &cobra.Command{
		Short: "Run dead letters again",
		Long: `Make dead letters due now, with their schedules restarted. If it was the callback
that died, only the callback runs again. The job's rate and concurrency apply.`,
		Example: `  afresh replay orders order-17 order-18
  afresh replay orders --error "HTTP 503" --since 3h --dry-run
  afresh replay orders --all`,
	})
}

func (a *app) dropCommand() *cobra.Command {
	return a.bulkCommand(bulk{api.Drop, "Dropping", "Dropped", "dead letter"}, &cobra.Command{
		Short: "Give up on dead letters",
		Long:  "Give up on dead letters for good. No callback runs. With a ledger, their keys are kept as cancelled.",
		Example: `  afresh drop orders order-17
  afresh drop orders --error "HTTP 410" --dry-run`,
	})
}

func (a *app) retryCommand() *cobra.Command {
	return a.bulkCommand(bulk{api.Retry, "Releasing", "Released", "waiting task"}, &cobra.Command{
		Short: "Run waiting tasks now",
		Long: `Make waiting tasks due now, as after a fix is deployed. This is the only way in
which a task runs early. On SQS and RabbitMQ it takes keys, and needs a ledger.`,
		Example: `  afresh retry payments txn-42
  afresh retry orders --error "connection refused"
  afresh retry orders --all`,
	})
}

func (a *app) bulkCommand(b bulk, cmd *cobra.Command) *cobra.Command {
	cmd.Use = string(b.action) + " JOB [KEY...]"
	var s api.Selection
	f := filterFlags(cmd)
	cmd.Flags().BoolVar(&s.All, "all", false, "every "+b.noun)
	cmd.Flags().BoolVar(&s.DryRun, "dry-run", false, "count and name them, and change nothing")
	return a.manages(cmd, func(ctx context.Context, m managed, keys []string) error {
		s.Keys, s.Error, s.Cause, s.Since = keys, f.error, f.cause, f.since
		if (len(keys) > 0) == (s.All || *f != filter{}) {
			return withCode(exitInput, fmt.Errorf("say which %ss to %s: either name their keys, or use --error, --cause, --since or --all", b.noun, b.action))
		}
		total := len(keys)
		if s.All && *f == (filter{}) && a.notes.Terminal() {
			total = b.total(ctx, m)
		}
		bar := a.notes.Progress(b.doing)
		result, err := m.Do(ctx, m.job.Name, b.action, s, func(count int) {
			share := -1.0
			if total > 0 {
				share = float64(count) / float64(total)
			}
			bar.Show(count, share)
		})
		bar.End()
		switch {
		case err != nil && !result.Done:
			return fmt.Errorf("%w\nSome may have been done: it is safe to run this again", err)
		case a.json:
			return errors.Join(err, a.out.JSON(result))
		case err == nil || result.Count > 0:
			a.printBulk(b, m, result)
		}
		return err
	})
}

// total is what the progress bar counts up to, or 0 if that is not known.
func (b bulk) total(ctx context.Context, m managed) int {
	job, _ := m.Job(ctx, m.job.Name, false) // a fault shows in the action itself
	if b.action == api.Retry {
		return job.Counts.Waiting
	}
	return job.Counts.Dead
}

func (a *app) printBulk(b bulk, m managed, result api.Progress) {
	const shown = 10
	if !result.DryRun {
		a.out.Printf("%s %s.", b.done, screen.Count(result.Count, b.noun))
		if b.action != api.Drop && result.Count > 0 {
			a.hintIfIdle(m.idle)
		}
		return
	}
	a.out.Printf("Would %s %s. Nothing was changed.", b.action, screen.Count(result.Count, b.noun))
	keys := slices.Sorted(slices.Values(result.Keys))
	for _, key := range keys[:min(len(keys), shown)] {
		a.out.Printf("  %s", key)
	}
	if result.Count > shown {
		a.out.Print(screen.Faint.Sprintf("  and %s more", screen.Number(result.Count-shown)))
	}
}
