package lambdaretry_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/lambdaretry"
)

const scheduledEvent = `{"version": "0", "id": "1", "detail-type": "Scheduled Event", "source": "aws.events", "detail": {}}`

func TestScheduledEventsDrain(t *testing.T) {
	t.Parallel()
	first, second := newFixture(t, standard), newFixture(t, standard)
	jobs := []*afresh.Job[string]{first.job(time.Hour), second.job(time.Hour)}
	function := must(lambdaretry.New(lambdaretry.Options{},
		lambdaretry.Route{Job: jobs[0].Engine, Names: []string{"sns_retry_0"}}, lambdaretry.Route{Job: jobs[1].Engine}))(t)
	add := func(key, payload string) {
		for _, job := range jobs {
			check(t, job.Add(t.Context(), key, payload))
		}
	}
	add("a", "flaky")
	check(t, invoke(t, function, `{"queue": "sns_retry_0"}`))
	first.wantRan("a#1")
	second.wantRan()
	check(t, invoke(t, function, `{"queue": `+strconv.Quote(second.queue.Traits().Name)+`}`))
	second.wantRan("a#1")
	add("b", "fine")
	check(t, invoke(t, function, scheduledEvent))
	first.wantRan("a#1", "b#1")
	second.wantRan("a#1", "b#1")

	wantError(t, invoke(t, function, `{"queue": "sns_retry_9"}`), "sns_retry_0")
	first.fail("ReceiveMessage")
	wantError(t, invoke(t, function, scheduledEvent), "RequestThrottled")
}

// Under synctest, a goroutine that outlived its invocation would also fail the test.
func TestDailyScheduleKeepsDeadLetters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		var runs atomic.Int32
		queue := afreshtest.NewBroker(afresh.Traits{Name: "orders", Batch: 10, DeadRetention: 14 * day})
		job := must(afresh.NewJob(queue, afresh.Retry[string]{Handle: func(context.Context, afresh.Task[string]) error {
			runs.Add(1)
			return errDown
		}}))(t)
		check(t, job.Add(t.Context(), "k", "x"))
		function := lambdaretry.Handler(job.Engine)
		for range 60 {
			check(t, invoke(t, function, scheduledEvent))
			time.Sleep(day)
		}
		if dead := must(job.Status(t.Context()))(t).Dead; dead != 1 || runs.Load() != 1 {
			t.Errorf("after two months and %d runs there are %d dead letters", runs.Load(), dead)
		}
	})
}
