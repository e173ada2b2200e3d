package afresh

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"time"
)

// A holding is one delivery in a worker's hands. This file follows it from Receive to its handler.
type holding struct {
	*worker
	*Delivery
	stage stage
	// t is the task as it is stored, or as its first write will store it. next is the write in progress.
	t, next record
	run     run
	// done and timer serve one call after another.
	done   chan struct{}
	timer  *time.Timer
	report report // of the latest run
}

// A fate is what became of a delivery.
type fate int

const (
	removed fate = iota // its message is gone, and any next step is stored
	kept                // it is still in the queue
	again               // another write came first: look at it afresh
)

// nearlyDue is the longest that a worker waits with a task in hand, which is cheaper than parking it again.
const nearlyDue = time.Second

func (h *holding) reach(s stage) { h.load.move(&h.stage, s) }

func (h *holding) work() fate {
	for {
		if f := h.examine(); f != again {
			return f
		}
	}
}

// examine decides whether the task is to run now.
func (h *holding) examine() fate {
	t := &h.t
	if err := h.read(h.Delivery, t); err != nil {
		return h.bury(err)
	}
	if t.stray { // moved back from the dead letters: it starts afresh, as its producer sent it
		h.State = nil
		return again
	}
	// A hop needs no ledger.
	if t.planned && !h.await(t.due) {
		return h.park(time.Until(t.due))
	}
	if h.fenced() {
		if f, passed := h.passFence(); !passed {
			return f
		}
	}
	if t.phase == dead { // moved back from the dead letters, by SQS's redrive for instance
		return h.settle(func(t *record) { t.replay(time.Now()) })
	}
	if !t.planned {
		if h.plan(); t.due.After(time.Now()) {
			return h.settle(unchanged)
		}
	}
	switch {
	case !t.unfinished():
		return h.settle(unchanged)
	case len(h.State) == 0 && h.ID == "":
		// A key or token that was just generated must be stored first, or a crash would change it.
		return h.settle(unchanged)
	case !h.await(t.due):
		return h.park(time.Until(t.due))
	case h.wasInterrupted():
		return h.recordInterruption()
	}
	return h.start()
}

func unchanged(*record) {}

// passFence ends the delivery, unless the ledger says that it stands for a task which nobody else is working.
func (h *holding) passFence() (f fate, passed bool) {
	var place standing
	err := h.until(h.stop).try("read the ledger", func() (err error) {
		place, err = h.fence(h.storing, &h.t)
		return err
	})
	switch {
	case err != nil:
		return h.release(0), false
	case place == superseded, place == live && h.t.phase == finished:
		return h.ack(), false
	case place == forgotten:
		return h.bury(errOrphan), false
	case time.Now().Before(h.t.lease):
		// This may be the very message that the lease's holder has, so it must not be dropped.
		return h.park(time.Until(h.t.lease)), false
	}
	return 0, true
}

// read fills t with the task that a message stands for. An error means that it cannot become one.
func (e *Engine) read(d *Delivery, t *record) error {
	if len(d.State) > 0 {
		return t.decode(&d.Message)
	}
	if _, taken := d.Attributes[StateAttribute]; taken {
		return errors.New("the message's afresh attribute is damaged, or from a newer afresh")
	}
	return e.name(t, e.adopt(d, t))
}

// adopt makes t a record of another producer's message, still without a key, and returns the message's best id.
func (e *Engine) adopt(d *Delivery, t *record) (id string) {
	now := time.Now()
	*t = record{token: newToken(), added: now, due: now, group: d.Group, body: d.Body, attributes: d.Attributes, native: d.Native}
	if !d.Sent.IsZero() && d.Sent.Before(now) {
		t.added = d.Sent
	}
	if d.ID != "" {
		// Every delivery of this message comes to the same token.
		sum := sha256.Sum256([]byte(d.ID))
		t.token = binary.BigEndian.Uint64(sum[:]) | 1
	}
	t.origin, t.started = t.token, t.added
	if e.handlers.raw {
		return d.ID
	}
	if c, ok := OpenEnvelope(d.Body); ok {
		t.wrapped = true
		return cmp.Or(c.SNS.MessageID, d.ID)
	}
	return d.ID
}

// plan works out the first wait of a task whose producer did not know the job.
func (h *holding) plan() {
	t := &h.t
	if h.policy.plan(t, rand.Float64()); h.handlers.firstWait == nil || t.phase != attempting {
		return
	}
	now := time.Now()
	if wait, err := h.handlers.firstWait(h.task(t, 0)); err != nil {
		h.policy.after(t, rejection(err, now))
	} else {
		t.due = later(t.due, now.Add(min(wait, MaxWait)))
	}
}

func rejection(cause error, now time.Time) *report {
	return &report{Attempt: Attempt{Started: now, Result: ResultRejected, Note: cause.Error()}}
}

// await waits for a time that is at most a moment away, and reports whether that time has come.
func (h *holding) await(due time.Time) bool {
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		if h.reach(settling); wait > nearlyDue || !sleep(h.stop, wait) {
			return false
		}
	}
	h.reach(queued)
	return true
}

// start runs the task, if the worker's limits and the job's brakes let it.
func (h *holding) start() fate {
	h.runs.begin(&h.run, h.t.token)
	defer h.runs.end(&h.run)
	if h.suspect() {
		if !h.isolate() {
			return h.park(h.scatter())
		}
		defer h.endIsolation()
	}
	if !h.load.enter(h.stop, h.suspect(), h.slotPatience) {
		return h.park(0)
	}
	if wait, braked := h.braked(); braked {
		h.load.leave()
		return h.park(wait)
	}
	h.reach(started)
	began := time.Now()
	last, err := h.runTask()
	h.load.ran(time.Since(began))
	if h.load.leave(); err != nil {
		return h.letGo(err)
	}
	return h.settle(func(t *record) { h.afterRun(t, last) })
}

// slotPatience sends a task that was fetched ahead back to its Store when the handlers turn slow,
// so that it does not keep an urgent one waiting.
func (h *holding) slotPatience() <-chan time.Time {
	if h.load.ahead == 0 || h.Urgent {
		return nil
	}
	return h.after(quickRun)
}

// after is time.After on the holding's one timer.
func (h *holding) after(d time.Duration) <-chan time.Time {
	if h.timer == nil {
		h.timer = time.NewTimer(d)
	} else {
		h.timer.Reset(d)
	}
	return h.timer.C
}

// braked waits for the job's rate, and reports whether the task must be put off, and for how long.
func (h *holding) braked() (time.Duration, bool) {
	if limiter := h.brakes.limiter; limiter != nil && h.t.phase == attempting && h.stop.Err() == nil {
		if turn := limiter.Reserve(); !sleep(h.stop, turn.Delay()) {
			wait := turn.Delay()
			turn.Cancel()
			return h.putOff(wait), true
		}
	}
	h.refreshPause()
	wait := h.brakes.admit(time.Now(), h.t.phase == calling)
	return h.putOff(wait), wait > 0 || h.stop.Err() != nil
}

// putOff is how long a braked task is parked. A worker that receives has stopped doing so, and needs no delay.
func (h *holding) putOff(wait time.Duration) time.Duration {
	if h.mode == pushed {
		return wait
	}
	return 0
}
