package afresh

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/afresh-retry/afresh/internal/wire"
)

// An AddOption changes one call of [Job.Add].
type AddOption func(addition) addition

type addition struct {
	delay      time.Duration
	attributes Attributes
	group      string
}

// WithDelay holds the first attempt back. A poll waits the longer of this and its first wait.
func WithDelay(d time.Duration) AddOption {
	return func(a addition) addition {
		a.delay = d
		return a
	}
}

// WithAttributes sends attributes with the payload. One without a type is a String.
func WithAttributes(attributes Attributes) AddOption {
	return func(a addition) addition {
		a.attributes = make(Attributes, len(attributes))
		for name, attr := range attributes {
			a.attributes[name] = Attribute{Type: cmp.Or(attr.Type, "String"), Value: attr.Value}
		}
		return a
	}
}

// WithGroup puts the task behind the others of its group, on a FIFO queue. By default each task is its own group.
func WithGroup(group string) AddOption {
	return func(a addition) addition {
		a.group = group
		return a
	}
}

// NewKey returns a unique key. Later ones sort later.
func NewKey() string {
	b := wire.AppendFixed(wire.AppendFixed(make([]byte, 0, 16), time.Now().UnixMicro()), rand.Uint64())
	return hex.EncodeToString(b[1:])
}

func (e *Engine) add(ctx context.Context, key string, body []byte, options []AddOption) error {
	t := record{key: key, body: body}
	for _, hooks := range e.options.Hooks {
		if hooks.Trace != nil && t.trace == "" {
			t.trace = cut(hooks.Trace(ctx), maxTrace)
		}
	}
	if err := e.prepare(&t, options); err != nil {
		return err
	}
	// A broker's message is sent before the ledger is written, so look first: a repeated Add then sends nothing.
	for look := e.fenced(); ; look = true {
		next := t
		if look {
			var present record
			switch _, err := e.lookUp(ctx, t.key, &present); {
			case errors.Is(err, ErrNotFound):
			case err != nil:
				return err
			case present.origin == t.origin:
				return nil // a worker took the message before this call could write the ledger
			case !present.awaitingAdd:
				return ErrExists
			default:
				e.policy.join(&next, &present, time.Now())
				next.revision = present.revision
			}
		}
		if err := e.write(ctx, &next, change{urgent: true}); !errors.Is(err, ErrStale) {
			return err
		}
	}
}

// prepare makes a new task of a key and a body.
func (e *Engine) prepare(t *record, options []AddOption) error {
	var a addition
	for _, option := range options {
		a = option(a)
	}
	if err := e.checkAddition(t.body, a); err != nil {
		return err
	}
	now := time.Now()
	t.origin, t.added, t.started, t.due = newToken(), now, now, now.Add(a.delay)
	t.group, t.attributes = a.group, a.attributes
	if e.policy.poll || e.handlers.attempt != nil {
		e.policy.plan(t, rand.Float64())
	}
	if e.outlivesMessage(t, now) {
		return fmt.Errorf("%w delay: the FIFO queue would delete the task first, after %s", ErrInvalid, FormatDuration(e.traits.Retention))
	}
	return e.name(t, "")
}

// name gives a task its key, if it has none, and checks that the ledger can hold the task.
func (e *Engine) name(t *record, id string) error {
	switch {
	case t.key != "":
	case e.handlers.key != nil:
		var err error
		if t.key, err = e.handlers.key(e.task(t, 0)); err != nil {
			return fmt.Errorf("%w payload: it gives no key: %w", ErrInvalid, err)
		}
	case id != "":
		t.key = id
	default:
		t.key = NewKey()
	}
	if err := checkKey(t.key); err != nil || e.ledger == nil || e.ledger.MaxEntry() == 0 {
		return err
	}
	if over := t.message().Size() + fullGrowth - e.ledger.MaxEntry(); over > 0 {
		return fmt.Errorf("the payload is %w: %d bytes, and with this ledger the limit is %d", ErrTooLarge, len(t.body), len(t.body)-over)
	}
	return nil
}

func checkKey(key string) error {
	switch {
	case len(key) > MaxKey:
		return fmt.Errorf("the key is %w: %d bytes, and the limit is %d", ErrTooLarge, len(key), MaxKey)
	case key == "":
		return fmt.Errorf("%w key: it is empty", ErrInvalid)
	case !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl):
		return fmt.Errorf("%w key: use UTF-8 text without control characters", ErrInvalid)
	}
	return nil
}

func (e *Engine) checkAddition(body []byte, a addition) error {
	switch {
	case len(body) > MaxPayload:
		return fmt.Errorf("the payload is %w: %d bytes, and the limit is %d", ErrTooLarge, len(body), MaxPayload)
	case a.attributes.size() > MaxAttributes:
		return fmt.Errorf("the attributes are %w: %d bytes, and the limit is %d", ErrTooLarge, a.attributes.size(), MaxAttributes)
	case a.delay < 0 || a.delay > MaxWait:
		return fmt.Errorf("%w delay %v: use 0 to %s", ErrInvalid, a.delay, FormatDuration(MaxWait))
	case a.group != "" && !e.traits.Ordered:
		return fmt.Errorf("%w group: only a FIFO queue keeps a group in order", ErrInvalid)
	}
	for name, attr := range a.attributes {
		if name == "" || name == StateAttribute {
			return fmt.Errorf("%w attribute name %q: it is empty or reserved", ErrInvalid, name)
		}
		if kind, _, _ := strings.Cut(attr.Type, "."); kind != "String" && kind != "Number" && kind != "Binary" {
			return fmt.Errorf("%w type %.40q of attribute %.40q: use String, Number or Binary", ErrInvalid, attr.Type, name)
		}
	}
	return nil
}

// outlivesMessage reports whether a task that waits in place would be deleted by the broker before it is due.
func (e *Engine) outlivesMessage(t *record, sent time.Time) bool {
	retention := e.traits.Retention
	return e.traits.Ordered && retention > 0 && t.unfinished() && t.due.Sub(sent) > retention-retention/20
}
