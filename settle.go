package afresh

import (
	"errors"
	"fmt"
	"time"
)

// This file ends a delivery. The next step is always stored before the present one is removed.

// settle stores a task's next step, and lets go of the delivery.
func (h *holding) settle(t record, step func(record) record) fate {
	h.load.move(&h.stage, settling)
	return h.conclude(h.advance(t, step, false))
}

// advance writes step(t). With keep, or while a task waits on an ordered queue, the delivery still stands for the task.
func (h *holding) advance(t record, step func(record) record, keep bool) (record, error) {
	// Until something has run, there is no result to keep a stopping worker for.
	patience := h.storing
	if keep && t.lease.IsZero() && h.fenced() {
		patience = h.stop
	}
	persist := func(what string, call func() error) error { return h.persist(patience, what, call) }
	for {
		next := step(t)
		if !keep && !h.Sent.IsZero() && h.outlivesMessage(next, h.Sent) {
			next = next.killed("the FIFO queue would delete the message before its next attempt: lengthen its retention", time.Now())
		}
		inPlace := keep || h.traits.Ordered && next.unfinished()
		next, err := h.write(h.storing, next, change{base: t.revision, inPlace: inPlace, persist: persist})
		if !errors.Is(err, ErrStale) {
			return next, err
		}
		// If the task is still this worker's, somebody has only added to its history.
		var present record
		if err := persist("read the ledger", func() (err error) {
			present, _, err = h.Engine.lookUp(h.storing, t.key)
			return err
		}); err != nil && !errors.Is(err, ErrNotFound) {
			return next, err
		}
		if present.token != t.token || !present.lease.Equal(t.lease) || h.fenced() && t.lease.IsZero() {
			return next, ErrStale
		}
		t = present
	}
}

// conclude lets go of the delivery, given how the write of t went.
func (h *holding) conclude(t record, err error) fate {
	h.load.move(&h.stage, settling)
	switch {
	case errors.Is(err, ErrStale) && h.store != nil:
		return removed
	case errors.Is(err, ErrStale):
		return again
	case final(err):
		return h.bury(err)
	case err != nil:
		return h.release(0)
	case t.phase == dead:
		h.options.Logger.Warn("the task is a dead letter", "key", t.key, "attempts", t.attempts)
	case h.traits.Ordered && t.unfinished():
		return h.release(time.Until(t.due))
	}
	if h.store != nil {
		return removed
	}
	return h.ack()
}

// park puts the message back as it came, for later. On a broker that is a fresh copy where possible,
// which restarts its retention and its count of deliveries.
func (h *holding) park(wait time.Duration) fate {
	h.load.move(&h.stage, settling)
	if h.store != nil || h.traits.Ordered {
		return h.release(wait)
	}
	m := h.Message
	if len(m.State) == 0 {
		m = h.received.message() // the copy gets a new id, so it must carry its key
	}
	m.Due = time.Now().Add(wait)
	if h.forward(m) != nil {
		return h.release(wait)
	}
	return h.ack()
}

// bury makes a dead letter of a message that cannot go through the ledger or cannot carry its state.
func (h *holding) bury(cause error) fate {
	h.load.move(&h.stage, settling)
	if h.store != nil {
		h.options.Logger.Error("a stored task cannot be worked, and stays where it is", "error", cause)
		return h.release(time.Hour)
	}
	t := h.received
	_, unreadable := h.Attributes[StateAttribute]
	if len(h.State) == 0 {
		var id string
		t, id = foreign(h.Delivery)
		if t.key, t.stray = id, true; checkKey(id) != nil {
			t.key = NewKey()
		}
	} else {
		_, err := decodeRecord(h.Message)
		unreadable = err != nil
	}
	err := ErrInvalid
	if !unreadable {
		now := time.Now()
		t = t.noting(Attempt{Started: now, Result: ResultRejected, Note: cause.Error()}).killed(cause.Error(), now)
		err = h.forward(t.message())
	}
	if final(err) {
		m := h.Message
		m.Dead = true
		err = h.forward(m)
	}
	if err != nil {
		h.options.Logger.Error("cannot dead-letter a message, so it stays in the queue", "id", h.ID, "error", err)
		return h.release(time.Minute)
	}
	h.options.Logger.Warn("the message is a dead letter", "id", h.ID, "key", t.key)
	return h.ack()
}

func (h *holding) forward(m Message) error {
	m = h.copyOf(m)
	return h.persist(h.storing, "send", func() error { return h.broker.Send(h.storing, m) })
}

// copyOf prepares a message to be sent again: under a new id, or a FIFO queue would drop it as a duplicate.
func (e *Engine) copyOf(m Message) Message {
	if e.traits.Ordered {
		if m.ID = tokenID(newToken()); m.Dead && len(m.State) > 0 {
			m.Group = m.ID // a dead letter in hand would hide the rest of its group
		}
	}
	return m
}

func (h *holding) ack() fate {
	h.load.move(&h.stage, settling)
	if err := h.Ack(h.storing); err != nil {
		h.warn("cannot remove a message, so it will be delivered again", err)
		if h.mode != forever {
			h.fail(fmt.Errorf("remove a message: %w", err))
		}
		return kept
	}
	return removed
}

func (h *holding) release(wait time.Duration) fate {
	h.load.move(&h.stage, settling)
	if err := h.Release(h.storing, max(wait, 0)); err != nil {
		h.warn("cannot give a message back, so it will return by itself", err)
	}
	return kept
}
