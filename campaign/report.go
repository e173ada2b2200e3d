//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A breach is a way to break a promise.
type breach string

const (
	lost         breach = "lost"
	early        breach = "early"
	bothVerdicts breach = "both verdicts"
	groundless   breach = "verdicts nobody gave"
	altered      breach = "altered"
	unexplained  breach = "unexplained repeats"
	strayDead    breach = "unplanned dead letters"
)

var breaches = []breach{lost, early, bothVerdicts, groundless, altered, unexplained, strayDead}

// maxExamples is how many tasks are written out for each kind of breach.
const maxExamples = 3

// A report is what a campaign found.
type report struct {
	plan      plan
	took      time.Duration
	undrained bool

	faults                                        map[string]int
	accepted, attempts, callbacks, webhooks, dead int
	// These are the repeats that a fault explains, in jobs with a ledger and without.
	fencedRepeats, unfencedRepeats int
	// widestGap is the furthest that the fault behind a fenced repeat was from the call.
	widestGap time.Duration
	// margins are how long after its earliest right time each attempt came.
	margins  []time.Duration
	breaches map[breach]int
	examples []string
}

func newReport(strikes []strike) *report {
	r := &report{faults: map[string]int{}, breaches: map[breach]int{}}
	for _, s := range strikes {
		r.faults[s.name]++
	}
	return r
}

func (r *report) count(t *task) {
	r.attempts += len(t.attempts)
	r.callbacks += len(t.callbacks)
	if !t.accepted.IsZero() {
		r.accepted++
	}
	if t.webhook != "" {
		r.webhooks++
	}
	if t.dead {
		r.dead++
	}
}

func (r *report) repeat(q *inquest, gap time.Duration) {
	if q.unfenced {
		r.unfencedRepeats++
	} else {
		r.fencedRepeats, r.widestGap = r.fencedRepeats+1, max(r.widestGap, gap)
	}
}

func (r *report) breach(b breach, q *inquest) {
	if r.breaches[b]++; r.breaches[b] <= maxExamples {
		r.examples = append(r.examples, fmt.Sprintf("%s: %s", b, q))
	}
}

func (r *report) String() string {
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(r.faults)) {
		faults = append(faults, fmt.Sprintf("%d %s", r.faults[name], name))
	}
	var b strings.Builder
	row := func(name, value string) { fmt.Fprintf(&b, "  %-24s %s\n", name, value) }
	fmt.Fprintf(&b, "%s, seed %d, workers %d, %s\n", r.plan.backend.name, r.plan.seed, r.plan.backend.workers, r.took.Round(time.Second))
	row("faults", fmt.Sprintf("%d: %s", r.plan.faults, strings.Join(faults, ", ")))
	row("seen", fmt.Sprintf("%d tasks accepted, %d attempts, %d callbacks, %d resolves, %d dead letters", r.accepted, r.attempts, r.callbacks, r.webhooks, r.dead))
	if slices.Sort(r.margins); len(r.margins) > 0 {
		row("after their due time", fmt.Sprintf("least %s, median %s", r.margins[0].Round(time.Microsecond), r.margins[len(r.margins)/2].Round(time.Millisecond)))
	}
	row("repeats with a ledger", fmt.Sprintf("%d, each within %s of its fault", r.fencedRepeats, r.widestGap.Round(time.Millisecond)))
	if r.plan.backend.broker {
		row("repeats without", fmt.Sprint(r.unfencedRepeats))
	}
	for _, kind := range breaches {
		row(string(kind), fmt.Sprint(r.breaches[kind]))
	}
	return b.String()
}

func (r *report) err() error {
	switch {
	case len(r.examples) > 0:
		return fmt.Errorf("promises were broken, for example:\n%s", strings.Join(r.examples, "\n"))
	case r.undrained:
		return errors.New("the queues did not run dry")
	}
	return nil
}

// String tells a task's story, in times from its add.
func (q *inquest) String() string {
	type event struct {
		began, end time.Time
		what       string
	}
	events := []event{{q.offered, q.accepted, "add"}}
	for _, c := range q.attempts {
		events = append(events, event{c.began, c.end, fmt.Sprintf("attempt %d from process %d", c.number, c.process)})
	}
	for _, c := range q.callbacks {
		events = append(events, event{c.began, c.end, fmt.Sprintf("callback from process %d, refused: %t", c.process, c.failed)})
	}
	last := slices.MaxFunc(events, func(a, b event) int { return a.end.Compare(b.end) }).end
	for _, s := range q.strikes {
		if s.end.Add(settling).After(q.offered) && s.began.Before(last.Add(settling)) {
			events = append(events, event{s.began, s.end, fmt.Sprintf("FAULT %s on process %d", s.name, s.process)})
		}
	}
	slices.SortFunc(events, func(a, b event) int { return a.began.Compare(b.began) })
	story := fmt.Sprintf("%s %s, added at %s: delay %s, answer %q at attempt %d, Retry-After %t, webhook %q at %s, told %v %s",
		q.job, q.key, q.offered.Format("15:04:05.000"), q.delay, q.answer, q.decisive, q.patient, q.webhook, q.webhookAt, slices.Sorted(maps.Keys(q.told)), q.cause)
	for _, e := range events {
		story += fmt.Sprintf("\n  %8.3f to %8.3f  %s", e.began.Sub(q.offered).Seconds(), e.end.Sub(q.offered).Seconds(), e.what)
	}
	return story
}
