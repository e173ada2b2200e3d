package afresh

import (
	"bytes"
	"os"
	"reflect"
	"testing"
	"time"
)

func sampleRecord() record {
	at := func(n int64) time.Time { return time.Unix(1_800_000_000+n, 123_456_789) }
	return record{
		key: "txn/é", phase: calling, revision: 1<<63 + 1, base: 3, token: 5, origin: 7, planned: true, wrapped: true, bodiless: true,
		added: at(1), started: at(2), due: at(3), lease: at(4), outstanding: at(5),
		attempts: 1, step: 2, unanswered: 3, postponed: 4, interrupted: 5, callbackFailures: 6, omitted: 7,
		outcome: Outcome{Verdict: Failed, Reason: Exhausted, Answer: "pending", Truncated: true},
		cause:   "cause", trace: "trace", group: "group",
		history: []Attempt{
			{Number: 1, Started: at(6), Duration: time.Millisecond, Result: ResultPending, Note: "note"},
			{Callback: true, Started: at(7), Result: ResultDropped},
		},
	}
}

func TestReleasedStateFormatOpens(t *testing.T) {
	state, err := os.ReadFile("testdata/state-1.bin")
	if err != nil {
		t.Fatal(err)
	}
	var got record
	if err := got.decode(&Message{State: state}); err != nil || !reflect.DeepEqual(got, sampleRecord()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	for n := range state {
		if got.decode(&Message{State: state[:n]}) == nil {
			t.Fatalf("the first %d bytes passed for a record", n)
		}
	}
}

func FuzzRecord(f *testing.F) {
	sample := sampleRecord()
	f.Add(sample.encode())
	f.Fuzz(func(t *testing.T, state []byte) {
		var first, second record
		if first.decode(&Message{State: state}) != nil {
			return
		}
		if err := second.decode(&Message{State: first.encode()}); err != nil || !bytes.Equal(first.encode(), second.encode()) {
			t.Fatalf("%+v reads back as %+v, %v", first, second, err)
		}
		// Whatever decodes can be worked without a panic.
		rules := policy{schedule: After(time.Second), poll: true}
		for _, result := range storedResults {
			second = first
			rules.after(&second, &report{Attempt: Attempt{Result: result, Callback: first.phase == calling}})
			second.info(false)
		}
	})
}
