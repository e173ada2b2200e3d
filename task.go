package afresh

import "time"

// Limits that hold on every back end. A broker or ledger may have lower ones, which Add also enforces.
const (
	MaxKey        = 512      // bytes of UTF-8, without control characters
	MaxPayload    = 4 << 20  // bytes
	MaxAttributes = 64 << 10 // bytes of names, types and values together
	MaxAnswer     = 32 << 10 // bytes; a longer answer is cut, and Outcome.Truncated says so
)

// A Task is one piece of a job's work, as a handler or callback sees it.
type Task[T any] struct {
	Job     string
	Key     string
	Payload T
	// Attributes are the message's or, if it came through SNS, the notification's.
	Attributes Attributes
	// Attempt counts runs of the handler, from 1. A run that was interrupted is repeated under the same
	// number, and a replay starts again at 1. A callback sees the number of the last run.
	Attempt int
	// Added is when the task was added, or its message first sent.
	Added time.Time
	// SNS is set if the payload was unwrapped from an SNS envelope.
	SNS *Notification
}

// Attributes are named values that travel with a payload.
type Attributes map[string]Attribute

// An Attribute is a typed value, as SQS and SNS have them.
type Attribute struct {
	// Type is "String", "Number" or "Binary", with an optional ".label".
	Type string
	// Value holds the bytes themselves, also for Binary.
	Value string
}

func (a Attributes) size() int {
	n := 0
	for name, attr := range a {
		n += len(name) + len(attr.Type) + len(attr.Value)
	}
	return n
}

// A State is where a task stands.
type State string

// The states. The last three are verdicts, and a key gets only one.
const (
	Waiting   State = "waiting"
	Running   State = "running"
	Dead      State = "dead"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// An Answer is what a poll learned from one enquiry. Make one with [Success], [Failure] or [Pending].
type Answer struct {
	// Verdict is [Succeeded], [Failed], or empty for "still pending".
	Verdict State
	// Text is what the partner said. Callbacks receive the last one.
	Text string
	// RetryAfter lengthens the wait after a pending answer to at least this.
	RetryAfter time.Duration
}

// Success is a definite "yes".
func Success(text string) Answer { return Answer{Verdict: Succeeded, Text: text} }

// Failure is a definite "no".
func Failure(text string) Answer { return Answer{Verdict: Failed, Text: text} }

// Pending is "not final yet". It uses one step of the schedule.
func Pending(text string) Answer { return Answer{Text: text} }

// A Reason says how a task came by its verdict.
type Reason string

// The reasons.
const (
	Answered  Reason = "answered"  // the handler or the partner said so
	Exhausted Reason = "exhausted" // the schedule or the deadline ran out
	Resolved  Reason = "resolved"  // Resolve said so
)

// An Outcome is what a callback learns.
type Outcome struct {
	Verdict State
	Reason  Reason
	// Answer is the text of the last answer or of the resolve; for a plain job that failed, the last error.
	Answer string
	// Truncated means that Answer was cut to [MaxAnswer] bytes.
	Truncated bool
}

// A Result says how one run of a handler or callback ended, or what a person did to a task.
type Result string

// The results.
const (
	ResultSuccess     Result = "success"
	ResultError       Result = "error"     // an error, panic or time-out
	ResultPermanent   Result = "permanent" // a permanent error, or a poll's definite "no"
	ResultPending     Result = "pending"
	ResultUnanswered  Result = "unanswered"
	ResultPostponed   Result = "postponed"
	ResultInterrupted Result = "interrupted"
	ResultRejected    Result = "rejected" // the task could not be run at all

	ResultResolved     Result = "resolved"
	ResultContradicted Result = "contradicted" // a resolve that was refused
	ResultCancelled    Result = "cancelled"
	ResultReplayed     Result = "replayed"
	ResultDropped      Result = "dropped"
)

// An Attempt is one line of a task's history.
type Attempt struct {
	// Number is the attempt's number, or 0 if the line is not a run of the handler.
	Number int
	// Callback marks a run of a callback.
	Callback bool
	Started  time.Time
	Duration time.Duration
	Result   Result
	// Note is the start of the error or answer.
	Note string
}

// Info is what is known about a task.
type Info struct {
	Key   string
	State State
	// Outcome is set once there is a verdict. A task whose callback died has one, and the state [Dead].
	Outcome Outcome
	// CallbackPending means that the verdict is stored and its callback has not succeeded yet.
	CallbackPending bool
	// AwaitingAdd means that the key was resolved but has not been added.
	AwaitingAdd bool
	Added       time.Time
	// Updated is the time of the last line of history, or else Added.
	Updated time.Time
	// Due is when the next attempt or callback may run, or zero if there is none.
	Due time.Time
	// Expires is when a finished task is forgotten, or when the broker deletes a dead letter that no worker renews.
	Expires time.Time
	// Error is the latest error and, for a dead letter, why it died.
	Error string
	// Attempts is the history: the first 3 and the latest 9 lines. Omitted counts those between.
	Attempts []Attempt
	Omitted  int
	// Payload and Attributes are filled by Get, and by List on a broker.
	Payload    []byte
	Attributes Attributes
	// Cursor, as Filter.After, continues a List after this task.
	Cursor string
}
