package api

import (
	"context"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
)

// chartSteps is the length of the longest series.
const chartSteps = 60

// A span indexes spans.
type span int

var spans = [...]struct {
	name string
	step time.Duration
}{{"5m", 5 * time.Second}, {"1h", time.Minute}, {"24h", 24 * time.Minute}}

func spanNamed(name string) (span, bool) {
	for i, s := range spans {
		if s.name == name {
			return span(i), true
		}
	}
	return 0, false
}

var outcomeNames = [...]string{"success", "pending", "postponed", "failed", "error"}

// outcomeOf indexes outcomeNames.
func outcomeOf(result afresh.Result) int {
	switch result {
	case afresh.ResultSuccess:
		return 0
	case afresh.ResultPending:
		return 1
	case afresh.ResultPostponed, afresh.ResultInterrupted:
		return 2
	case afresh.ResultPermanent:
		return 3
	default:
		return 4
	}
}

// A slot counts the attempts of one step, which is numbered from 1970.
type slot struct {
	step   int64
	counts [len(outcomeNames)]int
}

// outcomes keeps each job's recent attempts, in a ring of slots for each span.
type outcomes struct {
	mu    sync.Mutex
	rings map[string]*[len(spans)][chartSteps]slot
}

func (o *outcomes) record(_ context.Context, e afresh.Event) {
	if e.Callback {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	rings, now := o.rings[e.Job], time.Now().UnixNano()
	if rings == nil {
		rings = new([len(spans)][chartSteps]slot)
		o.rings[e.Job] = rings
	}
	for i, span := range spans {
		step := now / int64(span.step)
		s := &rings[i][step%chartSteps]
		if s.step != step {
			*s = slot{step: step}
		}
		s.counts[outcomeOf(e.Result)]++
	}
}

func (o *outcomes) chart(job string, s span, now time.Time) *Chart {
	length := spans[s].step
	first := now.UnixNano()/int64(length) - chartSteps + 1
	chart := &Chart{Start: time.Unix(0, first*int64(length)).UTC(), StepSeconds: length.Seconds(), Series: map[string][]int{}}
	for _, name := range outcomeNames {
		chart.Series[name] = make([]int, chartSteps)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if rings := o.rings[job]; rings != nil {
		for _, slot := range rings[s] {
			if at := slot.step - first; at >= 0 && at < chartSteps {
				for i, name := range outcomeNames {
					chart.Series[name][at] = slot.counts[i]
				}
			}
		}
	}
	return chart
}

// dueChart spreads unfinished tasks over the shortest steps that reach the last of them.
// Those due before this minute are in the first step of the series "overdue".
func dueChart(stats afresh.Stats, now time.Time) *Chart {
	if !stats.Exact {
		return nil
	}
	start, step := now.Truncate(time.Minute), time.Minute
	var reach time.Duration
	if n := len(stats.DueByMinute); n > 0 {
		reach = max(stats.DueByMinute[n-1].Minute.Sub(start), 0)
	}
	for _, minutes := range []time.Duration{2, 3, 5, 10, 15, 30, 60, 180, 360, 720, 1440, 7 * 1440, 30 * 1440, 365 * 1440} {
		if reach/step >= chartSteps {
			step = minutes * time.Minute
		}
	}
	steps := min(max(int(reach/step)+1, chartSteps/4), chartSteps)
	due, overdue := make([]int, steps), make([]int, steps)
	for _, count := range stats.DueByMinute {
		if count.Minute.Before(start) {
			overdue[0] += count.Tasks
		} else {
			due[min(int(count.Minute.Sub(start)/step), steps-1)] += count.Tasks
		}
	}
	return &Chart{Start: start.UTC(), StepSeconds: step.Seconds(), Series: map[string][]int{"due": due, "overdue": overdue}}
}
