//go:build linux

package main

import (
	"slices"
	"time"
)

// settling is how long before or after a call a fault can still hit it: its worker may be about to make the call,
// or be storing the result.
const settling = 5 * time.Second

// An inquest holds one task's record against the promises.
type inquest struct {
	*task
	report  *report
	strikes []strike
	// unfenced means that no ledger drops the task's duplicates.
	unfenced bool
}

func check(tasks []*task, strikes []strike, broker bool) *report {
	r := newReport(strikes)
	for _, t := range tasks {
		t.update((&inquest{task: t, report: r, strikes: strikes, unfenced: broker && t.job == retries}).hold)
	}
	return r
}

func (q *inquest) hold() {
	r := q.report
	byStart := func(a, b call) int { return a.began.Compare(b.began) }
	slices.SortFunc(q.attempts, byStart)
	slices.SortFunc(q.callbacks, byStart)
	r.count(q.task)

	switch {
	case q.dead && (!q.plannedDead() || !q.over):
		r.breach(strayDead, q)
	case !q.over || q.plannedDead() && !q.dead:
		r.breach(lost, q)
	}
	if len(q.told) > 1 {
		r.breach(bothVerdicts, q)
	}
	for verdict := range q.told {
		if !q.grounds[verdict] {
			r.breach(groundless, q)
		}
	}
	if q.altered {
		r.breach(altered, q)
	}
	if q.job == polls {
		q.checkEnquiries()
	} else {
		q.checkDeliveries()
	}
	q.checkRepeats(slices.DeleteFunc(slices.Clone(q.callbacks), func(c call) bool { return c.failed }))
}

func (q *inquest) checkDeliveries() {
	due := q.offered.Add(q.firstWait())
	for number := 1; number <= lastAttempt; number++ {
		// An attempt that timed out may never have reached the partner.
		next := due.Add(wait)
		for i, c := range q.numbered(number, number) {
			q.checkDue(c, due)
			if after := q.dueAfter(c, due); i == 0 || after.Before(next) {
				next = after
			}
		}
		if due = next; number < q.decisive {
			q.checkRepeats(q.numbered(number, number))
		}
	}
	// Whatever follows the decisive attempt repeats it.
	q.checkRepeats(q.numbered(q.decisive, len(q.attempts)+lastAttempt))
}

func (q *inquest) numbered(least, most int) []call {
	return slices.DeleteFunc(slices.Clone(q.attempts), func(c call) bool { return c.number < least || c.number > most })
}

// checkEnquiries has no attempt numbers to go by. An enquiry that a fault separates from the one before may be
// a repeat, and any other must keep its wait. No more may be surplus than could be repeats.
func (q *inquest) checkEnquiries() {
	first := q.offered.Add(q.firstWait())
	var excuses []time.Duration
	hasty := 0
	for i, c := range q.attempts {
		due := first
		if i > 0 {
			previous := q.attempts[i-1]
			due = q.dueAfter(previous, first)
			if gap, ok := q.explain(previous, c); ok {
				if excuses = append(excuses, gap); c.began.Before(due) {
					hasty++
				}
				due = first
			}
		}
		q.checkDue(c, due)
	}
	slices.Sort(excuses)
	for i := range max(len(q.attempts)-q.decisive, hasty) {
		if i < len(excuses) {
			q.report.repeat(q, excuses[i])
		} else {
			q.report.breach(unexplained, q)
		}
	}
}

func (q *inquest) checkDue(c call, due time.Time) {
	q.report.margins = append(q.report.margins, c.began.Sub(due))
	if c.began.Before(due) {
		q.report.breach(early, q)
	}
}

// dueAfter is the soonest that the attempt after c may start. A frozen worker may time out without reading the answer,
// or before its request has arrived.
func (q *inquest) dueAfter(c call, due time.Time) time.Time {
	for _, s := range q.strikes {
		if _, hit := s.hits(c); hit && s.freezes && s.end.Sub(s.began) > timeout/2 {
			return due.Add(wait)
		}
	}
	return c.end.Add(q.laterWait())
}

// checkRepeats takes calls of which there should be only one.
func (q *inquest) checkRepeats(calls []call) {
	for i := 1; i < len(calls); i++ {
		if gap, ok := q.explain(calls[i-1], calls[i]); ok {
			q.report.repeat(q, gap)
		} else {
			q.report.breach(unexplained, q)
		}
	}
}

// explain looks for a fault that could have made again repeat first, and says how far from either call it was.
// With a ledger it must have hit the very process that made one. Without, a duplicate from any time lives on.
func (q *inquest) explain(first, again call) (gap time.Duration, ok bool) {
	for _, s := range q.strikes {
		switch {
		case s.began.After(again.began):
		case q.unfenced:
			ok = ok || s.duplicates && s.end.Add(settling).After(q.offered)
		case s.interrupts:
			for _, c := range []call{first, again} {
				if distance, hit := s.hits(c); hit && (!ok || distance < gap) {
					gap, ok = distance, true
				}
			}
		}
	}
	return gap, ok
}

func (s strike) hits(c call) (distance time.Duration, hit bool) {
	distance = max(s.began.Sub(c.end), c.began.Sub(s.end), 0)
	return distance, distance <= settling && (s.broker || s.process == c.process)
}
