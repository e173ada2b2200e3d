package local

import (
	"cmp"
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
		Logger:             &engineLog{log: cmp.Or(logger, slog.Default()), often: rate.Sometimes{Interval: 10 * time.Second}},
		// Memtables count against the cache.
		CacheSize: 64 << 20,
		// Most tasks are rewritten within seconds, and a memtable absorbs that. A restart reads its log again.
		MemTableSize:          16 << 20,
		L0CompactionThreshold: 4,
		L0StopWritesThreshold: 24,
		LBaseMaxBytes:         256 << 20,
	}
	// Each Add looks for a key that is usually not there.
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return o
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
