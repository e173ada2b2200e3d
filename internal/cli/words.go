package cli

import (
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/cli/screen"
)

// none stands in a table for a value that there is not.
var none = screen.Faint.Of("-")

// roughly writes a duration in at most two units.
func roughly(d time.Duration) string {
	switch {
	case d >= 24*time.Hour:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	}
	return afresh.FormatDuration(d)
}

// relative writes a time as "in 5m" or "2h ago".
func relative(t time.Time) string {
	switch d := time.Until(t); {
	case d >= time.Second:
		return "in " + roughly(d)
	case d <= -time.Second:
		return roughly(-d) + " ago"
	}
	return "now"
}

func clock(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func moment(t time.Time) screen.Span { return screen.Plain.Sprintf("%s (%s)", clock(t), relative(t)) }

func stateSpan(state afresh.State) screen.Span {
	return map[afresh.State]screen.Style{
		afresh.Running: screen.Cyan, afresh.Succeeded: screen.Green, afresh.Failed: screen.Yellow, afresh.Dead: screen.Red,
	}[state].Of(string(state))
}

func resultSpan(result afresh.Result) screen.Span {
	style := screen.Plain
	switch result {
	case afresh.ResultSuccess:
		style = screen.Green
	case afresh.ResultError, afresh.ResultPermanent, afresh.ResultRejected, afresh.ResultContradicted:
		style = screen.Red
	case afresh.ResultUnanswered, afresh.ResultPostponed, afresh.ResultInterrupted:
		style = screen.Yellow
	}
	return style.Of(string(result))
}
