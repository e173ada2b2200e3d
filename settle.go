package afresh

import (
	"errors"
	"fmt"
	"time"
)

// This file ends a delivery. The next step is always stored before the present one is removed.

// settle stores the task's next step, and lets go of the delivery.
func (h *holding) settle(step func(*record)) fate {
	h.reach(settling)
	return h.letGo(h.advance(step, false))
}

// advance applies a step to the task, and writes it. With keep, or while a task waits on an ordered queue,
// the delivery still stands for the task.
func (h *holding) advance(step func(*record), keep bool) error {
	t, next := &h.t, &h.next
	// Until something has run, there is no result to keep a stopping worker for.
	unclaimed, patience := h.fenced() && t.lease.IsZero(), h.until(h.storing)
	if unclaimed {
		patience = h.until(h.stop)
	}
	for {
		*next = *t
		step(next)
		if !keep && !h.Sent.IsZero() && h.outlivesMessage(next, h.Sent) {
			next.kill("the FIFO queue would delete the message before its next attempt: lengthen its retention", time.Now())
		}
		err := h.write(h.storing, next, change{inPlace: keep || h.traits.Ordered && next.unfinished(), patience: patience})
		if err == nil {
			*t = *next
		}
		if !errors.Is(err, ErrStale) || unclaimed {
			return err
		}
		// If the task is still this worker's, somebody has only added to its history.
		switch err := patience.try("read the ledger", func() error {
			_, err := h.lookUp(h.storing, t.key, next)
			return err
		}); {
		case errors.Is(err, ErrNotFound), err == nil && (next.token != t.token || !next.lease.Equal(t.lease)):
			return ErrStale
		case err != nil:
			return err
		}
		*t = *next
	}
}

// letGo ends the delivery, given how the last write went.
func (h *holding) letGo(err error) fate {
	switch t := &h.t; {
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
	if h.reach(settling); h.store != nil || h.traits.Ordered {
		return h.release(wait)
	}
	m := h.Message
	if len(m.State) == 0 {
		// The copy gets a new id, so it must carry the key and the token that came from the old one.
		h.adopt(h.Delivery, &h.next)
		h.next.key = h.t.key
		m = h.next.message()
	}
	m.Due = time.Now().Add(wait)
	if h.forward(m) != nil {
		return h.release(wait)
	}
	return h.ack()
}

// bury makes a dead letter of a message that cannot go through the ledger or cannot carry its state.
func (h *holding) bury(cause error) fate {
	if h.reach(settling); h.store != nil {
		h.options.Logger.Error("a stored task cannot be worked, and stays where it is", "error", cause)
		return h.release(time.Hour)
	}
	t := &h.t
	_, unreadable := h.Attributes[StateAttribute]
	if len(h.State) > 0 {
		unreadable = t.decode(&h.Message) != nil
	} else {
		id := h.adopt(h.Delivery, t)
		if t.key, t.stray = id, true; checkKey(id) != nil {
			t.key = NewKey()
		}
	}
	err := ErrInvalid
	if !unreadable {
		h.policy.after(t, rejection(cause, time.Now()))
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
	return h.until(h.storing).try("send", func() error { return h.broker.Send(h.storing, m) })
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
	h.reach(settling)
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
	h.reach(settling)
	if err := h.Release(h.storing, max(wait, 0)); err != nil {
		h.warn("cannot give a message back, so it will return by itself", err)
	}
	return kept
}
