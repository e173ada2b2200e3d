package afresh

import (
	"context"
	"errors"
)

// A change says how a record is to be written.
type change struct {
	// base is the ledger's revision that the record replaces, or 0 if there is none.
	base uint64
	// inPlace keeps the task's present message, where otherwise a new one would take over.
	inPlace bool
	// urgent means that a caller waits.
	urgent bool
	// overtake puts the message ahead of a Store's backlog, or outside its FIFO group, which the old message blocks.
	overtake bool
	// persist, if set, repeats a call to a back end until it works or is hopeless.
	persist func(what string, call func() error) error
}

// write makes t the task's next step, and returns it as stored. It fails with ErrStale if another write came first.
//
// The message goes out before the ledger names it, so the ledger only ever points at a message that exists.
// The message holds the record and its base, so whoever receives it can complete a write that was cut short.
func (e *Engine) write(ctx context.Context, t record, c change) (record, error) {
	if c.persist == nil {
		c.persist = func(_ string, call func() error) error { return call() }
	}
	t.base, t.revision = 0, newToken()
	if e.ledger != nil {
		t.base = c.base
	}
	if !c.inPlace {
		t.token = t.revision
	}
	if e.broker != nil && !c.inPlace && t.phase != finished {
		if err := e.send(ctx, t, c); err != nil {
			return t, err
		}
	}
	if e.ledger == nil {
		return t, nil
	}
	entry := t.entry()
	entry.Urgent = c.overtake
	t.inLedger = true
	return t, c.persist("write the ledger", func() error {
		err := e.ledger.Put(ctx, e.traits.Name, entry, c.base)
		if !errors.Is(err, ErrStale) || !e.fenced() {
			return err
		}
		// The write may be there after all: its reply was lost, or the message's receiver was quicker.
		present, _, loadErr := e.lookUp(ctx, t.key)
		switch {
		case errors.Is(loadErr, ErrNotFound):
		case loadErr != nil:
			return loadErr
		case present.revision == t.revision || !c.inPlace && present.token == t.token:
			return nil
		}
		return err
	})
}

// send sends t's message, in the fullest form that the broker takes.
func (e *Engine) send(ctx context.Context, t record, c change) error {
	try := func(t record) error {
		m := t.message()
		if m.Urgent = c.urgent; c.urgent && len(t.history) == 0 && t.omitted == 0 {
			m.Headroom = slimGrowth
		}
		if e.traits.Ordered && (c.overtake || m.Dead || m.Group == "") {
			m.Group = m.ID
		}
		return c.persist("send", func() error { return e.broker.Send(ctx, m) })
	}
	err := try(t)
	if errors.Is(err, ErrTooLarge) && len(t.history) > 0 {
		err = try(t.slim())
	}
	if errors.Is(err, ErrTooLarge) && t.inLedger {
		t = t.carrying(record{}).slim()
		t.bodiless = true
		err = try(t)
	}
	return err
}

// lookUp reads a task from the ledger. held means that a Store has handed it to a worker.
func (e *Engine) lookUp(ctx context.Context, key string) (t record, held bool, err error) {
	entry, err := e.ledger.Get(ctx, e.traits.Name, key)
	if err != nil {
		return t, false, err
	}
	t, err = decodeRecord(entry.Message)
	t.inLedger = true
	return t, entry.Status == Running, err
}

// A standing is what the ledger makes of a message.
type standing int

const (
	live       standing = iota // it stands for the task
	proposed                   // it will, if the next write succeeds
	superseded                 // a duplicate, or overtaken
	forgotten                  // the ledger should know its task, and does not
)

// fence compares a message's record with the ledger. For a live or proposed message it returns the task
// as it now stands, with the revision on which the next write must be based.
func (e *Engine) fence(ctx context.Context, m record) (record, standing, error) {
	present, _, err := e.lookUp(ctx, m.key)
	switch {
	case errors.Is(err, ErrNotFound):
		if m.revision = 0; m.base != 0 {
			return m, forgotten, nil
		}
		return m, proposed, nil
	case err != nil:
		return m, superseded, err
	case present.token == m.token:
		return present, live, nil
	case present.revision == m.base:
		if m.bodiless {
			m = m.carrying(present)
		}
	case present.awaitingAdd:
		m = e.policy.joined(m, present, present.due)
	default:
		return m, superseded, nil
	}
	m.revision, m.inLedger = present.revision, !present.awaitingAdd
	return m, proposed, nil
}
