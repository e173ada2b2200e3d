//go:build unix

package e2e

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestPollAsksOnScheduleAndCallsBackOnce(t *testing.T) {
	onEach(t, map[string]backend{"embedded": embedded, "sqs": fauxqs}, func(t *testing.T, name string, open backend) {
		settings, workers, end := []string{"schedule: 1s, 2s, 3s", polls, onSuccess, onFailure}, 1, api.Counts{Succeeded: 1, Failed: 1}
		if name == "sqs" {
			settings, workers, end = append(settings, "ledger: none"), 3, api.Counts{}
		}
		s := open(t, settings...)
		s.partner.answers(func(v visit) (int, string) {
			if v.key == "second" && v.nth == 2 {
				return says("Success")
			}
			return says("Pending")
		})
		first := s.start()
		for range workers - 1 {
			s.start("--listen", "off")
		}
		added := map[string]time.Time{}
		for _, key := range []string{"never", "second"} {
			added[key] = time.Now()
			s.do("add", "work", "--key", key, `{"amount":5}`)
		}
		first.Await("call back", func() bool { return s.partner.keys("paid")+s.partner.keys("unpaid") >= 2 })
		first.awaitCounts(end)

		neverEarly(t, added["never"], s.partner.saw("enquire", "never"), time.Second, 2*time.Second, 3*time.Second)
		neverEarly(t, added["second"], s.partner.saw("enquire", "second"), time.Second, 2*time.Second)
		equal(t, "wrong callbacks", len(s.partner.saw("paid", "never"))+len(s.partner.saw("unpaid", "second")), 0)
		unpaid, paid := s.partner.saw("unpaid", "never"), s.partner.saw("paid", "second")
		if len(unpaid) != 1 || len(paid) != 1 {
			t.Fatalf("on_failure ran %d times and on_success %d, want once each", len(unpaid), len(paid))
		}
		contains(t, unpaid[0].body, `"failed"`, `"exhausted"`, "Pending", "amount")
		contains(t, paid[0].body, `"succeeded"`, `"answered"`, "Success")
	})
}

// This one keeps the processor busy, so it runs by itself.
func TestWebhooksRaceThreeWorkersToOneVerdict(t *testing.T) {
	const transactions = 300
	s := fauxqs(t, "ledger: dynamodb://"+rig.Name("ledger"), "schedule: 1s, 2s, 3s", polls, onSuccess, onFailure)
	s.env = append(s.env, "AWS_ENDPOINT_URL_DYNAMODB="+rig.Dynalite(t).URL)
	contains(t, s.do("setup"), "created", "exists")
	workers := []*worker{s.start(), s.start(), s.start()}

	// The partner says yes to even numbers and no to odd ones. Each webhook says the opposite.
	number := func(key string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(key, "task-"))
		return n
	}
	var resolved sync.Map
	webhook := func(key string) {
		outcome := []string{"failure", "success"}[number(key)%2]
		_, err := workers[rand.N(len(workers))].Resolve(t.Context(), "work", key, api.Resolution{Outcome: outcome})
		resolved.Store(key, err)
	}
	s.partner.answers(func(v visit) (int, string) {
		switch n := number(v.key); {
		case v.nth > 1:
		case n%10 < 2 && v.purpose == "enquire": // the webhook is first
			webhook(v.key)
		case n%10 >= 8 && v.purpose != "enquire": // the poll is first
			go webhook(v.key)
		case n%10 < 8 && v.purpose == "enquire": // either may be
			time.AfterFunc(rand.N(60*time.Millisecond), func() { webhook(v.key) })
			time.Sleep(rand.N(100 * time.Millisecond))
		}
		return says([]string{"Success", "Declined"}[number(v.key)%2])
	})
	keys := s.addMany(transactions, "")
	for _, key := range keys {
		workers[0].Await("settle "+key, func() bool {
			_, answered := resolved.Load(key)
			return answered && len(s.partner.saw("paid", key))+len(s.partner.saw("unpaid", key)) > 0
		})
	}
	workers[0].awaitCounts(api.Counts{})

	won := 0
	for _, key := range keys {
		answer, _ := resolved.Load(key)
		err, _ := answer.(error)
		if err == nil {
			won++
		} else if !errors.Is(err, afresh.ErrConflict) {
			t.Fatalf("resolve %s: %v", key, err)
		}
		paid, want := (number(key)%2 == 1) == (err == nil), afresh.Failed
		if paid {
			want = afresh.Succeeded
		}
		equal(t, key+" got on_success", len(s.partner.saw("paid", key)) > 0, paid)
		equal(t, key+" got on_failure", len(s.partner.saw("unpaid", key)) > 0, !paid)
		task, err := workers[0].Get(t.Context(), "work", key)
		if err != nil {
			t.Fatal(err)
		}
		if equal(t, key+" in the API", task.State, want); number(key)%7 == 0 {
			equal(t, key+" in afresh show", s.show(key).State, want)
		}
	}
	if t.Logf("the webhook won %d of %d", won, transactions); won < transactions/5 || won > transactions*4/5 {
		t.Errorf("a fifth of the webhooks came before the answer and a fifth after the verdict, but %d won", won)
	}
}
