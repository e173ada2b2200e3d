package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.manages(&cobra.Command{
		Use:   "pause JOB",
		Short: "Stop a job's workers from starting tasks",
		Long: `Stop a job's workers from starting tasks, until "afresh resume". Running tasks
finish, new ones can still be added, and no step of a schedule is used. The
pause lasts across restarts, and holds every worker that shares the ledger
or, without one, the data folder.`,
		Example: "  afresh pause orders",
	}, func(ctx context.Context, m managed, _ []string) error {
		if err := a.setPaused(ctx, m, true, "Paused"); err != nil {
			return err
		}
		if !m.job.UsesStore() && m.job.Ledger.Backend != config.DynamoDB {
			a.notes.Printf("The job has no ledger, so this holds only the workers that share one data folder.")
		}
		a.hint("To go on: %s", a.invocation("resume", m.job.Name))
		return nil
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.manages(&cobra.Command{
		Use:     "resume JOB",
		Short:   "End a pause",
		Long:    "End a pause. Tasks that came due meanwhile run now, within the job's rate and concurrency.",
		Example: "  afresh resume orders",
	}, func(ctx context.Context, m managed, _ []string) error {
		err := a.setPaused(ctx, m, false, "Resumed")
		a.hintIfIdle(err == nil && m.idle)
		return err
	})
}

func (a *app) setPaused(ctx context.Context, m managed, paused bool, done string) error {
	if err := m.SetPaused(ctx, m.job.Name, paused); err != nil {
		return err
	}
	if a.json {
		return a.out.JSON(api.Paused{Paused: paused})
	}
	a.out.Printf("%s %s.", done, m.job.Name)
	return nil
}
