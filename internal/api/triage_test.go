package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/service"
)

// onEachQueue runs a test on a store and on a broker, whose job "orders" has six dead letters in three groups.
func onEachQueue(t *testing.T, test func(*testing.T, *server)) {
	for name, queue := range map[string]afresh.Queue{
		"store": afreshtest.NewQueue("orders"), "broker": afreshtest.NewBroker(afresh.Traits{Name: "orders"}),
	} {
		t.Run(name, func(t *testing.T) {
			s := serveJobs(t, newJob(t, queue, retry{}))
			s.add(
				"order-a", "HTTP 500 for order-a: request 8f14e45f-ceea-467f-a0e6-0fbd8a6bd2a1 at 2026-01-02T15:04:05Z",
				"order-b", "HTTP 500 for order-b: request 00000000-aaaa-bbbb-cccc-dddddddddddd at 2026-01-03T01:02:03Z",
				"order-c", "HTTP 500 for order-c: request 1234567 at 2026-01-03T01:02:04Z",
				"d", "HTTP 500", "e", "HTTP 500", "f", "Code 1032")
			s.drain()
			test(t, s)
		})
	}
}

func (s *server) keys(q api.Query) (keys []string) {
	for _, task := range must(s.List(s.t.Context(), "orders", q)).Tasks {
		keys = append(keys, task.Key)
	}
	slices.Sort(keys)
	return keys
}

func TestGroups(t *testing.T) {
	onEachQueue(t, func(t *testing.T, s *server) {
		var got []string
		for _, group := range must(s.Groups(t.Context(), "orders", api.Query{})).Groups {
			got = append(got, fmt.Sprint(group.Count, " ", group.Cause))
		}
		equal(t, "groups", got, []string{"3 HTTP 500 for …: request … at …", "2 HTTP 500", "1 Code 1032"})
		s.expect(200, `"tasks":6,"other":3,"partial":false`, "GET /v1/jobs/orders/errors?limit=1&scan=6", "")
		s.expect(200, `"tasks":2,"other":0,"partial":true`, "GET /v1/jobs/orders/errors?scan=2", "")
	})
}

func TestListFilters(t *testing.T) {
	onEachQueue(t, func(t *testing.T, s *server) {
		equal(t, "by error", s.keys(api.Query{State: "DEAD", Error: "code"}), []string{"f"})
		equal(t, "by cause", s.keys(api.Query{Cause: "HTTP 500"}), []string{"d", "e"})
		equal(t, "by key", s.keys(api.Query{Key: "er-b", Since: "1h"}), []string{"order-b"})
		equal(t, "since tomorrow", s.keys(api.Query{Since: time.Now().Add(24 * time.Hour).Format(time.RFC3339)}), nil)
		s.expect(200, `"payload":"Code 1032"`, "GET /v1/jobs/orders/tasks?key=f&payloads=true", "")
		s.expect(200, `"more":true`, "GET /v1/jobs/orders/tasks?limit=5", "")
		s.expect(200, `"more":false`, "GET /v1/jobs/orders/tasks?limit=6", "")
	})
}

func TestPagesCoverEveryTaskOnce(t *testing.T) {
	s := serveJobs(t)
	s.add("a", "ok", "b", "no", "c", "no")
	s.drain()
	s.add("d", "", "e", "")
	var keys []string
	for page := (api.Page{More: true}); page.More; {
		page = must(s.List(t.Context(), "orders", api.Query{Limit: 2, Cursor: page.Cursor}))
		for _, task := range page.Tasks {
			keys = append(keys, task.Key)
		}
	}
	equal(t, "keys", slices.Sorted(slices.Values(keys)), []string{"a", "b", "c", "d", "e"})
}

func TestReplayAndDrop(t *testing.T) {
	onEachQueue(t, func(t *testing.T, s *server) {
		for _, nothing := range []string{"", "{}", `{"keys": []}`, `{"error": "", "all": false}`, `{"dry_run": true}`} {
			s.expect(400, "empty", "POST /v1/jobs/orders/drop?progress=true", nothing)
		}
		s.expect(400, "not both", "POST /v1/jobs/orders/drop", `{"keys": ["d"], "all": true}`)
		s.expect(200, `"count":6,"done":true,"dry_run":true`, "POST /v1/jobs/orders/drop", `{"all": true, "dry_run": true}`)
		s.expect(200, `"count":2`, "POST /v1/jobs/orders/replay", `{"cause": "HTTP 500"}`)

		done, err := s.Do(t.Context(), "orders", api.Drop, api.Selection{Keys: []string{"f", "nobody"}}, nil)
		equal(t, "a drop that fell short", []any{done.Count, done.Keys, errors.Is(err, afresh.ErrNotFound)}, []any{1, []string{"f"}, true})
		equal(t, "still dead", s.keys(api.Query{State: afresh.Dead}), []string{"order-a", "order-b", "order-c"})
		equal(t, "waiting", must(s.Job(t.Context(), "orders", false)).Counts.Waiting, 2)
	})
}

// A gatedStore holds writes back while its gate is shut.
type gatedStore struct {
	afresh.Store
	gate sync.RWMutex
}

func (g *gatedStore) Put(ctx context.Context, queue string, e afresh.Entry, base uint64) error {
	g.gate.RLock()
	defer g.gate.RUnlock()
	return g.Store.Put(ctx, queue, e, base)
}

func TestRetryStreamsProgress(t *testing.T) {
	store := &gatedStore{Store: afreshtest.NewQueue("orders")}
	s := serveJobs(t, newJob(t, store, retry{}))
	for _, client := range []*api.Client{s.Client, api.InProcess(api.New(api.Options{Jobs: s.jobs}))} {
		added := must(client.Add(t.Context(), "orders", []byte("ok"), api.AddOptions{Delay: time.Hour}))
		store.gate.Lock()
		// The retry cannot end until its first count has arrived.
		open := sync.OnceFunc(store.gate.Unlock)
		done := must(client.Do(t.Context(), "orders", api.Retry, api.Selection{All: true}, func(int) { open() }))
		s.drain()
		equal(t, "retried", []any{done.Count, s.get(added.Key).State}, []any{1, afresh.Succeeded})
	}
}

func TestStatus(t *testing.T) {
	monitor := api.NewMonitor()
	orders := newJob(t, afreshtest.NewQueue("orders"), retry{Options: afresh.Options{Hooks: monitor.Hooks()}})
	s := serve(t, api.Options{Jobs: []*service.Job{orders, downJob(t)}, Monitor: monitor})
	s.add("a", "ok", "b", "no")
	s.drain()
	s.add("c", "")
	must(s.Add(t.Context(), "orders", nil, api.AddOptions{Delay: 400 * 24 * time.Hour}))
	equal(t, "pause", s.SetPaused(t.Context(), "orders", true), nil)
	time.Sleep(20 * time.Millisecond)

	jobs := must(s.Jobs(t.Context(), false))
	equal(t, "orders", []any{jobs[0].Counts, jobs[0].Paused, *jobs[0].OverdueSeconds >= 0.02, jobs[0].Error},
		[]any{api.Counts{Waiting: 2, Dead: 1, Succeeded: 1}, true, true, ""})
	equal(t, "the broken job", jobs[1].Error, "job down: status: connection refused")
	equal(t, "resume", s.SetPaused(t.Context(), "orders", false), nil)
	s.expect(200, `"paused":false`, "GET /v1/jobs/orders", "")

	for _, span := range []string{"5m", "1h", "24h"} {
		totals := map[string]int{}
		charts := decoded[api.Job](s, "GET /v1/jobs/orders?charts="+span).Charts
		for _, chart := range []*api.Chart{charts.Outcomes, charts.Due} {
			for name, counts := range chart.Series {
				for _, n := range counts {
					totals[name] += n
				}
			}
		}
		equal(t, "charts of "+span, []int{totals["success"], totals["failed"], totals["due"] + totals["overdue"]}, []int{1, 1, 2})
	}
	monitor.OnRequest("orders", "sqs", "SendMessageBatch")
	s.expect(200, `afresh_attempts_total{afresh_job="orders",result="success"} 1`, "GET /metrics", "")
	s.expect(200, `afresh_broker_requests_total{action="SendMessageBatch",afresh_job="orders",service="sqs"} 1`, "GET /metrics", "")
}

func TestDeadLettersAreScannedOnlyOnRequest(t *testing.T) {
	const retention = 96 * time.Hour
	broker := &countingBroker{Broker: afreshtest.NewBroker(afresh.Traits{Name: "orders", DeadRetention: retention})}
	s := serveJobs(t, newJob(t, broker, retry{}))
	before := time.Now()
	s.add("a", "no")
	s.drain()
	equal(t, "unasked", []any{must(s.Job(t.Context(), "orders", false)).DeadExpiry == nil, broker.scans.Load()}, []any{true, int32(0)})
	expiry := must(s.Job(t.Context(), "orders", true)).DeadExpiry
	if expiry.Partial || expiry.First.Before(before.Add(retention)) || expiry.First.After(time.Now().Add(retention)) {
		t.Errorf("the expiry is %+v, want %v after the task died", expiry, retention)
	}
}

type countingBroker struct {
	afresh.Broker
	scans atomic.Int32
}

func (b *countingBroker) DeadLetters(ctx context.Context) iter.Seq2[afresh.Delivery, error] {
	b.scans.Add(1)
	return b.Broker.DeadLetters(ctx)
}

func decoded[T any](s *server, line string) (answer T) {
	_, body := s.raw(line, "")
	equal(s.t, "decoding", json.Unmarshal([]byte(body), &answer), nil)
	return answer
}
