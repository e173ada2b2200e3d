package sqsqueue_test

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

// sendDead sends n dead letters of one group, without state.
func (f *fixture) sendDead(n int) {
	check(f.t, errors.Join(together(n, func(i int) error {
		return f.Send(f.t.Context(), afresh.Message{Body: []byte(strconv.Itoa(i)), Group: "theirs", Dead: true})
	})...))
}

func payloads(letters []afresh.Info) (payloads []string) {
	for _, letter := range letters {
		payloads = append(payloads, string(letter.Payload))
	}
	return payloads
}

func TestEveryDeadLetterIsListedAndGivenBack(t *testing.T) {
	eachKind(t, nil, func(t *testing.T, f *fixture) {
		const letters = 150
		f.sendDead(letters)
		job := newJob(f, afresh.Retry[string]{})
		listed := 0
		for _, err := range job.List(t.Context(), afresh.Filter{}) {
			if check(t, err); listed == 14 {
				break
			}
			listed++
		}
		wantEachOnce(t, payloads(f.list(job.Engine)), letters)
		if n := must(job.Drop(t.Context(), afresh.Selection{All: true}))(t); n != letters {
			t.Errorf("dropped %d", n)
		}
		f.awaitOnlyDead(0)
	})
}

func TestBareFIFOLettersReturnToTheirGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), fifo, nil)
	f.sendDead(3)
	for i := range 25 { // one group, of which SQS shows the next ten only when the last are gone
		f.produce(f.deadURL, "moved "+strconv.Itoa(i), nil)
	}
	f.Reset()
	if n := must(newJob(f, afresh.Retry[string]{}).Replay(t.Context(), afresh.Selection{All: true}))(t); n != 28 {
		t.Errorf("replayed %d, want 28", n)
	}
	for _, entry := range f.entries("SendMessageBatch") {
		if *entry.Group != "theirs" || len(entry.Attributes) > 0 {
			t.Errorf("%q was replayed to the group %q with %v", entry.Body, *entry.Group, entry.Attributes)
		}
	}
}

func TestScanEndsWhileLettersKeepComing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	f.sendDead(3)
	f.Inject(func(c rig.Call) rig.Fault {
		if c.Action == "ReceiveMessage" && f.Counts()[c.Action] > 1 {
			time.Sleep(100 * time.Millisecond)
			f.produce(f.deadURL, "new", nil)
		}
		return rig.Fault{}
	})
	job := newJob(f, afresh.Retry[string]{})
	wantEachOnce(t, payloads(f.list(job.Engine)), 3)
	f.Inject(nil)
	if want, got := must(f.Stats(t.Context()))(t).Dead, len(f.list(job.Engine)); got != want {
		t.Errorf("%d of %d letters are visible after the scan", got, want)
	}
}

func TestScanReportsAFault(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	f.Inject(func(rig.Call) rig.Fault { return rig.Fault{Status: http.StatusForbidden, Code: "AccessDenied"} })
	_, err := newJob(f, afresh.Retry[string]{}).Replay(t.Context(), afresh.Selection{All: true})
	wantError(t, err, "receive from "+f.name+"-dead")
}

// shortLived claims so short a retention that every dead letter is due for renewal.
type shortLived struct{ afresh.Broker }

func (s shortLived) Traits() afresh.Traits {
	traits := s.Broker.Traits()
	traits.DeadRetention = time.Nanosecond
	return traits
}

func TestDeadLettersAreRenewed(t *testing.T) {
	eachKind(t, nil, func(t *testing.T, f *fixture) {
		job := newJob(f, afresh.Retry[string]{Handle: new(journal).handler(failing)})
		check(t, job.Add(t.Context(), "k", "task"))
		check(t, job.Drain(t.Context()))
		f.sendDead(2)
		f.Reset()
		check(t, job.RenewDeadLetters(t.Context()))
		if n := len(f.entries("SendMessageBatch")); n > 0 {
			t.Errorf("%d fresh letters were renewed", n)
		}
		began := time.Now().Truncate(time.Millisecond)
		ageing := must(afresh.NewJob(shortLived{f.Queue}, afresh.Retry[string]{Options: afresh.Options{Ledger: f.ledger}}))(t)
		check(t, ageing.RenewDeadLetters(t.Context()))
		letters := f.list(job.Engine)
		wantEachOnce(t, payloads(letters), 3)
		for _, letter := range letters {
			if left := letter.Expires.Sub(began); left < f.Traits().DeadRetention {
				t.Errorf("%q has only %v left", letter.Payload, left)
			}
		}
	})
}
