package afresh

import (
	"fmt"
	"slices"
	"time"

	"github.com/afresh-retry/afresh/internal/wire"
)

// recordFormat is the first byte of Message.State.
const recordFormat = 1

// A value is stored as its position in one of these tables, so they may only grow at the end.
var (
	storedVerdicts = []State{"", Succeeded, Failed, Cancelled}
	storedReasons  = []Reason{"", Answered, Exhausted, Resolved}
	storedResults  = []Result{
		ResultSuccess, ResultError, ResultPermanent, ResultPending, ResultUnanswered, ResultPostponed, ResultInterrupted,
		ResultRejected, ResultResolved, ResultContradicted, ResultCancelled, ResultReplayed, ResultDropped,
	}
)

// These list the fields of each kind in their stored order, for both directions.

func (t *record) flags() [6]*bool {
	return [...]*bool{&t.planned, &t.wrapped, &t.awaitingAdd, &t.stray, &t.bodiless, &t.outcome.Truncated}
}

func (t *record) tokens() [4]*uint64 { return [...]*uint64{&t.revision, &t.base, &t.token, &t.origin} }

func (t *record) times() [6]*time.Time {
	return [...]*time.Time{&t.added, &t.started, &t.due, &t.lease, &t.outstanding, &t.expires}
}

func (t *record) counts() [7]*int {
	return [...]*int{&t.attempts, &t.step, &t.unanswered, &t.postponed, &t.interrupted, &t.callbackFailures, &t.omitted}
}

func (t *record) texts() [5]*string {
	return [...]*string{&t.key, &t.outcome.Answer, &t.cause, &t.trace, &t.group}
}

// encode writes everything but the body, the attributes and the native part.
func (t *record) encode() []byte {
	var scratch [512]byte
	b := append(scratch[:0], recordFormat)
	flags := 0
	for i, flag := range t.flags() {
		if *flag {
			flags |= 1 << i
		}
	}
	b = wire.AppendInt(b, flags)
	b = wire.AppendInt(b, t.phase)
	b = wire.AppendInt(b, slices.Index(storedVerdicts, t.outcome.Verdict))
	b = wire.AppendInt(b, slices.Index(storedReasons, t.outcome.Reason))
	for _, token := range t.tokens() {
		b = wire.AppendFixed(b, *token)
	}
	for _, at := range t.times() {
		b = wire.AppendTime(b, *at)
	}
	for _, count := range t.counts() {
		b = wire.AppendInt(b, *count)
	}
	for _, text := range t.texts() {
		b = wire.AppendBytes(b, *text)
	}
	b = wire.AppendInt(b, len(t.history))
	for _, line := range t.history {
		kind := 2 * slices.Index(storedResults, line.Result)
		if line.Callback {
			kind++
		}
		b = wire.AppendInt(wire.AppendInt(b, kind), line.Number)
		b = wire.AppendInt(wire.AppendTime(b, line.Started), line.Duration)
		b = wire.AppendBytes(b, line.Note)
	}
	return slices.Clone(b)
}

// decode replaces t with the record that a message carries.
func (t *record) decode(m *Message) error {
	*t = record{body: m.Body, attributes: m.Attributes, native: m.Native}
	if len(m.State) == 0 {
		return wire.ErrDamaged
	}
	if m.State[0] != recordFormat {
		return fmt.Errorf("the task's state has format %d, and this afresh reads format %d: upgrade afresh", m.State[0], recordFormat)
	}
	r := wire.NewReader(m.State[1:])
	flags := r.Int()
	for i, flag := range t.flags() {
		*flag = flags&(1<<i) != 0
	}
	t.phase = phase(r.Count(int(finished)))
	t.outcome.Verdict = storedVerdicts[r.Count(len(storedVerdicts)-1)]
	t.outcome.Reason = storedReasons[r.Count(len(storedReasons)-1)]
	for _, token := range t.tokens() {
		*token = r.Fixed()
	}
	for _, at := range t.times() {
		*at = r.Time()
	}
	for _, count := range t.counts() {
		*count = r.Count(1 << 30)
	}
	for _, text := range t.texts() {
		*text = r.Text()
	}
	if lines := r.Count(firstLines + latestLines); lines > 0 {
		t.history = make([]Attempt, lines)
	}
	for i := range t.history {
		kind := r.Count(2*len(storedResults) - 1)
		t.history[i] = Attempt{
			Result: storedResults[kind/2], Callback: kind%2 == 1, Number: r.Count(1 << 30),
			Started: r.Time(), Duration: time.Duration(r.Int()), Note: r.Text(),
		}
	}
	return r.Err()
}
