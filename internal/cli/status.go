package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
)

func (a *app) statusCommand() *cobra.Command {
	return a.asClient(&cobra.Command{
		Use:   "status [JOB]",
		Short: "Count each job's tasks, and show its brakes",
		Long: `Count each job's tasks by state. Also show how late its most overdue task is,
its brakes, and how long SQS will keep its dead letters if no worker renews them.

A broker's counts are rough, and leave out finished tasks. A breaker belongs to
one worker: to see that of a worker on a broker, ask it with --server.`,
		Example: `  afresh status
  afresh status orders --json | jq .counts.dead`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.loadConfig(config.LoadToManage)
			if err != nil {
				return err
			}
			asked := cfg.Jobs
			if len(args) > 0 {
				job, err := cfg.Job(args[0])
				if err != nil {
					return withCode(exitInput, err)
				}
				asked = []*config.Job{job}
			}
			jobs, idle, err := a.statuses(cmd.Context(), cfg, asked)
			switch {
			case a.json && len(args) > 0:
				return errors.Join(err, a.out.JSON(jobs[0]))
			case a.json:
				return errors.Join(err, a.out.JSON(api.Jobs{Jobs: jobs}))
			}
			a.printStatus(jobs, idle)
			return err
		},
	})
}

// statuses asks about each job apart, so that one whose broker is down does not hide the others.
// Those in the embedded store are opened together, as it has one lock.
func (a *app) statuses(ctx context.Context, cfg *config.Config, jobs []*config.Job) (_ []api.Job, idle bool, _ error) {
	shown, faults := make([]api.Job, len(jobs)), make([]error, len(jobs))
	ask := func(group ...*config.Job) (idle bool) {
		c, err := a.connect(ctx, cfg, group...)
		if err == nil {
			defer c.close() //nolint:errcheck // nothing was written
		}
		for _, job := range group {
			i, err := slices.Index(jobs, job), err
			if err == nil {
				shown[i], err = c.Job(ctx, job.Name, true)
			}
			if err != nil {
				shown[i] = api.Job{Name: job.Name, Kind: string(job.Kind), Queue: job.Queue.Label, Schedule: job.Schedule.String(), Error: err.Error()}
				faults[i] = fmt.Errorf("%s: %w", job.Name, err)
			} else if shown[i].Error != "" {
				faults[i] = errors.New(shown[i].Error)
			}
		}
		return err == nil && c.idle
	}
	var inStore []*config.Job
	var asking sync.WaitGroup
	for _, job := range jobs {
		if job.UsesStore() {
			inStore = append(inStore, job)
		} else {
			asking.Go(func() { ask(job) })
		}
	}
	idle = len(inStore) > 0 && ask(inStore...)
	asking.Wait()
	return shown, idle, errors.Join(faults...)
}

func (a *app) printStatus(jobs []api.Job, idle bool) {
	table := screen.Table{Columns: []screen.Column{{Title: "JOB"}}}
	for _, title := range []string{"WAITING", "RUNNING", "DEAD", "SUCCEEDED", "FAILED", "CANCELLED", "OVERDUE"} {
		table.Columns = append(table.Columns, screen.Column{Title: title, Right: true})
	}
	table.Columns = append(table.Columns, screen.Column{Title: "BRAKES"})
	for _, job := range jobs {
		table.Add(statusRow(job)...)
	}
	a.out.Table(table)
	for _, job := range jobs {
		if expiry := job.DeadExpiry; expiry != nil && !expiry.First.IsZero() {
			line := fmt.Sprintf("%s: unless a worker renews it, the broker deletes a dead letter %s", job.Name, relative(expiry.First))
			if expiry.Partial {
				line += " or sooner, as not all were read"
			}
			a.out.Printf("%s.", line)
		}
	}
	if i := slices.IndexFunc(jobs, func(job api.Job) bool { return job.Counts.Dead > 0 }); i >= 0 {
		a.hint("To see why tasks are dead: %s", a.invocation("list", jobs[i].Name, "--by-error"))
	}
	a.hintIfIdle(idle)
}

func statusRow(job api.Job) screen.Line {
	count := func(n int, known bool, style screen.Style) screen.Span {
		switch {
		case !known || job.Error != "":
			return none
		case n == 0:
			style = screen.Faint
		}
		return style.Of(screen.Number(n))
	}
	overdue := none
	if job.OverdueSeconds != nil {
		if overdue = screen.Faint.Of("0s"); *job.OverdueSeconds >= 1 {
			overdue = screen.Yellow.Of(roughly(time.Duration(*job.OverdueSeconds * float64(time.Second))))
		}
	}
	c := job.Counts
	return screen.Line{
		screen.Bold.Of(job.Name), count(c.Waiting, true, screen.Plain), count(c.Running, true, screen.Plain), count(c.Dead, true, screen.Red),
		count(c.Succeeded, !job.Broker, screen.Plain), count(c.Failed, !job.Broker, screen.Plain), count(c.Cancelled, !job.Broker, screen.Plain),
		overdue, brakes(job),
	}
}

func brakes(job api.Job) screen.Span {
	if job.Error != "" {
		return screen.Red.Of("unreachable")
	}
	var on []string
	if job.Paused {
		on = append(on, "paused")
	}
	if job.BreakerOpen {
		on = append(on, "breaker open")
	}
	if !job.HeldUntil.IsZero() {
		on = append(on, "held, next try "+relative(job.HeldUntil))
	}
	style := screen.Yellow
	if len(on) == 0 {
		style = screen.Faint
	}
	switch {
	case job.Rate >= 1:
		on = append(on, fmt.Sprintf("rate %.6g/s", job.Rate))
	case job.Rate > 0:
		on = append(on, fmt.Sprintf("rate %.6g/m", 60*job.Rate))
	case len(on) == 0:
		return none
	}
	return style.Of(strings.Join(on, ", "))
}
