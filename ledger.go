package afresh

import (
	"context"
	"time"
)

// A Ledger keeps one entry for each key of each queue, under conditional writes.
// All its methods may be called concurrently.
type Ledger interface {
	PauseSwitch

	// Get returns the latest durable entry for a key. If there is none, or it has expired, the error is [ErrNotFound].
	Get(ctx context.Context, queue, key string) (Entry, error)

	// Put stores e if the key's present revision is base, where 0 stands for no entry or an expired one,
	// and returns once e is durable. Otherwise it changes nothing, and the error is [ErrStale].
	// An error that wraps [ErrTooLarge] is final. The engine retries any other.
	Put(ctx context.Context, queue string, e Entry, base uint64) error

	// MaxEntry is the largest [Message.Size] that Put takes, or 0 if it has no limit of its own.
	MaxEntry() int
}

// A PauseSwitch remembers which queues are paused.
type PauseSwitch interface {
	Paused(ctx context.Context, queue string) (bool, error)
	SetPaused(ctx context.Context, queue string, paused bool) error
}

// An Entry is a task as a ledger keeps it. Get returns at least Key, Revision, Body, Attributes, State and Native.
type Entry struct {
	Message
	Key string
	// Revision differs with each write, and is never 0.
	Revision uint64
	// Status is [Waiting] while anything is left to run, at Message.Due. After that it is [Dead],
	// since Message.Due, or the verdict.
	Status State
	// Expires is when the ledger forgets a finished task. It is zero for every other.
	Expires time.Time
}

// Listed is an entry and its place in a listing.
type Listed struct {
	Entry
	Cursor string
}

// NoLedger is the [Options].Ledger with which a poll or a failure callback on a broker does without one.
// A message that the broker duplicates can then reach two verdicts.
const NoLedger = noLedger(0)

type noLedger int

func (noLedger) Get(context.Context, string, string) (Entry, error) { return Entry{}, errNoLedger }
func (noLedger) Put(context.Context, string, Entry, uint64) error   { return errNoLedger }
func (noLedger) Paused(context.Context, string) (bool, error)       { return false, errNoLedger }
func (noLedger) SetPaused(context.Context, string, bool) error      { return errNoLedger }
func (noLedger) MaxEntry() int                                      { return 0 }

// Size is the number of bytes in the message's body, attributes, state and native part.
func (m Message) Size() int {
	return len(m.Body) + m.Attributes.size() + len(m.State) + len(m.Native)
}
