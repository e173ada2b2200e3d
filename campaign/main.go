//go:build linux

// Campaign runs the afresh binary under faults, and checks its promises from outside.
// docs/promises.md says what it does and what it found.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/afresh-retry/afresh/internal/rig"
)

const help = `usage: scripts/campaign [embedded|sqs|rabbitmq|soak] [flags]

Without a name, it runs on each back end in turn.`

// full are the campaigns that docs/promises.md reports.
var full = []plan{
	{backend: embedded, tasks: 100_000, faults: 150, rate: 600},
	{backend: amazonSQS, tasks: 10_000, faults: 60, rate: 50},
	{backend: rabbitMQ, tasks: 10_000, faults: 60, rate: 50},
}

func main() {
	name, args := "", os.Args[1:]
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet("campaign", flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintln(os.Stderr, help)
		flags.PrintDefaults()
	}
	seed := flags.Uint64("seed", 0, "decides the tasks and the faults (default: a random one)")
	tasks := flags.Uint("tasks", 0, "how many tasks (default: 100000 on the embedded store, 10000 on a broker)")
	faults := flags.Uint("faults", 0, "how many faults (default: 150 on the embedded store, 60 on a broker)")
	rate := flags.Uint("rate", 0, "the most tasks to add in a second (default: 600, 50 on a broker, 200 in a soak)")
	length := flags.Duration("for", 10*time.Minute, "how long a soak lasts")
	_ = flags.Parse(args) // exits on an error
	*seed = cmp.Or(*seed, 1+rand.Uint64N(1e6))

	var runs []func(rig.TB)
	for _, p := range full {
		if name == "" || name == p.backend.name {
			p.seed, p.tasks, p.faults, p.rate = *seed, cmp.Or(int(*tasks), p.tasks), cmp.Or(int(*faults), p.faults), cmp.Or(int(*rate), p.rate)
			runs = append(runs, func(t rig.TB) { conclude(t, run(t, p)) })
		}
	}
	if name == "soak" && *tasks == 0 && *faults == 0 {
		runs = append(runs, func(t rig.TB) {
			checked, used := soak(t, *seed, cmp.Or(int(*rate), 200), *length)
			conclude(t, checked)
			conclude(t, used)
		})
	}
	if len(runs) == 0 || flags.NArg() > 0 {
		flags.Usage()
		os.Exit(2)
	}
	for _, f := range runs {
		if err := rig.Run(f); err != nil {
			fmt.Fprintln(os.Stderr, "campaign: FAILED:", err)
			os.Exit(1)
		}
	}
}

// A finding is figures, and a judgement of them.
type finding interface {
	fmt.Stringer
	err() error
}

func conclude(t rig.TB, f finding) {
	t.Logf("%s", f)
	if err := f.err(); err != nil {
		t.Errorf("%v", err)
	}
}
