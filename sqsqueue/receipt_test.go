package sqsqueue_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestSlowHandlerRunsOnce(t *testing.T) {
	t.Parallel()
	for _, visibility := range []string{"0", "2"} {
		t.Run("visibility "+visibility, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, rig.Fauxqs(t), standard, settings{"VisibilityTimeout": visibility})
			var j journal
			slow := afresh.Retry[string]{Handle: j.handler(func(afresh.Task[string]) error {
				time.Sleep(10 * time.Second)
				return nil
			})}
			for range 3 {
				f.start(newJob(f, slow).Engine)
			}
			f.produce(f.url, "slow", nil)
			j.await(t, 1)
			f.awaitOnlyDead(0)
			if runs, deletes := len(j.all()), len(f.entries("DeleteMessageBatch")); runs != 1 || deletes != 1 {
				t.Errorf("%d runs and %d deletes, want one of each", runs, deletes)
			}
		})
	}
}

func TestHeartbeatNeverRacesTheReceipt(t *testing.T) {
	t.Parallel()
	for name, use := range map[string]func(afresh.Receipt, context.Context) error{
		"Ack":     afresh.Receipt.Ack,
		"Release": func(r afresh.Receipt, ctx context.Context) error { return r.Release(ctx, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, rig.Fauxqs(t), standard, settings{"VisibilityTimeout": "9"})
			f.produce(f.url, "x", nil)
			beating := make(chan struct{})
			var first sync.Once
			var held atomic.Bool
			f.Inject(func(c rig.Call) rig.Fault {
				if held.Load() {
					t.Errorf("%s overtook a heartbeat", c.Action)
				}
				if c.Action == "ChangeMessageVisibilityBatch" {
					first.Do(func() {
						held.Store(true)
						close(beating)
						time.Sleep(500 * time.Millisecond)
						held.Store(false)
					})
				}
				return rig.Fault{}
			})
			d := f.receive(1)[0]
			<-beating
			check(t, use(d.Receipt, t.Context()))
		})
	}
}

func TestFailedHeartbeatIsRepeated(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, settings{"VisibilityTimeout": "2"})
	f.produce(f.url, "x", nil)
	f.Inject(func(c rig.Call) rig.Fault { return rig.Fault{Throttle: c.Action == "ChangeMessageVisibilityBatch"} })
	f.receive(1)
	rig.Eventually(t, "the heartbeat is tried again", func() bool { return f.Counts()["ChangeMessageVisibilityBatch"] >= 2 })
}

func TestMessageOfALostWorkerComesBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, settings{"VisibilityTimeout": "2"})
	f.produce(f.url, "x", nil)
	f.Inject(func(c rig.Call) rig.Fault { return rig.Fault{Throttle: c.Action == "ChangeMessageVisibilityBatch"} })
	began := time.Now()
	first, second := f.receive(1)[0], f.receive(1)[0]
	if took := time.Since(began); second.ID != first.ID || first.Redeliveries != 0 || second.Redeliveries != 1 || took < 3900*time.Millisecond {
		t.Errorf("%+v came back after %v as %+v", first, took, second)
	}
}

func TestHeartbeatsShareCallsAndEndWithTheReceipt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &stub{messages: 10}
		q := s.open(t)
		var held []afresh.Delivery
		for range s.messages {
			time.Sleep(100 * time.Millisecond)
			held = append(held, must(q.Receive(t.Context(), 1, false))(t)...)
		}
		if first := s.made()[0]; first.VisibilityTimeout != 30 || first.WaitTimeSeconds != 1 {
			t.Errorf("the receive was %+v, want a long poll that hides for 30 s", first)
		}
		time.Sleep(time.Minute)
		check(t, errors.Join(together(len(held), func(i int) error { return held[i].Ack(t.Context()) })...))
		time.Sleep(time.Hour)
		beats, last := s.made()[10:len(s.made())-1], s.made()[len(s.made())-1]
		if len(beats) < 4 || len(beats) > 6 || last.action != "DeleteMessageBatch" {
			t.Errorf("%d heartbeats in a minute, and the last call is %s", len(beats), last.action)
		}
	})
}

func TestTwelveHourCap(t *testing.T) {
	for name, holdFor := range map[string]time.Duration{"release": time.Hour, "heartbeat": 13 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &stub{messages: 1}
				q, limit := s.open(t), time.Now().Add(12*time.Hour)
				d := must(q.Receive(t.Context(), 1, true))(t)[0]
				hiddenUntil := time.Now().Add(30 * time.Second)
				time.Sleep(holdFor)
				if time.Now().Before(limit) {
					check(t, d.Release(t.Context(), 20*24*time.Hour))
				}
				synctest.Wait()
				for _, r := range s.made()[1:] {
					if r.at.After(hiddenUntil) {
						t.Fatalf("the message was visible from %v to %v", hiddenUntil, r.at)
					}
					if hiddenUntil = r.at.Add(time.Duration(r.Entries[0].VisibilityTimeout) * time.Second); hiddenUntil.After(limit) {
						t.Fatalf("a change hides the message until %v, past %v", hiddenUntil, limit)
					}
				}
				if early := limit.Sub(hiddenUntil); early > 2*time.Minute {
					t.Errorf("the message returns %v before it must", early)
				}
			})
		})
	}
}

func TestRefusedReleaseIsShortened(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), fifo, nil)
	f.produce(f.url, "x", nil)
	f.Inject(func(c rig.Call) rig.Fault {
		if c.Action == "ChangeMessageVisibilityBatch" && c.Entries[0].VisibilityTimeout > 3600 {
			return rig.Fault{FailEntries: []string{c.Entries[0].ID}, Code: "InvalidParameterValue", SenderFault: true}
		}
		return rig.Fault{}
	})
	check(t, f.receive(1)[0].Release(t.Context(), 8*time.Hour))
	changes := f.entries("ChangeMessageVisibilityBatch")
	if got := changes[len(changes)-1].VisibilityTimeout; got != 3600 {
		t.Errorf("the message is hidden for %d s, want an hour", got)
	}
}

func TestShutdownKeepsFinishedWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), standard, nil)
	for i := range 10 {
		f.produce(f.url, strconv.Itoa(i), nil)
	}
	var j journal
	ctx, terminate := context.WithCancel(t.Context())
	defer terminate()
	job := newJob(f, afresh.Retry[string]{Options: afresh.Options{Concurrency: 1}, Handle: j.handler(func(afresh.Task[string]) error {
		if len(j.all()) == 7 {
			terminate()
		}
		return nil
	})})
	check(t, job.Run(ctx))
	if n := len(j.all()); n != 7 {
		t.Fatalf("%d tasks ran before the stop, want 7", n)
	}
	f.start(job.Engine)
	f.awaitOnlyDead(0)
	wantEachOnce(t, j.payloads(), 10)
}

func wantEachOnce(t *testing.T, got []string, n int) {
	t.Helper()
	distinct := map[string]bool{}
	for _, s := range got {
		distinct[s] = true
	}
	if len(got) != n || len(distinct) != n {
		t.Errorf("got %d, %d of them distinct, want %d: %.20q", len(got), len(distinct), n, got)
	}
}
