package sqsqueue_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

// tenAttributes fill every slot. It also returns their size.
func tenAttributes() (afresh.Attributes, int) {
	attributes := afresh.Attributes{"z-binary": {Type: "Binary", Value: "\x00\xff\x01"}, "price": {Type: "Number", Value: "1.50"}}
	for i := range 8 {
		attributes[fmt.Sprint("text", i)] = afresh.Attribute{Type: "String", Value: "é"}
	}
	size := 0
	for name, a := range attributes {
		size += len(name) + len(a.Type) + len(a.Value)
	}
	return attributes, size
}

func TestBadMessagesAreDeadLetteredWhole(t *testing.T) {
	eachKind(t, nil, func(t *testing.T, f *fixture) {
		type order struct{ ID int }
		bad := []string{`{"ID": 1`, `{"kind":"refund"}`, `{"wrapper":{"ID":2}}`}
		for _, body := range slices.Concat([]string{`{"ID":3}`}, bad, []string{`{"ID":4}`}) {
			f.produce(f.url, body, nil)
		}
		var sum atomic.Int64
		job := newJob(f, afresh.Retry[order]{Handle: func(_ context.Context, task afresh.Task[order]) error {
			sum.Add(int64(task.Payload.ID))
			return nil
		}})
		f.start(job.Engine)
		f.awaitOnlyDead(len(bad))
		var dead []string
		for _, letter := range f.list(job.Engine) {
			dead = append(dead, string(letter.Payload))
		}
		if slices.Sort(dead); !slices.Equal(dead, bad) || sum.Load() != 7 {
			t.Errorf("the dead letters are %q, and the ids that ran add up to %d", dead, sum.Load())
		}
	})
}

func TestFullMessagesSurviveReplay(t *testing.T) {
	eachKind(t, nil, func(t *testing.T, f *fixture) {
		attributes, size := tenAttributes()
		bodies := []string{"small", strings.Repeat("x", 1<<20-size-1)}
		for _, body := range bodies {
			f.produce(f.url, body, attributes)
		}
		var j journal
		var mended atomic.Bool
		job := newJob(f, afresh.Retry[string]{Schedule: afresh.After(0), Handle: j.handler(func(afresh.Task[string]) error {
			if mended.Load() {
				return nil
			}
			return errDown
		})})
		f.start(job.Engine)
		f.awaitOnlyDead(2)
		failures := len(j.all())
		mended.Store(true)
		if n := must(job.Replay(t.Context(), afresh.Selection{All: true}))(t); n != 2 {
			t.Fatalf("replayed %d", n)
		}
		j.await(t, failures+2)
		f.awaitOnlyDead(0)
		wantEachOnce(t, j.payloads()[failures:], 2)
		for _, r := range j.all() {
			if !slices.Contains(bodies, r.Payload) || !maps.Equal(r.Attributes, attributes) {
				t.Errorf("attempt %d got %d bytes and %q", r.Attempt, len(r.Payload), r.Attributes)
			}
		}
	})
}

func TestUnreadableStateIsSentOnUnchanged(t *testing.T) {
	eachKind(t, nil, func(t *testing.T, f *fixture) {
		states := map[string]afresh.Attribute{
			"newer": {Type: "Binary", Value: "\x02\x00\x00\x00\x00"}, "cut": {Type: "Binary", Value: "\x01\x00\x7e"}, "text": {Type: "String", Value: "hi"},
		}
		for body, state := range states {
			f.produce(f.url, body, afresh.Attributes{"afresh": state})
		}
		var j journal
		f.start(newJob(f, afresh.Retry[string]{Handle: j.handler(nil)}).Engine)
		f.awaitOnlyDead(len(states))
		for _, entry := range f.entries("SendMessageBatch") {
			a := entry.Attributes["afresh"]
			if got := (afresh.Attribute{Type: a.DataType, Value: a.StringValue + string(a.BinaryValue)}); got != states[entry.Body] || len(entry.Attributes) != 1 {
				t.Errorf("%q was sent on with %v", entry.Body, entry.Attributes)
			}
		}
		if len(j.all()) > 0 {
			t.Errorf("the handler ran for %q", j.payloads())
		}
	})
}

func TestOrdinaryMessagesStayReadable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Moto(t), standard, nil)
	check(t, newJob(f, afresh.Retry[string]{}).Add(t.Context(), "k", `{"café": "😀"}`, afresh.WithAttributes(afresh.Attributes{
		"tenant": {Value: "acme"}, "amount": {Type: "Number", Value: "-12.5"}, "account": {Type: "Number", Value: "007"},
	})))
	sent := f.entries("SendMessageBatch")[0]
	if names := slices.Sorted(maps.Keys(sent.Attributes)); sent.Body != `{"café": "😀"}` || !slices.Equal(names, []string{"afresh", "amount", "tenant"}) {
		t.Errorf("SQS got %q with the attributes %q", sent.Body, names)
	}
}

func TestStoredMessageOpens(t *testing.T) {
	t.Parallel()
	var stored types.Message
	check(t, json.Unmarshal(must(os.ReadFile("testdata/message-v1.json"))(t), &stored))
	want := afresh.Message{
		ID: "sample", Body: []byte("\x00\x01binary"), State: []byte("state"), Native: []byte("native"),
		Attributes: afresh.Attributes{"tenant": {Type: "String", Value: "acme"}, "account": {Type: "Number", Value: "007"}},
	}
	if got := new(stub).open(t).Pushed(stored).Message; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
