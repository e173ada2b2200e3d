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
	Delivery
	stage stage
	// received is the task as the message has it, which in a ledger may since have changed.
	received record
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

func (h *holding) work() fate {
	var err error
	if h.received, err = h.read(h.Delivery); err != nil {
		return h.bury(err)
	}
	// A hop needs no ledger.
	if h.received.planned && !h.await(h.received.due) {
		return h.park(time.Until(h.received.due))
	}
	for {
		if f := h.examine(h.received); f != again {
			return f
		}
	}
}

// examine decides whether the task is to run now.
func (h *holding) examine(t record) fate {
	interrupted := h.Redeliveries > 0
	if h.fenced() {
		var place standing
		err := h.persist(h.stop, "read the ledger", func() (err error) {
			t, place, err = h.fence(h.storing, h.received)
			return err
		})
		switch {
		case err != nil:
			return h.release(0)
		case place == superseded:
			return h.ack()
		case place == forgotten:
			return h.bury(errors.New("the ledger has no entry for this task: check that every worker names the same ledger"))
		case place == live && !t.unfinished():
			return h.ack()
		case time.Now().Before(t.lease):
			// This may be the very message that the lease's holder has, so it must not be dropped.
			return h.park(time.Until(t.lease))
		}
		interrupted = !t.lease.IsZero()
	}
	if !t.planned {
		t = h.plan(t)
		// A key that was just generated must be stored before the first attempt, or a crash would change it.
		if t.due.After(time.Now()) || len(h.State) == 0 && h.ID == "" {
			return h.settle(t, unchanged)
		}
	}
	switch {
	case !t.unfinished():
		return h.settle(t, unchanged)
	case !h.await(t.due):
		return h.park(time.Until(t.due))
	case interrupted:
		return h.recordInterruption(t)
	}
	return h.start(t)
}

func unchanged(t record) record { return t }

// read returns the task that a message stands for. An error means that it cannot become one.
func (e *Engine) read(d Delivery) (record, error) {
	if len(d.State) > 0 {
		return decodeRecord(d.Message)
	}
	if _, taken := d.Attributes[StateAttribute]; taken {
		return record{}, errors.New("the message's afresh attribute is damaged, or from a newer afresh")
	}
	t, id := foreign(d)
	return e.named(t, id)
}

// foreign makes a record, still without a key, of another producer's message. It also returns the message's best id.
func foreign(d Delivery) (record, string) {
	now := time.Now()
	t := record{token: newToken(), added: now, due: now, group: d.Group, body: d.Body, attributes: d.Attributes, native: d.Native}
	if !d.Sent.IsZero() && d.Sent.Before(now) {
		t.added = d.Sent
	}
	if d.ID != "" {
		// Every delivery of this message comes to the same token.
		sum := sha256.Sum256([]byte(d.ID))
		t.token = binary.BigEndian.Uint64(sum[:]) | 1
	}
	t.origin, t.started = t.token, t.added
	if c, ok := unwrap(d.Body); ok {
		t.wrapped = true
		return t, cmp.Or(c.sns.MessageID, d.ID)
	}
	return t, d.ID
}

// plan works out the first wait of a task whose producer did not know the job.
func (h *holding) plan(t record) record {
	t = h.policy.plan(t, rand.Float64())
	if h.handlers.firstWait == nil || t.phase != attempting {
		return t
	}
	now := time.Now()
	wait, err := h.handlers.firstWait(h.task(t, 0))
	if err != nil {
		return h.policy.after(t, report{Attempt: Attempt{Started: now, Result: ResultRejected, Note: err.Error()}})
	}
	t.due = later(t.due, now.Add(min(wait, MaxWait)))
	return t
}

// await waits for a time that is at most a moment away, and reports whether that time has come.
func (h *holding) await(due time.Time) bool {
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		h.load.move(&h.stage, settling)
		if wait > nearlyDue || !sleep(h.stop, wait) {
			return false
		}
	}
	h.load.move(&h.stage, queued)
	return true
}

// recordInterruption stores that the last run never ended, before the task gets another chance to crash its worker.
func (h *holding) recordInterruption(t record) fate {
	line := t.nextRun(time.Now())
	line.Result = ResultInterrupted
	note := func(t record) record { return h.policy.after(t, report{Attempt: line}) }
	h.load.move(&h.stage, settling)
	next, err := h.advance(t, note, false)
	// A message with no room for state cannot keep the count, so the broker's count has to do.
	if errors.Is(err, ErrTooLarge) && h.ledger == nil && h.Redeliveries < 2*maxInterrupted {
		return h.start(t)
	}
	return h.conclude(next, err)
}

// start runs the task, if the worker's limits and the job's brakes let it.
func (h *holding) start(t record) fate {
	r := h.runs.begin(t.token)
	defer h.runs.end(r)
	if t.interrupted >= suspectAfter {
		if !h.load.enterAlone(h.stop) {
			if h.mode == forever {
				h.brakes.hold(100 * time.Millisecond) // or it would be received again at once
			}
			return h.park(0)
		}
		defer h.load.leaveAlone()
		return h.startInSlot(t, r, func() {})
	}
	if !h.load.enter(h.stop) {
		return h.park(0)
	}
	return h.startInSlot(t, r, h.load.leave)
}

func (h *holding) startInSlot(t record, r *run, leave func()) fate {
	if wait, braked := h.braked(t); braked {
		leave()
		return h.park(wait)
	}
	h.load.move(&h.stage, started)
	t, last, err := h.runTask(t, r)
	leave()
	if err != nil {
		return h.conclude(t, err)
	}
	return h.settle(t, last)
}

// braked waits for the job's rate, and reports whether the task must be put off, and for how long.
func (h *holding) braked(t record) (time.Duration, bool) {
	if limiter := h.brakes.limiter; limiter != nil && t.phase == attempting && h.stop.Err() == nil {
		if turn := limiter.Reserve(); !sleep(h.stop, turn.Delay()) {
			wait := turn.Delay()
			turn.Cancel()
			return h.putOff(wait), true
		}
	}
	wait := h.brakes.admit(time.Now(), t.phase == calling)
	return h.putOff(wait), wait > 0 || h.stop.Err() != nil
}

// putOff is how long a braked task is parked. A worker that receives has stopped doing so, and needs no delay.
func (h *holding) putOff(wait time.Duration) time.Duration {
	if h.mode == pushed {
		return wait
	}
	return 0
}
