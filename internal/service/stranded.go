package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/afresh-retry/afresh/internal/config"
)

// warnOfStranded reports the tasks that a job left in the embedded store when it was renamed, removed or moved to a broker.
func (s *Service) warnOfStranded(ctx context.Context) error {
	log := s.options.Logger.With("data", s.Config.Data)
	if !slices.ContainsFunc(s.Config.Jobs, (*config.Job).UsesStore) {
		// To look inside would take the lock, which another config's worker may need.
		if _, err := os.Stat(filepath.Join(s.Config.Data, "store")); err == nil {
			log.Warn("no job uses the embedded store, so any tasks in it will not run: put their job back until they finish, or remove the folder")
		}
	}
	if s.store == nil {
		return nil
	}
	for _, name := range s.store.Queues() {
		if job, err := s.Config.Job(name); err == nil && job.Queue.Backend == config.Local {
			continue
		}
		stats, err := s.store.Queue(name).Stats(ctx)
		if err != nil {
			return fmt.Errorf("count the embedded store's tasks of job %s: %w", name, err)
		}
		if stats.Waiting+stats.Dead > 0 {
			log.Warn("the embedded store has tasks that no job will run: put their job back, without a queue, until they finish",
				"job", name, "waiting", stats.Waiting, "dead", stats.Dead)
		}
	}
	return nil
}
