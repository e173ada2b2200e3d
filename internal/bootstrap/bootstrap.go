// Package bootstrap runs the afresh binary as a Lambda function, with the jobs of the afresh.yaml beside it.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/lambdaretry"
	"github.com/afresh-retry/afresh/snsretry"
)

// initTimeout is under the 10 seconds that Lambda gives a new process before it starts another.
const initTimeout = 8 * time.Second

// Wanted reports whether Lambda started this process. With arguments it is the command, wherever it runs.
func Wanted(args []string) bool { return len(args) == 0 && os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" }

// Serve handles invocations, and never returns.
func Serve(version string, log io.Writer) {
	f := &function{version: version, logger: newLogger(log)}
	// The runtime reports each failed invocation through package log.
	slog.SetDefault(f.logger)
	slog.SetLogLoggerLevel(slog.LevelError)

	ctx, cancel := context.WithTimeout(context.Background(), initTimeout)
	if _, err := f.started(ctx); err != nil {
		f.logger.Error("cannot start; each invocation tries again", "error", err)
	}
	cancel()
	lambda.Start(f)
}

// newLogger writes the JSON that Lambda's own log settings can filter.
func newLogger(log io.Writer) *slog.Logger {
	levels := map[string]slog.Level{
		"TRACE": slog.LevelDebug, "DEBUG": slog.LevelDebug, "WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError,
	}
	return slog.New(slog.NewJSONHandler(log, &slog.HandlerOptions{
		Level: levels[os.Getenv("AWS_LAMBDA_LOG_LEVEL")], ReplaceAttr: lambdacontext.ReplaceAttr,
	}))
}

// A function outlives a failed start. Had it exited, the caller would see only "Runtime.ExitError" and not the cause.
type function struct {
	version string
	logger  *slog.Logger

	mu   sync.Mutex
	jobs *lambdaretry.Function // nil until a start has worked
}

func (f *function) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	// A server that does not answer must show as that, and not as the function's time-out.
	deadline, _ := ctx.Deadline()
	starting, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	jobs, err := f.started(starting)
	if err != nil {
		return nil, fmt.Errorf("afresh cannot start: %w", err)
	}
	return jobs.Invoke(ctx, event)
}

func (f *function) started(ctx context.Context) (_ *lambdaretry.Function, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.jobs == nil {
		f.jobs, err = f.start(ctx)
	}
	return f.jobs, err
}

func (f *function) start(ctx context.Context) (*lambdaretry.Function, error) {
	cfg, err := loadConfig()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, job := range cfg.Jobs {
		if job.Kind == config.External {
			f.logger.Warn("the job has no handler, so this function leaves it alone", "job", job.Name)
		} else {
			names = append(names, job.Name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: no job has a handler: add poll, deliver or republish", cfg.File)
	}
	svc, err := service.Open(ctx, cfg, service.Options{Logger: f.logger, Only: names, Work: true, Lambda: true})
	if err != nil {
		return nil, err
	}
	jobs, err := lambdaretry.New(lambdaretry.Options{}, routes(svc.Jobs)...)
	if err != nil {
		return nil, errors.Join(err, svc.Close())
	}
	f.logger.Info("started", "version", f.version, "jobs", names)
	return jobs, nil
}

func loadConfig() (*config.Config, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find the config: %w", err)
	}
	path := filepath.Join(filepath.Dir(program), config.DefaultFile)
	cfg, err := config.Load(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: put it in the function's zip, beside bootstrap, as deploy/build does", path)
	}
	return cfg, err
}

// routes lets the names of the retry protocol's queues choose the republisher, if there is just one.
func routes(jobs []*service.Job) []lambdaretry.Route {
	republishes := func(job *service.Job) bool { return job.Kind == config.Republish }
	all := make([]lambdaretry.Route, len(jobs))
	for i, job := range jobs {
		all[i].Job = job.Engine
	}
	if i := slices.IndexFunc(jobs, republishes); i >= 0 && !slices.ContainsFunc(jobs[i+1:], republishes) {
		for _, source := range snsretry.Sources() {
			all[i].Names = append(all[i].Names, source.Queue)
		}
	}
	return all
}
