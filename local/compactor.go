package local

import (
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// headStart is how long a store that has just opened puts off its compactions. Pebble's Open would wait for
	// the first of them, and the rest would take a core from the tasks that fell due while the store was closed.
	headStart = 5 * time.Second
	// deepL0 is the number of sublevels that ends the head start, well before writes would stall.
	// Each opening adds one, so a store that only short commands open gets here too.
	deepL0 = 24
)

// A compactor is Pebble's [pebble.CompactionScheduler]. It runs one compaction at a time, after the head start.
type compactor struct {
	pebble.DBForCompaction
	wake, finished chan struct{} // each takes one value without blocking
	closing        atomic.Bool
	stopped        chan struct{}
}

func newCompactor() *compactor {
	return &compactor{wake: make(chan struct{}, 1), finished: make(chan struct{}, 1), stopped: make(chan struct{})}
}

// run must be started once db is open, and ends when that is closed.
func (c *compactor) run(db *pebble.DB) {
	defer close(c.stopped)
	for early, over := true, time.After(headStart); early && db.Metrics().Levels[0].Sublevels < deepL0; {
		if c.closing.Load() {
			return
		}
		select {
		case <-c.wake:
		case <-over:
			early = false
		}
	}
	// The first compaction runs even if the store is closing, or short commands would never get to one.
	for more := true; more; more = !c.closing.Load() {
		if waiting, _ := c.GetWaitingCompaction(); waiting && c.Schedule(c) {
			<-c.finished
		} else if !c.closing.Load() {
			<-c.wake
		}
	}
}

func (c *compactor) Register(_ int, db pebble.DBForCompaction) { c.DBForCompaction = db }

func (c *compactor) Unregister() {
	c.closing.Store(true)
	signal(c.wake)
	<-c.stopped
}

func (c *compactor) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	signal(c.wake)
	return false, nil
}

// UpdateGetAllowedWithoutPermission follows each flush.
func (c *compactor) UpdateGetAllowedWithoutPermission() { signal(c.wake) }

// The rest is the [pebble.CompactionGrantHandle] of the running compaction.

func (c *compactor) Done()                                           { c.finished <- struct{}{} }
func (*compactor) Started()                                          {}
func (*compactor) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*compactor) CumulativeStats(pebble.CompactionGrantHandleStats) {}
