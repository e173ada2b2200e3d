// Package demo shows afresh at work with no set-up. Only the other side is made up: the partner and the
// subscribers are built in, and every line that the demo prints reports something that the engine did.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/local"
)

// Play shows the two main jobs, one after the other, in about ten seconds.
func Play(ctx context.Context, out *screen.Screen, logger *slog.Logger) error {
	out.Print(screen.Bold.Of("afresh demo"), screen.Faint.Of("  the real engine, on shortened schedules"))
	err := withStore(logger, func(store *local.Store) error { return pollPayments(ctx, out, store, logger) })
	if err == nil {
		err = retrySubscriber(ctx, out, logger)
	}
	if err != nil {
		return err
	}
	out.Print()
	next := screen.Table{}
	next.Add(screen.Bold.Of("Next"), screen.Cyan.Of("afresh demo --serve"), screen.Faint.Of("the dashboard, filled with live work"))
	next.Add(screen.Plain.Of(""), screen.Cyan.Of("afresh init"), screen.Faint.Of("a config for jobs of your own"))
	out.Table(next)
	return nil
}

// withStore lends out an embedded store in a temporary folder, and then removes it.
func withStore(logger *slog.Logger, use func(*local.Store) error) (err error) {
	dir, err := os.MkdirTemp("", "afresh-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	store, err := local.Open(dir, logger)
	if err != nil {
		return err
	}
	return errors.Join(use(store), store.Close())
}

// whileRunning runs the workers for as long as the scene lasts.
func whileRunning(ctx context.Context, scene func(context.Context) error, workers ...func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, work := range workers {
		group.Go(func() error { return work(ctx) })
	}
	group.Go(func() error {
		defer stop()
		return scene(ctx)
	})
	return group.Wait()
}

func heading(out *screen.Screen, number, title string, lines ...string) {
	out.Print()
	out.Print(screen.Cyan.Of(number+"  "), screen.Bold.Of(title))
	for _, line := range lines {
		out.Print(screen.Faint.Of(margin + line))
	}
	out.Print()
}
