package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Work the config's jobs, and serve the API and dashboard",
		Long: `Work the config's jobs, and serve the HTTP API, the dashboard, /metrics and
/healthz. Logs go to standard error.

SIGTERM or Ctrl-C lets running tasks finish and stores their results. A second
signal ends the process at once, and what was running runs again later.

Any number of workers can share a queue on SQS or RabbitMQ. The embedded store
has one.`,
		Example: `  afresh run
  afresh run --log-format json --log-level debug   # debug logs every attempt
  afresh run --listen off                          # one more worker on this host`,
		Args: asInUsage,
	}
	var address string
	textFlag(cmd, &address, "listen", "this `address` in place of the config's: port 0 takes any free one, and off serves nothing")
	format := choiceFlag(cmd, "log-format", "text", "how to log", "text", "json")
	level := choiceFlag(cmd, "log-level", "info", "the least to log", "debug", "info", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.loadConfig(config.Load)
		if err != nil {
			return err
		}
		var least slog.Level
		if err := least.UnmarshalText([]byte(level.value)); err != nil {
			return err
		}
		options := &slog.HandlerOptions{Level: least}
		logger := slog.New(slog.NewTextHandler(a.stderr, options))
		if a.json = format.value == "json"; a.json {
			logger = slog.New(slog.NewJSONHandler(a.stderr, options))
		}
		return a.run(cmd.Context(), cfg, cmp.Or(address, cfg.Listen), logger)
	}
	return cmd
}

func (a *app) run(ctx context.Context, cfg *config.Config, address string, logger *slog.Logger) (err error) {
	monitor := api.NewMonitor()
	svc, other, err := openOrFind(ctx, cfg, service.Options{Logger: logger, Hooks: monitor.Hooks(), OnRequest: monitor.OnRequest, Work: true}, logger)
	if other != nil {
		return fmt.Errorf("\"afresh run\" (process %d) already holds %s: stop it first or, for several workers, "+
			"put the queue on SQS or RabbitMQ and the ledger in DynamoDB", other.Process, cfg.Data)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, svc.Close()) }()

	listener, err := listen(address, cfg.Token)
	if err != nil {
		return err
	}
	handler, url := api.New(api.Options{Jobs: svc.Jobs, Token: cfg.Token, Monitor: monitor}), config.ListenOff
	if listener != nil {
		url = "http://" + listener.Addr().String()
		defer serveHTTP(listener, handler, logger)()
	}
	if slices.ContainsFunc(cfg.Jobs, (*config.Job).UsesStore) {
		stop, err := serveControl(cfg, handler, logger)
		if err != nil {
			return fmt.Errorf("serve other commands: %w", err)
		}
		defer stop()
	}
	if !a.json {
		a.greet(svc.Jobs, url)
	}
	logger.Info("started", "version", buildVersion(), "jobs", len(svc.Jobs), "listen", url)
	defer context.AfterFunc(ctx, func() { logger.Info("stopping once running tasks have finished; a second signal stops at once") })()
	if err := svc.Run(ctx); err != nil {
		return withCode(exitFailed, err)
	}
	logger.Info("stopped")
	return nil
}

// greet tells a person what is running, and where to look.
func (a *app) greet(jobs []*service.Job, url string) {
	line := screen.Line{screen.Bold.Of("afresh"), screen.Plain.Of(" is running " + screen.Count(len(jobs), "job") + ".")}
	if url != config.ListenOff {
		line = append(line, screen.Plain.Of(" Dashboard and API: "), screen.Cyan.Of(url))
	}
	a.out.Print(line...)
	table := screen.Table{Indent: "  ", Fit: true}
	for _, job := range jobs {
		table.Add(screen.Plain.Of(job.Name), screen.Faint.Of(string(job.Kind)), screen.Faint.Of(job.QueueLabel), screen.Faint.Of(job.Describe().Schedule.String()))
	}
	a.out.Table(table)
}
