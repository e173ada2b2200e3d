package sqsqueue_test

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/sqsqueue"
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
	f.Reset()
	if n := must(newJob(f, afresh.Retry[string]{}).Replay(t.Context(), afresh.Selection{All: true}))(t); n != 3 {
		t.Errorf("replayed %d, want 3", n)
	}
	for _, entry := range f.entries("SendMessageBatch") {
		if *entry.Group != "theirs" || len(entry.Attributes) > 0 {
			t.Errorf("%q was replayed to the group %q with %v", entry.Body, *entry.Group, entry.Attributes)
		}
	}
}

func TestScanReachesAFIFOGroupAsItIsRemoved(t *testing.T) {
	eachFIFO(t, nil, func(t *testing.T, f *fixture) {
		const letters = 25
		for i := range letters {
			f.produce(f.deadURL, strconv.Itoa(i), nil)
		}
		var log strings.Builder
		q := must(sqsqueue.Open(t.Context(), f.client, f.name, sqsqueue.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}))(t)
		listed := f.list(must(afresh.NewJob(q, afresh.Retry[string]{Options: afresh.Options{Ledger: f.ledger}}))(t).Engine)
		if len(listed) == 0 || !strings.Contains(log.String(), "may hide more") {
			t.Errorf("%d letters are listed, and the log is %q", len(listed), &log)
		}
		var removed []string
		for d, err := range f.DeadLetters(t.Context()) {
			check(t, err)
			check(t, d.Ack(t.Context()))
			removed = append(removed, string(d.Body))
		}
		wantEachOnce(t, removed, letters)
	})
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
