package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/workload"
	"github.com/afresh-retry/afresh/local"
)

const (
	// A broker gets fewer tasks: it is slower, and SQS bills each request.
	benchDiskTasks, benchQueueTasks = 20_000, 2_000
	maxBenchTasks                   = 10_000_000
	benchClockTasks                 = 200
)

// A benchReport is what "afresh bench" found, on either a Dir or a Queue.
type benchReport struct {
	Dir     string  `json:"dir,omitempty"`
	Queue   string  `json:"queue,omitempty"`
	FsyncMS float64 `json:"fsync_ms,omitempty"`
	Churn   struct {
		Tasks     int     `json:"tasks"`
		Seconds   float64 `json:"seconds"`
		PerSecond float64 `json:"tasks_per_second"`
	} `json:"churn"`
	Clock struct {
		Tasks int     `json:"tasks"`
		P50   float64 `json:"p50_late_ms"`
		P99   float64 `json:"p99_late_ms"`
		Max   float64 `json:"max_late_ms"`
	} `json:"clock"`
	Duplicates int `json:"duplicates"`
}

func (a *app) benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure afresh on your own disk or queue",
		Long: `Measure how many tasks afresh finishes in a second, and how late its retries run.
No job's data is touched.

By default this uses a temporary folder beside the data folder, and removes it.
--queue names a scratch queue, which must be empty, and no job's. What is missing
of that queue is created, and stays. SQS bills the requests.`,
		Example: `  afresh bench
  afresh bench --dir /mnt/ssd --tasks 200000
  afresh bench --queue sqs://afresh-scratch`,
		Args: asInUsage,
	}
	var dir, queue string
	textFlag(cmd, &dir, "dir", "measure the disk of this `folder`")
	textFlag(cmd, &queue, "queue", "measure this scratch `queue`, written as in the config")
	tasks := cmd.Flags().Int("tasks", 0, "the `number` of tasks in the churn (default 20000, or 2000 on a queue)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// These would otherwise end the process before it has removed its temporary folder.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGPIPE, syscall.SIGHUP)
		defer stop()
		switch {
		case dir != "" && queue != "":
			return withCode(exitInput, errors.New("give --dir or --queue, not both"))
		case cmd.Flags().Changed("tasks") && (*tasks < 1 || *tasks > maxBenchTasks):
			return withCode(exitInput, fmt.Errorf("--tasks takes a number from 1 to %s", screen.Number(maxBenchTasks)))
		}
		cfg, err := a.loadConfig(config.LoadToManage)
		if errors.Is(err, fs.ErrNotExist) && !cmd.Flags().Changed("config") {
			cfg, err = &config.Config{Data: config.DefaultData}, nil
		}
		var report benchReport
		switch {
		case err != nil:
		case queue != "":
			err = a.benchQueue(ctx, cfg, queue, *tasks, &report)
		case dir != "":
			err = a.benchDisk(ctx, dir, *tasks, &report)
		default:
			err = a.benchDisk(ctx, beside(cfg.Data), *tasks, &report)
		}
		if err != nil {
			return err
		}
		if a.json {
			return a.out.JSON(report)
		}
		a.out.Table(report.table())
		return nil
	}
	return a.withJSON(cmd)
}

// beside returns the folder that holds the data folder or, if that is a link, its target.
func beside(data string) string {
	if target, err := filepath.EvalSymlinks(data); err == nil {
		data = target
	}
	return filepath.Dir(data)
}

func (a *app) benchDisk(ctx context.Context, parent string, tasks int, r *benchReport) (err error) {
	if r.Dir, err = filepath.Abs(parent); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(r.Dir, "afresh-bench-")
	if err != nil {
		return fmt.Errorf("make a temporary folder: %w\nName a folder that you can write to with --dir", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	fsync, err := workload.Fsync(dir)
	if err != nil {
		return err
	}
	r.FsyncMS = workload.Milliseconds(fsync)
	store, err := local.Open(filepath.Join(dir, "store"), a.warnings())
	if err != nil {
		return err
	}
	err = a.measure(ctx, store.Queue("bench"), workload.Churn(cmp.Or(tasks, benchDiskTasks), 100*time.Millisecond), r)
	return errors.Join(err, store.Close())
}

func (a *app) measure(ctx context.Context, queue afresh.Queue, churn workload.Spec, r *benchReport) error {
	run := func(label string, spec workload.Spec) (workload.Result, error) {
		bar := a.notes.Progress(label)
		defer bar.End()
		spec.Progress = func(finished int) { bar.Show(finished, float64(finished)/float64(spec.Tasks)) }
		_, spec.Duplicates = queue.(afresh.Broker)
		result, err := workload.Run(ctx, &workload.Afresh{Queues: []afresh.Queue{queue}, Logger: a.warnings()}, spec)
		r.Duplicates += result.Duplicates
		return result, err
	}
	result, err := run("Churn", churn)
	if err != nil {
		return fmt.Errorf("churn: %w", err)
	}
	r.Churn.Tasks, r.Churn.Seconds, r.Churn.PerSecond = result.Tasks, result.Elapsed.Seconds(), math.Round(result.PerSecond())
	if result, err = run("Clock", workload.Clock(benchClockTasks)); err != nil {
		return fmt.Errorf("clock: %w", err)
	}
	ms := workload.Milliseconds
	r.Clock.Tasks, r.Clock.P50, r.Clock.P99, r.Clock.Max = result.Tasks, ms(result.P50), ms(result.P99), ms(result.Max)
	return nil
}

func (r benchReport) table() (table screen.Table) {
	row := func(name, figure, format string, args ...any) {
		table.Add(screen.Plain.Of(name), screen.Bold.Of(figure), screen.Faint.Sprintf(format, args...))
	}
	if r.Dir != "" {
		row("Disk", fmt.Sprintf("%.2f ms an fsync", r.FsyncMS), "in %s", r.Dir)
	} else {
		row("Queue", screen.Count(r.Duplicates, "duplicate"), "on %s", r.Queue)
	}
	row("Churn", screen.Number(int(r.Churn.PerSecond))+" tasks a second", "%s of three attempts, in %.1f s",
		screen.Count(r.Churn.Tasks, "task"), r.Churn.Seconds)
	row("Clock", fmt.Sprintf("%.1f ms late (p99)", r.Clock.P99), "median %.1f ms, worst %.1f ms, none early", r.Clock.P50, r.Clock.Max)
	return table
}
