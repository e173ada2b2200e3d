package afresh

import (
	"context"
	"errors"
)

// A change says how a record is to be written.
type change struct {
	// inPlace keeps the task's present message, where otherwise a new one would take over.
	inPlace bool
	// urgent means that a caller waits.
	urgent bool
	// overtake puts the message ahead of a Store's backlog, or outside its FIFO group, which the old message blocks.
	overtake bool
	patience patience
}

// write stores t in the place of the revision that it names, which is 0 for a new task, and gives it a new one.
// It fails with ErrStale if another write came first.
//
// The message goes out before the ledger names it, so the ledger only ever points at a message that exists.
// The message holds the record and its base, so whoever receives it can complete a write that was cut short.
func (e *Engine) write(ctx context.Context, t *record, c change) error {
	if t.base, t.revision = t.revision, newToken(); e.ledger == nil {
		t.base = 0
	}
	if !c.inPlace {
		t.token = t.revision
	}
	if e.broker != nil && !c.inPlace && t.phase != finished {
		if err := e.send(ctx, t, c); err != nil {
			return err
		}
	}
	if e.ledger == nil {
		return nil
	}
	t.inLedger = true
	return c.patience.try("write the ledger", func() error {
		entry := t.entry()
		entry.Urgent = c.overtake
		err := e.ledger.Put(ctx, e.traits.Name, entry, t.base)
		if errors.Is(err, ErrStale) && e.fenced() {
			return e.recheck(ctx, t, c)
		}
		return err
	})
}

// recheck looks whether a write that seemed stale is there after all: its reply may have been lost,
// or its message's receiver was quicker.
func (e *Engine) recheck(ctx context.Context, t *record, c change) error {
	var present record
	if _, err := e.lookUp(ctx, t.key, &present); err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if present.revision == t.revision || !c.inPlace && present.token == t.token {
		return nil
	}
	return ErrStale
}

// send sends t's message, in the fullest form that the broker takes.
func (e *Engine) send(ctx context.Context, t *record, c change) error {
	try := func(t *record) error {
		m := t.message()
		if m.Urgent = c.urgent; c.urgent && len(t.history)+t.omitted == 0 {
			m.Headroom = slimGrowth
		}
		if e.traits.Ordered && (c.overtake || m.Dead || m.Group == "") {
			m.Group = m.ID
		}
		return c.patience.try("send", func() error { return e.broker.Send(ctx, m) })
	}
	err := try(t)
	if errors.Is(err, ErrTooLarge) && len(t.history) > 0 {
		err = try(t.slim())
	}
	if errors.Is(err, ErrTooLarge) && t.inLedger {
		stub := t.slim()
		stub.body, stub.attributes, stub.native, stub.bodiless = nil, nil, nil, true
		err = try(stub)
	}
	return err
}

// lookUp reads a task from the ledger into t. held means that a Store has handed it to a worker.
func (e *Engine) lookUp(ctx context.Context, key string, t *record) (held bool, err error) {
	entry, err := e.ledger.Get(ctx, e.traits.Name, key)
	if err != nil {
		return false, err
	}
	err = t.decode(&entry.Message)
	t.inLedger = true
	return entry.Status == Running, err
}

// A standing is what the ledger makes of a message.
type standing int

const (
	live       standing = iota // it stands for the task
	proposed                   // it will, if the next write succeeds
	superseded                 // a duplicate, or overtaken
	forgotten                  // the ledger should know its task, and does not
)

// fence compares a message's record with the ledger. Unless the message is superseded, it brings t up to date:
// the task as it now stands, with the revision that the next write replaces.
func (e *Engine) fence(ctx context.Context, t *record) (standing, error) {
	var present record
	switch _, err := e.lookUp(ctx, t.key, &present); {
	case errors.Is(err, ErrNotFound):
		if t.revision = 0; t.base != 0 {
			return forgotten, nil
		}
		return proposed, nil
	case err != nil:
		return superseded, err
	case present.token == t.token:
		*t = present
		return live, nil
	case present.revision == t.base:
		if t.bodiless {
			t.body, t.attributes, t.native, t.bodiless = present.body, present.attributes, present.native, false
		}
	case present.awaitingAdd:
		e.policy.join(t, &present, present.due)
	default:
		return superseded, nil
	}
	t.revision, t.inLedger = present.revision, !present.awaitingAdd
	return proposed, nil
}
