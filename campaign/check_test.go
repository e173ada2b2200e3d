//go:build linux

package main

import (
	"maps"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

func TestWhichFaultsExplainARepeat(t *testing.T) {
	start := time.Now()
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	on := func(f fault, process, second int) []strike { return []strike{{f, process, at(second), at(second + 1)}} }
	for _, c := range []struct {
		name      string
		job       job
		strikes   []strike
		explained bool
	}{
		{"no fault", orders, nil, false},
		{"a kill of the first run's process", orders, on(kill, 1, 21), true},
		{"a kill of another process", orders, on(kill, 3, 21), false},
		{"a kill long after the first run", orders, on(kill, 1, 30), false},
		{"a kill after the repeat", orders, on(kill, 2, 41), false},
		{"a freeze just before the repeat", orders, on(freeze, 2, 39), true},
		{"an orderly stop", orders, on(terminate, 1, 20), false},
		{"duplicates, which a ledger drops", orders, on(duplicateOnSQS, 0, 20), false},
		{"duplicates, with no ledger", retries, on(duplicateOnSQS, 0, 5), true},
		{"duplicates before the add", retries, on(duplicateOnSQS, 0, -10), false},
		{"a surplus enquiry", polls, nil, false},
		{"a surplus enquiry after a kill", polls, on(kill, 1, 21), true},
	} {
		twice := &task{
			script: script{job: c.job, decisive: 1, answer: afresh.Succeeded}, offered: start, over: true,
			attempts: []call{{process: 1, number: 1, began: at(20), end: at(20)}, {process: 2, number: 1, began: at(40), end: at(40)}},
		}
		repeats, want := 1, map[breach]int{}
		if !c.explained {
			repeats, want[unexplained] = 0, 1
		}
		if r := check([]*task{twice}, c.strikes, true); r.fencedRepeats+r.unfencedRepeats != repeats || !maps.Equal(r.breaches, want) {
			t.Errorf("%s: want explained to be %t, and got\n%s", c.name, c.explained, r)
		}
	}
}

func TestEndingsThatBreakAPromise(t *testing.T) {
	succeeds, dies := script{job: retries, answer: afresh.Succeeded}, script{job: retries, answer: afresh.Failed}
	for _, c := range []struct {
		task *task
		want breach
	}{
		{&task{script: succeeds}, lost},
		{&task{script: dies, over: true}, lost},
		{&task{script: dies, dead: true}, strayDead},
		{&task{script: succeeds, over: true, dead: true}, strayDead},
		{&task{script: succeeds, over: true, altered: true}, altered},
		{&task{script: succeeds, over: true, told: map[afresh.State]bool{afresh.Failed: true}}, groundless},
	} {
		if r := check([]*task{c.task}, nil, false); !maps.Equal(r.breaches, map[breach]int{c.want: 1}) {
			t.Errorf("got %v, want only %q", r.breaches, c.want)
		}
	}
}

func TestSoakTellsGrowthFromWarmingUp(t *testing.T) {
	for _, leaking := range append(gauges, gauge{name: "nothing"}) {
		u := usage{}
		for _, g := range gauges {
			for i := range 90 {
				if g != leaking {
					i = min(i, 30)
				}
				u[g.metric] = append(u[g.metric], float64(20+2*i)*g.unit)
			}
		}
		if err := u.err(); (err == nil) != (leaking.metric == "") {
			t.Errorf("%s leaks, and the judgement is: %v", leaking.name, err)
		}
	}
}
