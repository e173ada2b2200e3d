package afresh_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
)

type order struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func (o order) Validate() error {
	if o.Type != "order" {
		return errors.New("unknown type")
	}
	return nil
}

type unchecked struct{ ID string }

func TestUndecodableMessagesAreDeadLetteredWholeAmongGoodOnes(t *testing.T) {
	on(t, []string{"broker", "ledger", "fifo"}, func(t *testing.T, b backEnd) {
		bad := []string{"", "[1]", "null", `{"detail":{"id":"1"}}`, `{"id":`, `{"type":"refund","id":"1"}`, "\xff\x00"}
		for _, body := range append(bad, `{"type":"order","id":"good","new":1}`) {
			produce(t, b, afresh.Message{Body: []byte(body), Group: "g"})
		}
		d := newDiary()
		job, err := afresh.NewJob(b.queue, afresh.Retry[order]{
			Schedule: afresh.After(time.Minute), Options: b.options,
			Handle:    func(_ context.Context, task afresh.Task[order]) error { d.note(task.Payload.ID); return nil },
			OnFailure: func(context.Context, afresh.Task[order], afresh.Outcome) error { d.note("failed"); return nil },
		})
		check(t, err)
		wantError(t, job.Add(t.Context(), "", order{}), afresh.ErrInvalid)
		run(t, job.Engine)
		pass(time.Second)
		d.want(t, "0s:good")
		var buried []string
		for _, letter := range deadLetters(t, job.Engine) {
			buried = append(buried, string(letter.Payload))
		}
		slices.Sort(buried)
		wantEqual(t, "dead letters", fmt.Sprintf("%q", buried), fmt.Sprintf("%q", bad))
	})
}

func TestJSONOfAnotherShapeIsNotAnEmptyPayload(t *testing.T) {
	on(t, []string{"broker"}, func(t *testing.T, b backEnd) {
		produce(t, b, afresh.Message{Body: []byte(`{"detail":{"ID":"1"}}`)})
		produce(t, b, afresh.Message{Body: []byte(`{"ID":""}`)})
		d := newDiary()
		job, err := afresh.NewJob(b.queue, afresh.Retry[*unchecked]{
			Options: b.options, Handle: func(context.Context, afresh.Task[*unchecked]) error { d.note("ran"); return nil },
		})
		check(t, err)
		check(t, job.Drain(t.Context()))
		d.want(t, "0s:ran")
		wantEqual(t, "dead letters", len(deadLetters(t, job.Engine)), 1)
	})
}

const envelope = `{"Type":"Notification","MessageId":"sns-1","TopicArn":"arn:aws:sns:eu-central-1:123456789012:orders",
"Subject":"s","Message":"body","Timestamp":"2026-01-02T03:04:05.678Z","MessageAttributes":{"b":{"Type":"Binary","Value":"AP8="}}}`

func TestEnvelopesFromProducersAreOpenedOnEveryAttempt(t *testing.T) {
	on(t, []string{"broker", "ledger"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Schedule: afresh.After(time.Minute), Handle: func(_ context.Context, task afresh.Task[string]) error {
			if task.SNS == nil {
				return nil
			}
			d.note(fmt.Sprintf("%s,%s,%x", task.Key, task.SNS.Subject, task.Attributes["b"].Value))
			return errDown
		}})
		produce(t, b, afresh.Message{Body: []byte(envelope)})
		pass(time.Hour)
		check(t, job.Add(t.Context(), "", envelope))
		pass(time.Hour)
		d.want(t, "0s:body1 0s:sns-1,s,00ff 1m:body2 1m:sns-1,s,00ff 1h:"+envelope+"1")
	})
}

func TestKeysOfProducersMessages(t *testing.T) {
	on(t, []string{"ledger", "fifo"}, func(t *testing.T, b backEnd) {
		// The first wait counts from the send, whatever the producer's own delay.
		for _, body := range []string{"key=a;", "key=a;", "keyless"} {
			produce(t, b, afresh.Message{Body: []byte(body), Group: body, Due: time.Now().Add(40 * time.Second)})
		}
		d := newDiary()
		job := d.startPoll(t, b, afresh.Poll[string]{
			Schedule: afresh.After(time.Minute), Check: alwaysPending,
			Key: func(task afresh.Task[string]) (string, error) { return strings.Split(task.Payload, "=")[1], nil },
		})
		pass(time.Hour)
		wantEqual(t, "state", get(t, job.Engine, "a;").State, afresh.Failed)
		// A replay must not poll under some other key.
		n, err := job.Replay(t.Context(), afresh.Selection{All: true})
		check(t, err)
		pass(time.Hour)
		d.want(t, "1m:key=a;1 1m:failed/exhausted/p")
		wantEqual(t, "replayed, and dead again", fmt.Sprint(n, string(deadLetters(t, job.Engine)[0].Payload)), "1keyless")
	})
}

func TestStateFromANewerVersionIsKept(t *testing.T) {
	on(t, []string{"broker", "ledger"}, func(t *testing.T, b backEnd) {
		d := newDiary()
		job := d.startJob(t, b, afresh.Retry[string]{Handle: alwaysFails})
		state := []byte{2, 'n', 'e', 'w'}
		produce(t, b, afresh.Message{ID: "x", Body: []byte("body"), State: state})
		pass(time.Hour)
		_, err := job.Replay(t.Context(), afresh.Selection{Error: "upgrade afresh"})
		check(t, err)
		pass(30 * day)
		d.want(t, "")
		letters := 0
		queue := b.broker()
		for letter, err := range queue.DeadLetters(t.Context()) {
			check(t, err)
			wantEqual(t, "unchanged", string(letter.Body) == "body" && bytes.Equal(letter.State, state), true)
			letters++
		}
		wantEqual(t, "dead letters", letters, 1)
	})
}

func TestAHandlerCannotChangeTheNextAttemptsBytes(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		d := newDiary()
		job, err := afresh.NewJob(b.queue, afresh.Retry[[]byte]{Schedule: afresh.After(0), Options: b.options,
			Handle: func(_ context.Context, task afresh.Task[[]byte]) error {
				d.note(string(task.Payload), task.Attributes["a"].Value)
				task.Payload[0], task.Attributes["a"] = '!', afresh.Attribute{}
				return errDown
			}})
		check(t, err)
		payload := []byte("x")
		check(t, job.Add(t.Context(), "", payload, afresh.WithAttributes(afresh.Attributes{"a": {Value: "y"}})))
		payload[0] = '?'
		check(t, job.Drain(t.Context()))
		d.want(t, "0s:xy 0s:xy")
	})
}

func TestLimitsAreStated(t *testing.T) {
	job, err := afresh.NewJob(store().queue, afresh.Retry[string]{})
	check(t, err)
	ctx, long := t.Context(), strings.Repeat("x", afresh.MaxPayload+1)
	check(t, job.Add(ctx, long[:afresh.MaxKey], long[:afresh.MaxPayload]))
	for limit, err := range map[int]error{
		afresh.MaxKey:        job.Add(ctx, long[:afresh.MaxKey+1], ""),
		afresh.MaxPayload:    job.Add(ctx, "k", long),
		afresh.MaxAttributes: job.Add(ctx, "k", "", afresh.WithAttributes(afresh.Attributes{"a": {Value: long[:afresh.MaxAttributes]}})),
	} {
		wantError(t, err, afresh.ErrTooLarge)
		wantEqual(t, err.Error(), strings.HasSuffix(err.Error(), fmt.Sprint("the limit is ", limit)), true)
	}
	for _, err := range []error{
		job.Add(ctx, "a\nb", ""), job.Add(ctx, "\xff", ""), job.Add(ctx, "k", "", afresh.WithDelay(-1)),
		job.Add(ctx, "k", "", afresh.WithAttributes(afresh.Attributes{"afresh": {}})),
	} {
		wantError(t, err, afresh.ErrInvalid)
	}
	check(t, job.Resolve(ctx, "k", afresh.Success(long)))
	outcome := get(t, job.Engine, "k").Outcome
	wantEqual(t, "the answer is cut, and says so", fmt.Sprint(len(outcome.Answer), outcome.Truncated), fmt.Sprint(afresh.MaxAnswer, true))
}

func TestPayloadsStayOutOfTheLog(t *testing.T) {
	on(t, nil, func(t *testing.T, b backEnd) {
		var log bytes.Buffer
		b.options.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		job, err := afresh.NewJob(b.queue, afresh.Retry[string]{Schedule: afresh.After(0), Options: b.options,
			Handle: func(_ context.Context, task afresh.Task[string]) error {
				if task.Attempt == 1 {
					panic(task.Payload)
				}
				return errors.New(task.Payload)
			}})
		check(t, err)
		check(t, job.Add(t.Context(), "k", "4111-secret"))
		check(t, job.Drain(t.Context()))
		if text := log.String(); strings.Contains(text, "secret") || !strings.Contains(text, "dead letter") || !strings.Contains(text, "panicked") {
			t.Error(text)
		}
	})
}

func TestZeroValuesBesideUnknownFieldsAreAPayload(t *testing.T) {
	type event struct{ Paid bool }
	on(t, []string{"broker"}, func(t *testing.T, b backEnd) {
		job := newJob(t, b.queue, afresh.Retry[event]{Options: b.options, Handle: func(context.Context, afresh.Task[event]) error { return nil }})
		produce(t, b, afresh.Message{Body: []byte(`{"paid":true,"note":"x"}`)})
		produce(t, b, afresh.Message{Body: []byte(`{"paid":false,"note":"x"}`)})
		check(t, job.Drain(t.Context()))
		for _, l := range deadLetters(t, job.Engine) {
			t.Errorf("%s: %s", l.Payload, l.Error)
		}
	})
}
