// Package cli is the afresh command. Commands that manage jobs are clients of the HTTP API,
// whether "afresh run" serves it or they serve it to themselves.
package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/bootstrap"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
)

// An app is one invocation of the command.
type app struct {
	stdin  io.Reader
	stderr io.Writer
	// out takes results, and notes takes progress, hints and errors.
	out, notes *screen.Screen

	configFile string
	server     string
	json       bool
}

// Main runs the command and returns its exit code. The first SIGINT or SIGTERM ends it gracefully, and a second at once.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if bootstrap.Wanted(args) {
		bootstrap.Serve(buildVersion(), stderr)
	}
	ctx, stop := onSignal(ctx)
	defer stop()

	a := &app{stdin: stdin, stderr: stderr, out: screen.New(stdout), notes: screen.New(stderr)}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		err = a.out.Err()
	case !understood:
		err = withCode(exitInput, fmt.Errorf("%w\nSee \"%s --help\"", trimmed{err}, cmd.CommandPath()))
	case ctx.Err() != nil:
		err = withCode(exitInterrupted, fmt.Errorf("interrupted: %w", err))
	}
	if err != nil {
		a.notes.Pin()
		a.notes.Text("", "afresh: "+err.Error())
	}
	return exitCode(err)
}

func onSignal(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		if _, again := <-signals; again {
			os.Exit(exitInterrupted)
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
	}
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "afresh",
		Short: "Durable, timed retries",
		Long: `afresh runs work again later, on a schedule, until it succeeds or the schedule
ends, and never loses it. Work waits on the local disk, in SQS or in RabbitMQ.`,
		Example: `  afresh demo    see it work, with no set-up
  afresh init    write an afresh.yaml to start from
  afresh run     work the jobs in it`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("afresh {{.Version}}\n")
	root.PersistentFlags().StringVarP(&a.configFile, "config", "c", config.DefaultFile, "the config `file`")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start", []*cobra.Command{a.demoCommand(), a.initCommand(), a.planCommand(), a.setupCommand(), a.doctorCommand(), a.runCommand()}},
		{"Tasks", []*cobra.Command{a.addCommand(), a.showCommand(), a.listCommand(), a.resolveCommand(), a.cancelCommand()}},
		{"Operate", []*cobra.Command{a.statusCommand(), a.replayCommand(), a.dropCommand(), a.retryCommand(), a.pauseCommand(), a.resumeCommand()}},
		{"Tools", []*cobra.Command{a.filterPolicyCommand(), a.handBackCommand(), a.benchCommand(), a.versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.SetHelpCommandGroupID("Tools")
	root.SetCompletionCommandGroupID("Tools")
	return root
}

// withJSON gives a command that prints data its --json flag.
func (a *app) withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// loadConfig reads the config with [config.Load] or [config.LoadToManage].
func (a *app) loadConfig(load func(path string) (*config.Config, error)) (*config.Config, error) {
	cfg, err := load(a.configFile)
	return cfg, withCode(exitConfig, err)
}

// invocation is how to type another command for the same config.
func (a *app) invocation(words ...string) string {
	if a.configFile != config.DefaultFile {
		words = append(words, "--config", a.configFile)
	}
	if a.server != "" {
		words = append(words, "--server", a.server)
	}
	return "afresh " + shellWords(words)
}

// hint suggests what to do next. It is no part of the result, so it goes to standard error.
func (a *app) hint(format string, args ...any) {
	if !a.json {
		a.notes.Print(screen.Faint.Sprintf(format, args...))
	}
}

// warnings is the logger of every command but run.
func (a *app) warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
