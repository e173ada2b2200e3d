// Bench measures afresh beside its peers. Start it with bench/run, which installs the servers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	runs            int
	scale           float64
	limit           time.Duration
	dir, cpuProfile string
	only            *regexp.Regexp
	servers         bool
	// step, in a child process, is the step to carry out.
	step string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	o, chosen, err := parse(os.Args[1:])
	switch {
	case err != nil:
		return err
	case o.step != "":
		return runStep(ctx, o, chosen[0])
	case o.servers:
		for _, s := range chosen {
			fmt.Println(strings.Join(s.servers, " "))
		}
		return nil
	}
	if err := printMachine(os.Stdout, o); err != nil {
		return err
	}
	var failures []error
	for _, s := range chosen {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		began := time.Now()
		outcomes := runSuite(ctx, o, s)
		printSuite(os.Stdout, s, outcomes, time.Since(began))
		for _, each := range outcomes {
			if each.err != nil {
				failures = append(failures, fmt.Errorf("%s: %s: %w", s.name, each.name, each.err))
			}
		}
	}
	return errors.Join(failures...)
}

// parse takes flags and suites in any order.
func parse(args []string) (options, []suite, error) {
	all := suites()
	var names []string
	for _, s := range all {
		names = append(names, s.name)
	}
	o := options{only: regexp.MustCompile("")}
	flags := flag.NewFlagSet("bench/run", flag.ExitOnError)
	flags.Usage = func() {
		if o.servers {
			return // bench/run calls again, without -servers
		}
		fmt.Fprintf(flags.Output(), "Usage: bench/run [FLAGS] [SUITE...]\nSuites: %s\n", strings.Join(names, " "))
		flags.PrintDefaults()
	}
	flags.IntVar(&o.runs, "runs", 3, "how often to run each row; slow rows run fewer times")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the numbers of tasks, and the idle time")
	flags.DurationVar(&o.limit, "limit", 10*time.Minute, "the time limit of one process")
	flags.StringVar(&o.dir, "dir", os.TempDir(), "the `folder` whose disk holds the stores")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write each process's CPU profile into this `folder`")
	flags.Func("only", "run only the rows whose names match this `regexp`", func(text string) (err error) {
		o.only, err = regexp.Compile(text)
		return err
	})
	flags.BoolVar(&o.servers, "servers", false, "print the servers that the suites need (for bench/run)")
	flags.StringVar(&o.step, "step", "", "carry out one step (for child processes)")

	var chosen []suite
	for {
		if err := flags.Parse(args); err != nil {
			return o, nil, err
		}
		if flags.NArg() == 0 {
			break
		}
		i := slices.Index(names, flags.Arg(0))
		if i < 0 {
			return o, nil, fmt.Errorf("no suite is called %q: choose from %s", flags.Arg(0), strings.Join(names, ", "))
		}
		chosen, args = append(chosen, all[i]), flags.Args()[1:]
	}
	if o.runs < 1 || !(o.scale > 0) || o.limit <= 0 {
		return o, nil, errors.New("-runs, -scale and -limit must be above 0")
	}
	if chosen == nil {
		chosen = all
	}
	chosen = slices.DeleteFunc(chosen, func(s suite) bool {
		return !slices.ContainsFunc(s.rows, func(r row) bool { return o.only.MatchString(r.name) })
	})
	if len(chosen) == 0 {
		return o, nil, fmt.Errorf("-only %s matches no row", o.only)
	}
	return o, chosen, nil
}
