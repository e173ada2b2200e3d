package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/demo"
	"github.com/afresh-retry/afresh/internal/service"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it work, in ten seconds and with no set-up",
		Long: `See afresh poll a flaky payment partner, and retry the one subscriber of a topic
that fails. The engine and the store are the real ones; the other side is built
in. It needs no network, account or config, and leaves nothing behind.`,
		Example: `  afresh demo
  afresh demo --serve   # the dashboard, filled with live work, until Ctrl-C`,
		Args: asInUsage,
	}
	serve := cmd.Flags().Bool("serve", false, "keep a few jobs busy, and serve the dashboard")
	address := cmd.Flags().String("listen", config.DefaultListen, "the dashboard's `address`, with --serve")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// These would otherwise end the process before it has removed its temporary folder.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGPIPE, syscall.SIGHUP)
		defer stop()
		logger := a.warnings()
		switch {
		case *serve:
			return a.serveDemo(ctx, *address, logger)
		case cmd.Flags().Changed("listen"):
			return withCode(exitInput, errors.New("--listen is the dashboard's address: add --serve"))
		}
		err := demo.Play(ctx, a.out, logger)
		if errors.Is(err, context.Canceled) {
			return withCode(exitInterrupted, errors.New("the demo was cut short"))
		}
		return err
	}
	return cmd
}

func (a *app) serveDemo(ctx context.Context, address string, logger *slog.Logger) error {
	listener, err := listen(address, "")
	if listener == nil {
		return cmp.Or(err, withCode(exitInput, errors.New("--serve needs an address to listen on, such as 127.0.0.1:0")))
	}
	defer listener.Close()
	monitor := api.NewMonitor()
	return demo.Live(ctx, afresh.Options{Logger: logger, Hooks: monitor.Hooks()}, func(ctx context.Context, jobs []*service.Job) error {
		defer serveHTTP(listener, api.New(api.Options{Jobs: jobs, Monitor: monitor}), logger)()
		a.greet(jobs, "http://"+listener.Addr().String())
		a.hint("The work is made up, and kept in a temporary folder. Ctrl-C stops it and removes the folder.")
		<-ctx.Done()
		return nil
	})
}
