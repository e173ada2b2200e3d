package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/local"
)

// storeWait is how long to wait for the embedded store while another command has it.
const storeWait = 30 * time.Second

// openOrFind opens the jobs or, if "afresh run" holds their store, returns that run.
func openOrFind(ctx context.Context, cfg *config.Config, o service.Options, logger *slog.Logger) (*service.Service, *runner, error) {
	for began, told := time.Now(), false; ; {
		svc, err := service.Open(ctx, cfg, o)
		if !errors.Is(err, local.ErrLocked) {
			return svc, nil, err
		}
		if r, err := findRunner(ctx, cfg.Data); r != nil || err != nil {
			return nil, r, err
		}
		if waited := time.Since(began); waited > storeWait {
			return nil, nil, fmt.Errorf("another process has held %s for %s, and is no \"afresh run\" that answers: "+
				"let it finish or stop it, and try again", cfg.Data, storeWait)
		} else if waited > 2*time.Second && !told {
			logger.Warn("waiting for the embedded store, which another process holds", "data", cfg.Data)
			told = true
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(20*time.Millisecond + rand.N(60*time.Millisecond)):
		}
	}
}

// A connection is the API of some jobs, wherever it is served.
type connection struct {
	*api.Client
	close func() error
	// idle means that the embedded store was free, so nothing is working the jobs in it.
	idle bool
}

func (a *app) connect(ctx context.Context, cfg *config.Config, jobs ...*config.Job) (*connection, error) {
	nothing := func() error { return nil }
	if a.server != "" {
		client, err := remoteClient(a.server, cfg.Token)
		return &connection{Client: client, close: nothing}, err
	}
	// The jobs' warnings would only repeat the error that the command ends with.
	o := service.Options{Logger: slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))}
	for _, job := range jobs {
		o.Only = append(o.Only, job.Name)
	}
	svc, r, err := openOrFind(ctx, cfg, o, a.warnings())
	if err != nil {
		return nil, err
	}
	if svc != nil {
		return &connection{Client: api.InProcess(api.New(api.Options{Jobs: svc.Jobs})), close: svc.Close, idle: jobs[0].UsesStore()}, nil
	}
	for _, job := range jobs {
		err = cmp.Or(err, r.serves(cfg, job))
	}
	return &connection{Client: r.client, close: nothing}, err
}

func remoteClient(server, token string) (*api.Client, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return nil, withCode(exitInput, errors.New("--server takes a URL without a password or query, such as http://127.0.0.1:7420"))
	}
	return &api.Client{URL: strings.TrimSuffix(u.String(), "/"), Token: token, Transport: http.DefaultTransport}, nil
}

// A managed job is what a command that names one works on.
type managed struct {
	*connection
	job *config.Job
}

// manages makes cmd a command whose first argument is a job. Run gets the other arguments.
func (a *app) manages(cmd *cobra.Command, run func(ctx context.Context, m managed, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, job, err := a.namedJob(args[0])
		if err != nil {
			return err
		}
		c, err := a.connect(cmd.Context(), cfg, job)
		if err != nil {
			return err
		}
		err = run(cmd.Context(), managed{c, job}, args[1:])
		return errors.Join(err, c.close())
	}
	return a.asClient(cmd)
}

func (a *app) namedJob(name string) (*config.Config, *config.Job, error) {
	cfg, err := a.loadConfig(config.LoadToManage)
	if err != nil {
		return nil, nil, err
	}
	job, err := cfg.Job(name)
	return cfg, job, withCode(exitInput, err)
}

// asClient gives a command what all clients of the API share.
func (a *app) asClient(cmd *cobra.Command) *cobra.Command {
	cmd.Args = asInUsage
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = a.completeJob
	}
	textFlag(cmd, &a.server, "server", "go through the \"afresh run\" at this `URL`, with the config's token")
	return a.withJSON(cmd)
}

// hintIfIdle keeps a newcomer from waiting for work that nothing will do.
func (a *app) hintIfIdle(idle bool) {
	if idle {
		a.hint("No worker is running. Start one with: %s", a.invocation("run"))
	}
}
