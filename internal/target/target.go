// Package target calls the URLs and commands that a config names, and judges what they say.
//
// A task only fills placeholders: it never chooses a host or a command. Errors name the host or the program
// and nothing of the task, so they hold no secret, and dead letters group by cause.
package target

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/afresh-retry/afresh"
)

// MaxAnswer is the most bytes that a poll reads of an answer.
const MaxAnswer = 4 << 20

// Task is a task as the binary sees it.
type Task = afresh.Task[[]byte]

// A Target is a URL or a command. Exactly one of Request and Command is set.
type Target struct {
	Request *Request
	Command *Command
	// Timeout limits one call. Zero leaves that to the context.
	Timeout time.Duration
}

// A call is what one use of a target sends.
type call struct {
	values *values
	// input is the command's standard input and, unless this is an enquiry, the request's default body.
	input   []byte
	enquiry bool
	// facts become Afresh-* headers or AFRESH_* variables. A partner's URL is told none of them.
	facts          []fact
	idempotencyKey string
}

type fact struct{ name, value string }

// A reply is what a target said. A command that exits with 0 has the status 200.
type reply struct {
	status int
	header http.Header
	body   []byte
	// source says who said what: "HTTP 503 from partner.example".
	source string
}

func (t *Target) send(ctx context.Context, c call) (reply, error) {
	if limit, limited := ctx.Deadline(); t.Timeout > 0 && (!limited || t.Timeout < time.Until(limit)) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Timeout)
		defer cancel()
	}
	if t.Command != nil {
		return t.Command.run(ctx, c)
	}
	return t.Request.send(ctx, c)
}

// Accepts returns an error if the task cannot fill the target's placeholders.
func (t *Target) Accepts(task Task) error {
	var err error
	if v := newValues(task); t.Command != nil {
		_, err = t.Command.fill(v)
	} else {
		_, err = t.Request.fill(v)
	}
	return err
}

// AcceptsDelivery is Accepts for Deliver, whose receiver may know the key from a header alone.
func (t *Target) AcceptsDelivery(task Task) error {
	return errors.Join(t.keyFitsHeader(task.Key), t.Accepts(task))
}

func (t *Target) keyFitsHeader(key string) error {
	if t.Request != nil && strings.Trim(key, " ") != key {
		return errors.New("the key starts or ends with a space, which the Afresh-Key header would lose")
	}
	return nil
}

// Deliver hands a task's payload over. It is a handler for [afresh.Retry].
func (t *Target) Deliver(ctx context.Context, task Task) error {
	if err := t.keyFitsHeader(task.Key); err != nil {
		return afresh.Reject(err)
	}
	return t.notify(ctx, newCall(task, task.Payload, "deliver"))
}

// Callback reports a verdict. It is an [afresh.Callback].
func (t *Target) Callback(ctx context.Context, task Task, o afresh.Outcome) error {
	report := struct {
		Job           string        `json:"job"`
		Key           string        `json:"key"`
		Verdict       afresh.State  `json:"verdict"`
		Reason        afresh.Reason `json:"reason"`
		Payload       *string       `json:"payload,omitempty"`
		PayloadBase64 []byte        `json:"payload_base64,omitempty"`
		Answer        string        `json:"answer"`
		AnswerBase64  []byte        `json:"answer_base64,omitempty"`
		Truncated     bool          `json:"answer_truncated,omitempty"`
	}{Job: task.Job, Key: task.Key, Verdict: o.Verdict, Reason: o.Reason, Answer: o.Answer, Truncated: o.Truncated}
	report.Payload, report.PayloadBase64 = textOrBytes(string(task.Payload))
	_, report.AnswerBase64 = textOrBytes(o.Answer)
	purpose := "failure"
	if o.Verdict == afresh.Succeeded {
		purpose = "success"
	}
	c := newCall(task, toJSON(report), purpose)
	c.facts = append(c.facts, fact{"Verdict", string(o.Verdict)}, fact{"Reason", string(o.Reason)})
	return t.notify(ctx, c)
}

func (t *Target) notify(ctx context.Context, c call) error {
	r, err := t.send(ctx, c)
	switch {
	case err != nil || r.ok():
		return err
	case r.status == http.StatusGone:
		return afresh.Permanent(errors.New(r.source))
	default:
		return r.steer(errors.New(r.source))
	}
}

func newCall(task Task, input []byte, purpose string) call {
	c := call{values: newValues(task), input: input, facts: []fact{
		{"Job", task.Job}, {"Key", task.Key}, {"Attempt", strconv.Itoa(task.Attempt)}, {"Attributes", encodeAttributes(task.Attributes)},
	}}
	if purpose != "" {
		// Receivers store this, so it must never change between releases. No key or job name holds a NUL.
		sum := sha256.Sum256([]byte(task.Job + "\x00" + task.Key + "\x00" + purpose))
		c.idempotencyKey = hex.EncodeToString(sum[:16])
	}
	return c
}

// encodeAttributes writes attributes as an SNS envelope has them.
func encodeAttributes(attributes afresh.Attributes) string {
	if len(attributes) == 0 {
		return "e30=" // {}
	}
	encoded := make(afresh.Attributes, len(attributes))
	for name, attr := range attributes {
		binary := strings.HasPrefix(attr.Type, "Binary")
		if !binary && !utf8.ValidString(attr.Value) {
			attr.Type, binary = "Binary", true
		}
		if binary {
			attr.Value = base64.StdEncoding.EncodeToString([]byte(attr.Value))
		}
		encoded[name] = attr
	}
	return base64.StdEncoding.EncodeToString(toJSON(encoded))
}

// textOrBytes picks the form in which JSON can carry a value exactly.
func textOrBytes(value string) (*string, []byte) {
	if utf8.ValidString(value) {
		return &value, nil
	}
	return nil, []byte(value)
}

// toJSON is for values that always encode.
func toJSON(value any) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
