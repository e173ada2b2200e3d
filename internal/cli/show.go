package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
)

func (a *app) showCommand() *cobra.Command {
	return a.manages(&cobra.Command{
		Use:   "show JOB KEY",
		Short: "Show a task: its state, history and payload",
		Long:  "Show a task: its state, the time, duration and result of each attempt, and its payload.\nOn SQS or RabbitMQ, this needs a ledger.",
		Example: `  afresh show payments txn-42
  afresh show payments txn-42 --json | jq -r .state`,
	}, func(ctx context.Context, m managed, args []string) error {
		task, err := m.Get(ctx, m.job.Name, args[0])
		switch {
		case errors.Is(err, afresh.ErrNotFound):
			return fmt.Errorf("%w\nFinished tasks are forgotten after the job's keep. To see the rest: %s", err, a.invocation("list", m.job.Name))
		case errors.Is(err, errors.ErrUnsupported):
			return fmt.Errorf("%w\nDead letters can be read without one: %s", err, a.invocation("list", m.job.Name, "--json", "--payloads"))
		case err != nil:
			return err
		case a.json:
			return a.out.JSON(task)
		}
		a.out.Print(screen.Bold.Of(task.Key), screen.Plain.Of("  "), stateSpan(task.State))
		a.out.Table(facts(task))
		a.printHistory(task)
		a.printContent("Answer", task.Answer, task.AnswerBase64)
		if task.Payload == nil {
			task.Payload = new("")
		}
		a.printContent("Payload", *task.Payload, task.PayloadBase64)
		a.printAttributes(task.Attributes)
		if task.Due != nil {
			a.hintIfStalled(ctx, m)
		}
		return nil
	})
}

// hintIfStalled says why a task would not run when it is due.
func (a *app) hintIfStalled(ctx context.Context, m managed) {
	// The task has been shown, so a failure here costs only the hint.
	if job, err := m.Job(ctx, m.job.Name, false); err == nil && job.Paused {
		a.hint("The job is paused. To go on: %s", a.invocation("resume", m.job.Name))
	}
	a.hintIfIdle(m.idle)
}

func facts(task api.Task) screen.Table {
	table := screen.Table{Indent: "  "}
	fact := func(known bool, name string, value screen.Span) {
		if known {
			table.Add(screen.Faint.Of(name), value)
		}
	}
	fact(!task.Added.IsZero() && !task.AwaitingAdd, "added", moment(task.Added))
	fact(task.AwaitingAdd, "added", screen.Plain.Of("not yet: adding this key runs only the callback"))
	if task.Due != nil {
		fact(true, "due", moment(*task.Due))
	}
	fact(task.Verdict != "" && task.Reason != "", "verdict", screen.Plain.Sprintf("%s (%s)", task.Verdict, task.Reason))
	fact(task.CallbackPending, "callback", screen.Plain.Of("still to run"))
	fact(task.Error != "", "error", screen.Plain.Of(task.Error))
	fact(!task.Expires.IsZero(), "kept until", moment(task.Expires))
	return table
}

func (a *app) printHistory(task api.Task) {
	type entry struct {
		time  time.Time
		cells screen.Line
	}
	var history []entry
	for _, run := range slices.Concat(task.Attempts, task.Callbacks) {
		what := screen.Plain.Of("callback")
		if run.Number > 0 {
			what = screen.Plain.Sprintf("attempt %d", run.Number)
		}
		took := screen.Plain.Of(roughly(time.Duration(run.DurationMS * float64(time.Millisecond))))
		history = append(history, entry{run.Time, screen.Line{what, took, resultSpan(run.Result), screen.Plain.Of(run.Error + run.Answer)}})
	}
	for _, event := range task.Events {
		history = append(history, entry{event.Time, screen.Line{none, none, resultSpan(event.Result), screen.Plain.Of(event.Note)}})
	}
	if len(history) == 0 {
		return
	}
	slices.SortStableFunc(history, func(a, b entry) int { return a.time.Compare(b.time) })
	table := screen.Table{Indent: "  ", Columns: []screen.Column{{Title: "TIME"}, {Title: "RUN"}, {Title: "TOOK", Right: true}, {Title: "RESULT"}, {Title: "NOTE"}}}
	for _, e := range history {
		table.Add(append(screen.Line{screen.Plain.Of(clock(e.time))}, e.cells...)...)
	}
	a.section("History")
	a.out.Table(table)
	if task.Omitted > 0 {
		a.out.Print(screen.Faint.Sprintf("  Not kept: %s from the middle.", screen.Count(task.Omitted, "line")))
	}
}

// printContent shows text as text, and anything else in base64.
func (a *app) printContent(title, text string, binary []byte) {
	const most = 8 << 10
	if len(binary) > 0 {
		title, text = title+", in base64", base64.StdEncoding.EncodeToString(binary)
	}
	if text == "" {
		return
	}
	a.section(title)
	a.out.Text("  ", fmt.Sprintf("%.*s", most, text))
	if len([]rune(text)) > most {
		a.out.Print(screen.Faint.Of("  Cut short: --json shows all of it."))
	}
}

func (a *app) printAttributes(attributes map[string]api.Attribute) {
	if len(attributes) == 0 {
		return
	}
	table := screen.Table{Indent: "  "}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		attribute := attributes[name]
		value := screen.Plain.Of(base64.StdEncoding.EncodeToString(attribute.ValueBase64) + " (base64)")
		if attribute.Value != nil {
			value = screen.Plain.Of(*attribute.Value)
		}
		table.Add(screen.Plain.Of(name), screen.Faint.Of(attribute.Type), value)
	}
	a.section("Attributes")
	a.out.Table(table)
}

func (a *app) section(title string) {
	a.out.Print()
	a.out.Print(screen.Bold.Of(title))
}
