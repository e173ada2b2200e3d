package cli

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
)

func (a *app) planCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "plan SCHEDULE...",
		Short: "Show when a schedule's attempts run",
		Long: `Show when a schedule's attempts run, for a plain job and for a poll.

A schedule is the waits before each retry. A plain task first runs at once. A
poll starts with the first wait, as the call to the partner was the first try.
In place of a schedule, name a job of the config to see its own.`,
		Example: `  afresh plan 1m, 2m, 3m
  afresh plan "1m x2, 10m x2, 2h x36"
  afresh plan "1s..1h x20"    # doubling, capped at an hour
  afresh plan payments`,
		Args:              asInUsage,
		ValidArgsFunction: a.completeJob,
		RunE: func(_ *cobra.Command, args []string) error {
			job, err := a.jobToPlan(strings.Join(args, " "))
			if err != nil {
				return withCode(exitInput, err)
			}
			p, err := newPlan(job)
			if err != nil {
				return withCode(exitInput, err)
			}
			if a.json {
				return a.out.JSON(p)
			}
			a.printPlan(p, job)
			return nil
		},
	})
}

// jobToPlan reads text as a schedule, or else as the name of a job.
func (a *app) jobToPlan(text string) (*config.Job, error) {
	schedule, err := afresh.ParseSchedule(text)
	if err == nil {
		return &config.Job{Schedule: schedule}, nil
	}
	if text == "" || strings.ContainsAny(text[:1], "0123456789") || strings.ContainsAny(text, ", ") {
		return nil, err
	}
	_, job, noJob := a.namedJob(text)
	if noJob != nil {
		return nil, errors.Join(err, noJob)
	}
	return job, nil
}

// seconds is a duration that JSON has as a number.
type seconds time.Duration

func (s seconds) String() string { return afresh.FormatDuration(time.Duration(s)) }

func (s seconds) MarshalJSON() ([]byte, error) { return json.Marshal(time.Duration(s).Seconds()) }

type plan struct {
	Schedule string     `json:"schedule"`
	Retries  []planStep `json:"retries"`
	Total    seconds    `json:"total_seconds"`
}

type planStep struct {
	// Attempt is its number in a plain job, and Enquiry in a poll.
	Attempt int     `json:"attempt"`
	Enquiry int     `json:"enquiry"`
	Wait    seconds `json:"wait_seconds"`
	Elapsed seconds `json:"elapsed_seconds"`
}

func newPlan(job *config.Job) (plan, error) {
	p := plan{Schedule: job.Schedule.String(), Retries: []planStep{}}
	var elapsed time.Duration
	for i, wait := range job.Schedule {
		if wait > math.MaxInt64-elapsed {
			return p, errors.New("the schedule lasts over 290 years: shorten it")
		}
		if elapsed += wait; job.Options.Deadline > 0 && elapsed > job.Options.Deadline {
			break
		}
		p.Total = seconds(elapsed)
		p.Retries = append(p.Retries, planStep{Attempt: i + 2, Enquiry: i + 1, Wait: seconds(wait), Elapsed: p.Total})
	}
	return p, nil
}

func (a *app) printPlan(p plan, job *config.Job) {
	plain, poll := job.Kind != config.Poll, job.Kind != config.Deliver && job.Kind != config.Republish
	table := screen.Table{Columns: []screen.Column{{Title: "WAIT", Right: true}, {Title: "ELAPSED", Right: true}}}
	row := func(wait, elapsed string, attempt, enquiry screen.Span) {
		cells := screen.Line{screen.Plain.Of(wait), screen.Plain.Of(elapsed)}
		if plain {
			cells = append(cells, attempt)
		}
		if poll {
			cells = append(cells, enquiry)
		}
		table.Add(cells...)
	}
	row("", "0s", screen.Plain.Of("attempt 1"), screen.Faint.Of("added"))
	for _, step := range p.Retries {
		row(step.Wait.String(), step.Elapsed.String(), screen.Plain.Sprintf("attempt %d", step.Attempt), screen.Plain.Sprintf("enquiry %d", step.Enquiry))
	}
	var sums []string
	if plain {
		table.Columns = append(table.Columns, screen.Column{Title: "PLAIN JOB"})
		sums = append(sums, "a plain job makes up to "+screen.Count(len(p.Retries)+1, "attempt"))
	}
	if poll {
		table.Columns = append(table.Columns, screen.Column{Title: "POLL"})
		sums = append(sums, "a poll gets up to "+screen.Count(len(p.Retries), "answer"))
	}
	a.out.Table(table)
	a.out.Print()
	a.out.Printf("In %s, %s.", p.Total, strings.Join(sums, ", and "))
	a.out.Print(screen.Faint.Of("Each wait counts from the end of the attempt before it."))
	if cut := len(job.Schedule) - len(p.Retries); cut > 0 {
		a.out.Printf("The deadline, %s, leaves out the last %s.", seconds(job.Options.Deadline), screen.Count(cut, "step"))
	}
	if job.Options.Jitter > 0 {
		a.out.Printf("Jitter lengthens each wait by up to %.3g%%.", 100*job.Options.Jitter)
	}
}
