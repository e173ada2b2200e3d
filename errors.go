package afresh

import (
	"errors"
	"fmt"
	"time"
)

// Errors to test for with [errors.Is].
var (
	// ErrExists is Add's answer for a key that is already there. Nothing was added, and the first task stands.
	ErrExists = errors.New("the key exists")
	// ErrNotFound means that no task has the key.
	ErrNotFound = errors.New("no task has this key")
	// ErrConflict means that the task's verdict or state rules the call out.
	ErrConflict = errors.New("conflict")
	// ErrTooLarge means that something is over a limit, which the message states.
	ErrTooLarge = errors.New("too large")
	// ErrInvalid means that a key, attribute, payload or argument can never be accepted.
	ErrInvalid = errors.New("invalid")
	// ErrStale is a [Ledger]'s refusal of a write whose base revision is not the present one.
	ErrStale = errors.New("the entry has changed")
)

var errNoLedger = fmt.Errorf("%w: this needs a ledger: set the job's ledger to DynamoDB, or to local on a single host", errors.ErrUnsupported)

// steered is an error that tells the engine what to do next.
type steered struct {
	error
	result Result
	wait   time.Duration
	hold   bool
}

func (s *steered) Unwrap() error { return s.error }

func steer(err error, s steered) error {
	if err == nil && s.result != ResultPostponed {
		return nil
	} else if err == nil {
		err = errors.New("postponed")
	}
	s.error = err
	return &s
}

// Permanent marks a handler's error as one that no retry can mend. The task ends now, as if its schedule
// were used up. A poll says that with [Failure]: an error from its check is never a verdict.
// Like [RetryAfter] and [Reject], it returns nil for nil.
func Permanent(err error) error { return steer(err, steered{result: ResultPermanent}) }

// RetryAfter marks an ordinary error, and lengthens the wait that follows it to at least wait.
func RetryAfter(err error, wait time.Duration) error {
	return steer(err, steered{result: ResultError, wait: wait})
}

// Postpone says that the other side asked for patience. The task uses no step and runs again after at least
// wait or, if that is 0, the schedule's present wait. Postponements in a row wait longer and longer,
// and the hundredth makes a dead letter.
func Postpone(err error, wait time.Duration) error {
	return steer(err, steered{result: ResultPostponed, wait: wait})
}

// Throttle is [Postpone] for the whole job: this worker also starts no other task for wait, up to an hour.
func Throttle(err error, wait time.Duration) error {
	return steer(err, steered{result: ResultPostponed, wait: wait, hold: true})
}

// Reject says that the task itself is unusable, as an undecodable payload is.
// It becomes a dead letter at once, and no callback runs.
func Reject(err error) error { return steer(err, steered{result: ResultRejected}) }

// final reports whether a back end's error will recur however often the call is repeated.
func final(err error) bool { return errors.Is(err, ErrTooLarge) || errors.Is(err, ErrInvalid) }
