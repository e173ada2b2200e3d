package local

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"
)

func engineOptions(files vfs.FS, lock *pebble.Lock, logger *slog.Logger) *pebble.Options {
	o := &pebble.Options{
		FS:   files,
		Lock: lock,
		// Pinned, so that an upgrade of Pebble does not change the files by itself.
		FormatMajorVersion: pebble.FormatValueSeparation,
		Logger:             &engineLog{log: logger, often: rate.Sometimes{Interval: 10 * time.Second}},
		// Memtables count against the cache.
		CacheSize: 64 << 20,
		// Most tasks are rewritten within seconds, and a memtable absorbs that. A restart reads its log again.
		MemTableSize: 16 << 20,
		// Keys that do not ascend make each compaction of level 0 rewrite the next level, so it should take much at once.
		L0CompactionThreshold: 16,
		L0StopWritesThreshold: 40,
	}
	// Each Add looks for a key that is usually not there.
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return o
}

// openEngine opens Pebble, and frees its lock if that fails. Pebble would retry for ever to write out its log
// on a full disk, so the first such fault is the answer. The lock is then freed once Pebble gets through.
func openEngine(dir string, o *pebble.Options) (*pebble.DB, error) {
	faults := make(chan error, 1)
	o.EventListener = &pebble.EventListener{BackgroundError: func(err error) {
		o.Logger.Errorf("%v", err)
		select {
		case faults <- err:
		default:
		}
	}}
	compactions := newCompactor()
	o.Experimental.CompactionScheduler = compactions
	var db *pebble.DB
	opened := make(chan error, 1)
	go func() {
		var err error
		if db, err = pebble.Open(dir, o); err != nil {
			err = errors.Join(err, o.Lock.Close())
		} else {
			go compactions.run(db)
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		return db, err
	case err := <-faults:
		go func() {
			if <-opened == nil {
				_ = errors.Join(db.Close(), o.Lock.Close()) // nobody is left to tell
			}
		}()
		return nil, err
	}
}

// engineLog passes on Pebble's faults, and not its chatter.
type engineLog struct {
	log   *slog.Logger
	often rate.Sometimes
}

func (*engineLog) Infof(string, ...any) {}

func (l *engineLog) Errorf(format string, args ...any) {
	l.often.Do(func() { l.log.Error("the embedded store has a fault", "error", fmt.Sprintf(format, args...)) })
}

// Fatalf must not return. The writer turns the panic into an error for every caller.
func (*engineLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
