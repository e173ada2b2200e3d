package afresh

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A phase says what is left to do for a task.
type phase int

const (
	attempting phase = iota // the handler is to run
	calling                 // the verdict stands, and its callback is to run
	dead
	finished
)

// A record is all that afresh knows of a task. It is the same in a message, a ledger and the embedded store.
// Copies share its slices and its map, so a change replaces those and never alters them.
type record struct {
	key   string
	phase phase

	revision uint64 // new with each write
	base     uint64 // the revision that this one replaces in the ledger
	token    uint64 // names the one message that stands for the task
	origin   uint64 // the token of the task's first message

	planned     bool // due includes a poll's first wait, which a producer may not have known
	wrapped     bool // body is an SNS envelope
	awaitingAdd bool // resolved before it was added, so there is no payload yet
	stray       bool // a dead letter that never became a task; a replay sends it as its producer did
	bodiless    bool // the payload did not fit in this message, and is in the ledger
	inLedger    bool // the ledger is known to hold the payload; this one is not stored

	added       time.Time
	started     time.Time // when the schedule began: Add, or the last replay
	due         time.Time
	lease       time.Time // until when a worker has claimed the task in a shared ledger
	outstanding time.Time // when the last message that a by-key call overtook will arrive
	expires     time.Time

	attempts int // finished runs of the handler
	step     int // steps of the schedule that are used
	// These count what has happened in a row.
	unanswered, postponed, interrupted, callbackFailures int

	outcome Outcome
	cause   string // why it is dead
	history []Attempt
	omitted int

	trace, group string

	body       []byte
	attributes Attributes
	native     []byte
}

const (
	firstLines  = 3
	latestLines = 9
	maxNote     = 300
	maxTrace    = 1 << 10
	// slimGrowth is how much a slim record can outgrow a new one; fullGrowth, how much any record can.
	slimGrowth = 512
	fullGrowth = MaxAnswer + (firstLines+latestLines+1)*(maxNote+40)
)

func newToken() uint64 { return rand.Uint64() | 1 }

func tokenID(token uint64) string { return strconv.FormatUint(token, 36) }

// cut shortens text to at most limit bytes, between characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > limit-utf8.UTFMax+1 && !utf8.RuneStart(text[end]) {
		end--
	}
	return strings.Clone(text[:end])
}

func newOutcome(verdict State, reason Reason, answer string) Outcome {
	return Outcome{Verdict: verdict, Reason: reason, Answer: cut(answer, MaxAnswer), Truncated: len(answer) > MaxAnswer}
}

// note adds a line to the history, which keeps the first and the latest ones.
func (t *record) note(line Attempt) {
	line.Note = cut(line.Note, maxNote)
	if len(t.history) < firstLines+latestLines {
		t.history = slices.Concat(t.history, []Attempt{line})
		return
	}
	t.history = slices.Concat(t.history[:firstLines], t.history[firstLines+1:], []Attempt{line})
	t.omitted++
}

// slim returns a copy with less detail, for a message that would otherwise be too large.
func (t *record) slim() *record {
	const short = 160
	s := *t
	s.history, s.omitted = nil, t.omitted+len(t.history)
	s.cause = cut(t.cause, short)
	s.outcome.Truncated = t.outcome.Truncated || len(t.outcome.Answer) > short
	s.outcome.Answer = cut(t.outcome.Answer, short)
	return &s
}

func (t *record) unfinished() bool { return t.phase == attempting || t.phase == calling }

// content is the payload and attributes as a handler sees them.
func (t *record) content() Task[[]byte] {
	if t.wrapped {
		if c, ok := OpenEnvelope(t.body); ok {
			return c
		}
	}
	return Task[[]byte]{Payload: t.body, Attributes: t.attributes}
}

func (t *record) message() Message {
	return Message{
		ID: tokenID(t.token), Body: t.body, Attributes: t.attributes, State: t.encode(), Native: t.native,
		Group: t.group, Due: t.due, Dead: t.phase == dead,
	}
}

func (t *record) entry() Entry {
	e := Entry{Message: t.message(), Key: t.key, Revision: t.revision, Status: Waiting}
	switch t.phase {
	case dead:
		e.Status = Dead
	case finished:
		e.Status, e.Expires = t.outcome.Verdict, t.expires
	case attempting, calling:
	}
	return e
}

func (t *record) updated() time.Time {
	if !t.unfinished() {
		return t.due
	}
	if n := len(t.history); n > 0 {
		return t.history[n-1].Started.Add(t.history[n-1].Duration)
	}
	return t.added
}

// info describes the task. held means that a worker is known to have it in hand.
func (t *record) info(held bool) Info {
	c := t.content()
	info := Info{
		Key: t.key, State: t.outcome.Verdict, Outcome: t.outcome, CallbackPending: t.phase == calling,
		AwaitingAdd: t.awaitingAdd, Added: t.added, Updated: t.updated(), Expires: t.expires, Error: t.cause,
		Attempts: t.history, Omitted: t.omitted, Payload: c.Payload, Attributes: c.Attributes,
	}
	switch {
	case t.phase == dead:
		info.State = Dead
	case t.phase == attempting && held:
		info.State = Running
	case t.phase == attempting:
		info.State = Waiting
	}
	if t.unfinished() {
		info.Due = t.due
	}
	for _, line := range slices.Backward(t.history) {
		if info.Error == "" && line.Result.isError() {
			info.Error = line.Note
		}
	}
	return info
}

func (r Result) isError() bool {
	return r == ResultError || r == ResultPermanent || r == ResultUnanswered || r == ResultPostponed || r == ResultRejected
}
