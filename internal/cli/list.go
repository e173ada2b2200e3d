package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
)

func (a *app) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list JOB",
		Short: "List tasks, or count them by error",
		Long: `List a job's tasks: dead letters first, then waiting tasks by due time, then
finished ones. On SQS and RabbitMQ only dead letters can be listed.`,
		Example: `  afresh list orders --by-error              # dead letters, counted by cause
  afresh list orders --state dead --error 503 --since 2h
  afresh list orders --all --json | jq -r '.tasks[].key'`,
	}
	var q api.Query
	state := choiceFlag(cmd, "state", "", "only one state", "waiting", "running", "dead", "succeeded", "failed", "cancelled")
	f := filterFlags(cmd)
	byError := cmd.Flags().Bool("by-error", false, "count tasks by their error; dead letters, unless --state says otherwise")
	cmd.Flags().IntVar(&q.Limit, "limit", 50, "the most to show")
	textFlag(cmd, &q.Cursor, "cursor", "go on from this `cursor`, which ended the page before")
	all := cmd.Flags().Bool("all", false, "show every page; with --by-error, count every task")
	cmd.Flags().BoolVar(&q.Payloads, "payloads", false, "with --json, include payloads and attributes")
	return a.manages(cmd, func(ctx context.Context, m managed, _ []string) error {
		q.State, q.Error, q.Cause, q.Since = afresh.State(state.value), f.error, f.cause, f.since
		switch {
		case q.Limit < 1 || q.Limit > api.MaxPage:
			return withCode(exitInput, fmt.Errorf("--limit is %d: use 1 to %d, or --all", q.Limit, api.MaxPage))
		case *all && cmd.Flags().Changed("limit"):
			return withCode(exitInput, errors.New("give --limit or --all, not both"))
		case *byError && (q.Cause != "" || q.Cursor != "" || q.Payloads):
			return withCode(exitInput, errors.New("--cause, --cursor and --payloads are for tasks: leave out --by-error"))
		case q.Payloads && !a.json:
			return withCode(exitInput, errors.New("--payloads goes with --json"))
		case *all:
			q.Limit = api.MaxPage
		}
		if *byError {
			return a.listGroups(ctx, m, q, *all)
		}
		return a.listTasks(ctx, m, q, *all)
	})
}

func (a *app) listTasks(ctx context.Context, m managed, q api.Query, all bool) error {
	for {
		page, err := m.List(ctx, m.job.Name, q)
		if err == nil && a.json {
			err = a.out.JSON(page)
		} else if err == nil && len(page.Tasks) > 0 {
			a.out.Table(taskTable(page.Tasks))
		}
		switch {
		case err != nil:
			return err
		case page.Cursor != "" && all:
			q.Cursor = page.Cursor
			continue
		case page.Cursor != "":
			a.hint("There are more. Add --all or, for the next page, --cursor %s", shellWords([]string{page.Cursor}))
		case page.More && all:
			return fmt.Errorf("%w: there are more, and a broker's dead letters cannot be paged: narrow them with --error or --since", errors.ErrUnsupported)
		case page.More:
			a.hint("There are more. Raise --limit, or count them with --by-error.")
		case len(page.Tasks) == 0 && m.job.Queue.Backend != config.Local:
			a.hint("No dead letters found. A broker cannot list other tasks; to count them: %s", a.invocation("status", m.job.Name))
		case len(page.Tasks) == 0:
			a.hint("No tasks found.")
		}
		return nil
	}
}

func taskTable(tasks []api.Task) screen.Table {
	table := screen.Table{Fit: true, Columns: []screen.Column{
		{Title: "KEY"}, {Title: "STATE"}, {Title: "ATTEMPTS", Right: true}, {Title: "UPDATED"}, {Title: "DUE"}, {Title: "ERROR"},
	}}
	for _, task := range tasks {
		attempts, updated, due := 0, none, none
		if n := len(task.Attempts); n > 0 {
			attempts = task.Attempts[n-1].Number
		}
		if !task.Updated.IsZero() {
			updated = screen.Plain.Of(relative(task.Updated))
		}
		if task.Due != nil {
			due = screen.Plain.Of(relative(*task.Due))
		}
		table.Add(screen.Plain.Of(task.Key), stateSpan(task.State), screen.Plain.Sprintf("%d", attempts), updated, due, screen.Plain.Of(task.Error))
	}
	return table
}

func (a *app) listGroups(ctx context.Context, m managed, q api.Query, all bool) error {
	if all {
		q.Scan = 100_000_000
	}
	groups, err := m.Groups(ctx, m.job.Name, q)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.out.JSON(groups)
	case groups.Tasks == 0:
		a.hint("No %s tasks found.", cmp.Or(q.State, afresh.Dead))
		return nil
	}
	table := screen.Table{Columns: []screen.Column{{Title: "TASKS", Right: true}, {Title: "FIRST"}, {Title: "LATEST"}, {Title: "EXAMPLE"}, {Title: "CAUSE"}}}
	for _, g := range groups.Groups {
		table.Add(screen.Bold.Of(screen.Number(g.Count)), screen.Plain.Of(relative(g.First)), screen.Plain.Of(relative(g.Last)), screen.Plain.Of(g.Key), screen.Plain.Of(g.Cause))
	}
	if groups.Other > 0 {
		table.Add(screen.Bold.Of(screen.Number(groups.Other)), none, none, none, screen.Faint.Of("others"))
	}
	a.out.Table(table)
	if groups.Partial {
		a.hint("These are the first %s. Add --all to count every one.", screen.Count(groups.Tasks, "task"))
	}
	if q.State == "" || q.State == afresh.Dead {
		a.hint("To replay a group: %s", a.invocation("replay", m.job.Name, "--cause", groups.Groups[0].Cause))
	}
	return nil
}
