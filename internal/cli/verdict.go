package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
)

func (a *app) resolveCommand() *cobra.Command {
	outcome := choice{allowed: []string{"success", "failure"}}
	cmd := &cobra.Command{
		Use:   "resolve JOB KEY success|failure",
		Short: "Give a task its verdict, as a webhook does",
		Long: `Give a key its verdict from outside. A worker then runs its callback promptly.

The task may be waiting, running or dead. For a key that is not there yet, the
verdict is stored, and a later add runs only the callback. A verdict that
contradicts the stored one is refused, and noted in the task's history.`,
		Example: `  afresh resolve payments txn-42 success
  afresh resolve payments txn-43 failure --answer "declined, says the bank's support"`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 2 {
				return outcome.allowed, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completeJob(cmd, args, typed)
		},
	}
	answer := cmd.Flags().String("answer", "", "`text` that the callback gets as the answer")
	return a.manages(cmd, func(ctx context.Context, m managed, args []string) error {
		if err := outcome.Set(args[1]); err != nil {
			return withCode(exitInput, fmt.Errorf("the outcome is %.40q: %w", args[1], err))
		}
		task, err := m.Resolve(ctx, m.job.Name, args[0], api.Resolution{Outcome: outcome.value, Answer: *answer})
		if err != nil {
			return err
		}
		return a.printVerdict(m, task)
	})
}

func (a *app) cancelCommand() *cobra.Command {
	return a.manages(&cobra.Command{
		Use:     "cancel JOB KEY",
		Short:   "End a task without a callback",
		Long:    "End a task, and run no callback. A task that already has another verdict is refused.",
		Example: "  afresh cancel payments txn-42",
	}, func(ctx context.Context, m managed, args []string) error {
		task, err := m.Cancel(ctx, m.job.Name, args[0])
		if err != nil {
			return err
		}
		return a.printVerdict(m, task)
	})
}

func (a *app) printVerdict(m managed, task api.Task) error {
	if a.json {
		return a.out.JSON(task)
	}
	rest := "."
	switch {
	case task.AwaitingAdd:
		rest = ". No task has this key yet: adding one runs only the callback."
	case task.CallbackPending:
		rest = ". Its callback is due."
		defer a.hintIfIdle(m.idle)
	}
	a.out.Print(screen.Bold.Of(task.Key), screen.Plain.Of(" has the verdict "), stateSpan(task.Verdict), screen.Plain.Of(rest))
	return nil
}
