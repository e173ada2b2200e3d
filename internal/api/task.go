package api

import (
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/afresh-retry/afresh"
)

func get(c *call) error {
	info, err := c.job.Get(c.r.Context(), c.key)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, wholeTask(info))
}

func cancel(c *call) error {
	if err := c.job.Cancel(c.r.Context(), c.key); err != nil {
		return err
	}
	return get(c)
}

func resolve(c *call) error {
	resolution, err := decode[Resolution](c, `{"outcome": "success", "answer": "text"}`)
	if err != nil {
		return err
	}
	var answer afresh.Answer
	switch strings.ToLower(resolution.Outcome) {
	case "success":
		answer = afresh.Success(resolution.Answer)
	case "failure":
		answer = afresh.Failure(resolution.Answer)
	default:
		return refusal(CodeInvalid, `outcome is %.40q: use "success" or "failure"`, resolution.Outcome)
	}
	if err := c.job.Resolve(c.r.Context(), c.key, answer); err != nil {
		return err
	}
	return get(c)
}

// briefTask leaves out what can be large: the payload, the attributes and the answer.
func briefTask(info afresh.Info) Task {
	t := Task{
		Key: info.Key, State: info.State, Error: info.Error,
		Added: info.Added.UTC(), Updated: info.Updated.UTC(), Expires: info.Expires.UTC(),
		Verdict: info.Outcome.Verdict, Reason: info.Outcome.Reason,
		CallbackPending: info.CallbackPending, AwaitingAdd: info.AwaitingAdd,
		Attempts: []Run{}, Omitted: info.Omitted,
	}
	if !info.Due.IsZero() {
		t.Due = new(info.Due.UTC())
	}
	for _, line := range info.Attempts {
		switch {
		case line.Callback:
			t.Callbacks = append(t.Callbacks, showRun(line))
		case line.Number > 0:
			t.Attempts = append(t.Attempts, showRun(line))
		default:
			t.Events = append(t.Events, Event{Time: line.Started.UTC(), Result: line.Result, Note: line.Note})
		}
	}
	return t
}

func wholeTask(info afresh.Info) Task {
	t := briefTask(info)
	t.Attributes, t.AnswerTruncated = showAttributes(info.Attributes), info.Outcome.Truncated
	t.Payload, t.PayloadBase64 = textOrBytes(info.Payload)
	if answer := info.Outcome.Answer; utf8.ValidString(answer) {
		t.Answer = answer
	} else {
		t.AnswerBase64 = []byte(answer)
	}
	return t
}

func textOrBytes(value []byte) (*string, []byte) {
	if utf8.Valid(value) {
		return new(string(value)), nil
	}
	return nil, value
}

func showRun(line afresh.Attempt) Run {
	run := Run{
		Number: line.Number, Time: line.Started.UTC(), Result: line.Result,
		DurationMS: float64(line.Duration.Round(time.Microsecond)) / float64(time.Millisecond),
	}
	if line.Result == afresh.ResultSuccess || line.Result == afresh.ResultPending {
		run.Answer = line.Note
	} else {
		run.Error = line.Note
	}
	return run
}
