//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestKillInTheMiddleLosesNoTask(t *testing.T) {
	t.Parallel()
	const tasks = 2000
	s := embedded(t, "schedule: 200ms", delivers)
	var visits atomic.Int64
	s.partner.answers(func(v visit) (int, string) {
		if visits.Add(1) > tasks/2 {
			<-v.ctx.Done()
		} else if strings.HasSuffix(v.key, "7") && v.nth == 1 {
			return http.StatusInternalServerError, ""
		}
		return http.StatusOK, ""
	})
	w := s.start()
	keys := s.addMany(tasks, "")
	w.Await("get halfway", func() bool { return visits.Load() > tasks/2 })
	w.Kill()

	// The killed run has left its control file behind.
	if c := s.counts(); c.Waiting+c.Succeeded != tasks || c.Succeeded == 0 || c.Waiting < tasks/2 {
		t.Fatalf("after the kill: %+v", c)
	}
	s.partner.always(http.StatusOK, "")
	s.start().awaitCounts(api.Counts{Succeeded: tasks})
	for _, key := range keys {
		if len(s.partner.saw("deliver", key)) == 0 {
			t.Errorf("%s was never delivered", key)
		}
	}
}

func TestSIGTERMInABatchBringsNoSuccessBack(t *testing.T) {
	t.Parallel()
	s := fauxqs(t, "schedule: 1s", "concurrency: 1", delivers)
	keys := s.addMany(10, "")
	var visits atomic.Int64
	signalled := make(chan struct{})
	s.partner.answers(func(v visit) (int, string) {
		if visits.Add(1) == 8 {
			select {
			case <-signalled:
			case <-v.ctx.Done():
			}
		}
		return http.StatusOK, ""
	})
	w := s.start()
	w.Await("finish seven", func() bool { return visits.Load() == 8 })
	w.Signal(syscall.SIGTERM)
	w.AwaitOutput("stopping")
	close(signalled)
	w.endsWell()
	equal(t, "runs before the exit", visits.Load(), 8)

	s.start().awaitCounts(api.Counts{})
	for _, key := range keys {
		equal(t, "runs of "+key, len(s.partner.saw("deliver", key)), 1)
	}
}

func TestSecondSignalEndsAtOnce(t *testing.T) {
	t.Parallel()
	s := embedded(t, "schedule: 1h", "grace: 1h", "timeout: 1h", delivers)
	s.partner.answers(func(v visit) (int, string) {
		if v.nth == 1 {
			<-v.ctx.Done()
		}
		return http.StatusOK, ""
	})
	s.do("add", "work", "--key", "slow", "{}")
	w := s.start()
	w.Await("deliver", func() bool { return s.partner.keys("deliver") == 1 })
	w.Signal(syscall.SIGINT)
	w.AwaitOutput("stopping")
	equal(t, "state while the run is stopping", s.show("slow").State, afresh.Running)
	w.Signal(syscall.SIGINT)
	if err := w.Wait(); err == nil || err.Error() != "exit status 130" {
		t.Errorf("afresh run ended with %v, want exit status 130", err)
	}

	s.start().awaitCounts(api.Counts{Succeeded: 1})
	equal(t, "the repeat's attempt", s.partner.saw("deliver", "slow")[1].header.Get("Afresh-Attempt"), "1")
}

func TestTaskThatKillsItsWorkerGoesDeadAlone(t *testing.T) {
	onEach(t, map[string]backend{"embedded": embedded, "sqs": hastyFauxqs}, func(t *testing.T, _ string, open backend) {
		const poison, others = "task-0002", 5
		s := open(t, "schedule: 1s", delivers)
		s.addMany(others+1, "")
		var poisoned atomic.Int64
		s.partner.answers(func(v visit) (int, string) {
			linger := 300 * time.Millisecond // long enough, as a rule, to be caught by the next kill too
			if v.key == poison {
				poisoned.Add(1)
			}
			if v.key == poison || v.nth == 1 {
				linger = rig.Patience
			}
			select {
			case <-v.ctx.Done():
			case <-time.After(linger):
			}
			return http.StatusOK, ""
		})
		w := s.start()
		w.Await("have them all in flight", func() bool { return s.partner.keys("deliver") == others+1 })
		for kills := int64(0); poisoned.Load() > kills; {
			if kills++; kills > 20 {
				t.Fatal("the task is still being run")
			}
			w.Kill()
			w = s.start()
			w.Await("run the task again, or give up on it", func() bool { return poisoned.Load() > kills || w.holdsOnlyDead(1) })
		}
		equal(t, "dead letters", strings.Join(s.deadKeys(), " "), poison)
		contains(t, s.do("list", "work", "--by-error"), "died each time")
		for _, key := range []string{"task-0000", "task-0001", "task-0003", "task-0004", "task-0005"} {
			if len(s.partner.saw("deliver", key)) < 2 {
				t.Errorf("%s was not run again", key)
			}
		}
	})
}
