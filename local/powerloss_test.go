package local

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/afresh-retry/afresh"
)

// A site is a store at work on a file system that can fail.
type site struct {
	*Store
	job *afresh.Job[string]
}

func openSite(t *testing.T, files vfs.FS) site {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	store, err := open("/data/afresh", files, quiet)
	if err != nil {
		t.Fatal(err)
	}
	job, err := afresh.NewJob(store.Queue("q"), afresh.Retry[string]{
		Schedule: afresh.After(0), Options: afresh.Options{Logger: quiet},
		Handle: func(_ context.Context, task afresh.Task[string]) error {
			if task.Attempt == 1 || task.Payload != task.Key {
				return errors.New("down")
			}
			return nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return site{store, job}
}

// workUntil adds and works tasks. After about n of them it calls fault, and returns those that were acknowledged by then.
func (s site) workUntil(n int, fault func()) (acknowledged []string, runErr error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var mu sync.Mutex
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for key := afresh.NewKey(); s.job.Add(ctx, key, key) == nil; key = afresh.NewKey() {
				mu.Lock()
				if len(acknowledged) < n {
					if acknowledged = append(acknowledged, key); len(acknowledged) == n {
						fault()
						stop()
					}
				}
				mu.Unlock()
			}
		})
	}
	runErr = s.job.Run(ctx)
	all.Wait()
	return acknowledged, runErr
}

func (s site) wantSucceeded(t *testing.T, keys []string) {
	t.Helper()
	if err := s.job.Drain(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, key := range keys {
		if info, err := s.job.Get(t.Context(), key); err != nil || info.State != afresh.Succeeded {
			t.Fatalf("an acknowledged task is %q: %v", info.State, err)
		}
	}
}

func TestEveryAcknowledgedAddSurvivesPowerLoss(t *testing.T) {
	t.Parallel()
	disk, dice := vfs.NewCrashableMem(), rand.New(rand.NewPCG(7, 7))
	var acknowledged []string
	for cut := range 12 {
		s, running := openSite(t, disk), disk
		s.wantSucceeded(t, acknowledged)
		keys, err := s.workUntil(1+dice.IntN(200), func() {
			// Of what was not synced, nothing survives, or random blocks do.
			disk = running.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: cut % 2 * 50, RNG: dice})
		})
		if err := errors.Join(err, s.Close()); err != nil {
			t.Fatal(err)
		}
		acknowledged = append(acknowledged, keys...)
	}
}

func TestFullDiskRefusesAddsAndLosesNothing(t *testing.T) {
	t.Parallel()
	var full atomic.Bool
	disk := vfs.NewCrashableMem()
	s := openSite(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})))
	acknowledged, _ := s.workUntil(100, func() { full.Store(true) })
	if err := s.job.Add(t.Context(), "", ""); !errors.Is(err, fs.ErrClosed) {
		t.Fatalf("an Add on a full disk got %v", err)
	}
	if s.Close() == nil {
		t.Fatal("Close did not report the fault")
	}
	stillFull := errorfs.Wrap(disk.CrashClone(vfs.CrashCloneCfg{}), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".sst") {
			return syscall.ENOSPC
		}
		return nil
	}))
	if _, err := open("/data/afresh", stillFull, slog.New(slog.DiscardHandler)); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("opening on a full disk got %v", err)
	}
	full.Store(false)
	s = openSite(t, disk.CrashClone(vfs.CrashCloneCfg{}))
	s.wantSucceeded(t, acknowledged)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}
