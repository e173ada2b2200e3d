package sqsqueue_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestDelayIsRoundedUpAndCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stub{}
		q := s.open(t)
		for wait, want := range map[time.Duration]int{
			-time.Hour: 0, 0: 0, time.Nanosecond: 1, time.Second: 1, 1001 * time.Millisecond: 2,
			899 * time.Second: 899, 900 * time.Second: 900, 901 * time.Second: 900, afresh.MaxWait: 900,
		} {
			check(t, q.Send(t.Context(), afresh.Message{Body: []byte("x"), Due: time.Now().Add(wait)}))
			if got := s.made()[len(s.made())-1].Entries[0].DelaySeconds; got != want {
				t.Errorf("a wait of %v is a delay of %d s, want %d", wait, got, want)
			}
		}
	})
}

func TestQueueSettingsBoundTheDelay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, settings{"DelaySeconds": "600", "MessageRetentionPeriod": "60"})
	check(t, f.Send(t.Context(), afresh.Message{Body: []byte("later"), Due: time.Now().Add(time.Hour)}))
	check(t, f.Send(t.Context(), afresh.Message{Body: []byte("now")}))
	if got := f.entries("SendMessageBatch")[0].DelaySeconds; got != 30 {
		t.Errorf("the delay is %d s, want half the retention", got)
	}
	if d := f.receive(1)[0]; string(d.Body) != "now" {
		t.Errorf("received %q", d.Body)
	}
}

func TestFairQueueGroupIsKept(t *testing.T) {
	t.Parallel()
	s := &stub{} // fauxqs forgets a standard queue's groups
	q := s.open(t)
	job := must(afresh.NewJob(q, afresh.Retry[string]{Schedule: afresh.After(time.Minute), Handle: new(journal).handler(failing)}))(t)
	m := types.Message{MessageId: new("m"), ReceiptHandle: new("r"), Body: new("x"), Attributes: map[string]string{"MessageGroupId": "tenant"}}
	check(t, job.Process(t.Context(), []afresh.Delivery{q.Pushed(m)}))
	if retry := s.made()[0].Entries[0]; aws.ToString(retry.Group) != "tenant" || retry.DeduplicationID != nil {
		t.Errorf("the retry is %+v", retry)
	}
}

func TestSizeIsCheckedBeforeSending(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, settings{"MaximumMessageSize": "2048"})
	messages := []afresh.Message{
		{Body: []byte(strings.Repeat("x", 2048))},
		{Body: []byte(strings.Repeat("x", 2049))},
		{Body: []byte(strings.Repeat("x", 2000)), Headroom: 49},
		{Body: []byte(strings.Repeat("x", 2048)), State: []byte{1}},
		{Body: make([]byte, 1600)},
	}
	for i, err := range together(len(messages), func(i int) error { return f.Send(t.Context(), messages[i]) }) {
		if i == 0 {
			check(t, err)
		} else if wantError(t, err, "limit is 2048"); !errors.Is(err, afresh.ErrTooLarge) {
			t.Errorf("message %d: %v is not ErrTooLarge", i, err)
		}
	}
}

func TestLargeMessagesDoNotOverfillABatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	body := []byte(strings.Repeat("x", 400<<10))
	check(t, errors.Join(together(5, func(int) error { return f.Send(t.Context(), afresh.Message{Body: body}) })...))
}

func TestWhichRefusalsAreFinal(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	for code, final := range map[string]bool{
		"InvalidParameterValue": true, "InvalidMessageContents": true,
		"AccessDenied": false, "KMS.AccessDeniedException": false, "RequestThrottled": false, "InternalError": false, "QueueDoesNotExist": false,
	} {
		for _, fault := range []rig.Fault{{Status: http.StatusBadRequest, Code: code}, {FailEntries: []string{"0"}, Code: code, SenderFault: true}} {
			f.Inject(func(rig.Call) rig.Fault { return fault })
			err := f.Send(t.Context(), afresh.Message{Body: []byte("x")})
			if err == nil || errors.Is(err, afresh.ErrInvalid) != final || errors.Is(err, afresh.ErrTooLarge) {
				t.Errorf("%+v gave %v", fault, err)
			}
		}
	}
}

func TestOneEntryNeverFailsItsBatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	f.Inject(func(c rig.Call) rig.Fault {
		if slices.ContainsFunc(c.Entries, func(e rig.Entry) bool { return e.Body == "3" }) {
			return rig.Fault{Status: http.StatusBadRequest, Code: "InvalidParameterValue"}
		}
		return rig.Fault{}
	})
	for i, err := range together(10, func(i int) error { return f.Send(t.Context(), afresh.Message{Body: []byte(strconv.Itoa(i))}) }) {
		if (err != nil) != (i == 3) {
			t.Errorf("message %d: %v", i, err)
		}
	}
}

func TestFailedEntriesLoseNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, settings{"VisibilityTimeout": "30"})
	for i := range 10 {
		f.produce(f.url, strconv.Itoa(i), nil)
	}
	originals, deleted := f.receive(10), 0
	var mu sync.Mutex
	copied, refusals := map[string]bool{}, map[string]int{}
	f.Inject(func(c rig.Call) (fault rig.Fault) {
		mu.Lock()
		defer mu.Unlock()
		for _, entry := range c.Entries {
			switch {
			case c.Action != "ChangeMessageVisibilityBatch" && refusals[c.Action] < 3:
				refusals[c.Action]++
				fault.FailEntries = append(fault.FailEntries, entry.ID)
			case c.Action == "SendMessageBatch":
				copied[entry.Body] = true
			case c.Action == "DeleteMessageBatch":
				if deleted++; deleted > len(copied) {
					t.Errorf("%d originals are deleted, with only %d copies sent", deleted, len(copied))
				}
			}
		}
		return fault
	})
	var j journal
	job := newJob(f, afresh.Retry[string]{Schedule: afresh.After(0), Handle: j.handler(failingUntil(2))})
	check(t, job.Process(t.Context(), originals))
	f.Inject(nil)
	if stats := must(f.Stats(t.Context()))(t); stats.Waiting != 10 || stats.Running != 0 || refusals["DeleteMessageBatch"] != 3 {
		t.Errorf("after refusals %v the queue has %+v, want just the ten copies", refusals, stats)
	}
	check(t, job.Drain(t.Context()))
	wantEachOnce(t, j.payloads()[10:], 10)
}

func TestWorkerBacksOffWhileSQSFails(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	f.produce(f.url, "x", nil)
	f.Reset()
	f.Inject(func(c rig.Call) rig.Fault {
		if f.Counts()[c.Action] <= 5 && c.Action != "DeleteMessageBatch" && c.Action != "ChangeMessageVisibilityBatch" {
			return rig.Fault{Status: http.StatusServiceUnavailable}
		}
		return rig.Fault{}
	})
	var j journal
	f.start(newJob(f, afresh.Retry[string]{Schedule: afresh.After(0), Handle: j.handler(failingUntil(2))}).Engine)
	if runs := j.await(t, 2); runs[0].Attempt != 1 || runs[1].Attempt != 2 {
		t.Errorf("the faults cost attempts: %+v", runs)
	}
	for _, action := range []string{"ReceiveMessage", "SendMessageBatch"} {
		calls := slices.DeleteFunc(f.Calls(), func(c rig.Call) bool { return c.Action != action })
		if took := calls[5].At.Sub(calls[0].At); took < 1500*time.Millisecond {
			t.Errorf("six tries of %s came within %v", action, took)
		}
	}
}

func TestRequestCounts(t *testing.T) {
	const adders, tasks = 64, 1280
	f := newFixture(t, rig.Fauxqs(t), standard, settings{"VisibilityTimeout": "30"})
	var j journal
	job := newJob(f, afresh.Retry[string]{
		Schedule: afresh.After(time.Second, time.Second), Handle: j.handler(failingUntil(3)), Options: afresh.Options{Concurrency: 1000},
	})
	check(t, job.Add(t.Context(), "", "lone"))
	if calls := f.Calls(); len(calls) != 1 {
		t.Fatalf("a lone Add made the requests %v", f.Counts())
	}
	f.Inject(func(rig.Call) rig.Fault { return rig.Fault{Delay: 10 * time.Millisecond} })
	stop := f.start(job.Engine)
	check(t, errors.Join(together(adders, func(i int) (err error) {
		for n := 0; n < tasks/adders && err == nil; n++ {
			err = job.Add(t.Context(), "", fmt.Sprint(i, n))
		}
		return err
	})...))
	j.await(t, 3*(tasks+1))
	stop()
	// Nine requests without batches. How well they fill depends on the machine, so the bound is loose.
	each := float64(len(f.Calls())) / tasks
	if t.Logf("%.2f requests a task: %v", each, f.Counts()); each > 2.5 {
		t.Error("the batches are not filling")
	}
}

func TestIdleJobIsCheap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stub{}
		job := must(afresh.NewJob(s.open(t), afresh.Retry[string]{Handle: new(journal).handler(nil)}))(t)
		stop := (&fixture{t: t}).start(job.Engine)
		time.Sleep(time.Hour)
		stop()
		if n := len(s.made()); n < 180 || n > 185 {
			t.Errorf("%d requests in an idle hour, want three a minute", n)
		}
	})
}
