package api_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/service"
)

func TestBatchHasAResultForEachLine(t *testing.T) {
	s := serveJobs(t)
	lines := []byte("\ufeff" + `{"o":{"id":"a"}}` + "\r\n\r\n" + `{"o":{"id":12345678901234567890}}` + "\n{broken\n" + `{"o":{"id":null}}` + "\n[]\n\"\xe9\"\n" + `{"o":{"id":"a"},"n":2}`)

	dry := must(s.AddBatch(t.Context(), "orders", lines, api.AddOptions{KeyField: "o.id", DryRun: true}))
	equal(t, "dry run", []int{dry.Created, dry.Failed, must(s.Job(t.Context(), "orders", false)).Counts.Waiting}, []int{3, 4, 0})

	batch := must(s.AddBatch(t.Context(), "orders", lines, api.AddOptions{KeyField: "o.id"}))
	var got []string
	for _, line := range batch.Lines {
		got = append(got, fmt.Sprintf("%d %s %v %s", line.Line, line.Key, line.Created, line.Code))
	}
	equal(t, "lines", got, []string{
		"1 a true ", "3 12345678901234567890 true ", "4  false invalid", "5  false invalid", "6  false invalid", "7  false invalid", "8 a false ",
	})
	equal(t, "totals", []int{batch.Created, batch.Existing, batch.Failed}, []int{2, 1, 4})
	equal(t, "payload", *s.get("a").Payload, `{"o":{"id":"a"}}`)
}

func TestBatchFirstLineOfAKeyWins(t *testing.T) {
	s := serveJobs(t)
	var lines []byte
	for i := range 1500 {
		lines = fmt.Appendf(lines, `{"id":%d,"copy":%d}`+"\n", i/3, i%3)
	}
	for i, line := range must(s.AddBatch(t.Context(), "orders", lines, api.AddOptions{KeyField: "id"})).Lines {
		equal(t, "created, line "+strconv.Itoa(line.Line), line.Created, i%3 == 0)
	}
}

func TestBatchKeepsAGroupInOrder(t *testing.T) {
	var want, ran []string
	s := serveJobs(t, newJob(t, afreshtest.NewBroker(afresh.Traits{Name: "fifo", Ordered: true}), retry{
		Handle:  func(_ context.Context, t task) error { ran = append(ran, string(t.Payload)); return nil },
		Options: afresh.Options{Ledger: afreshtest.NewLedger()},
	}))
	for i := range 50 {
		want = append(want, strconv.Itoa(i))
	}
	batch := must(s.AddBatch(t.Context(), "fifo", []byte(strings.Join(want, "\n")+"\nbroken\n51"), api.AddOptions{Group: "g"}))
	s.drain()
	equal(t, "order", ran, want)
	equal(t, "the line after a bad one", strings.HasPrefix(batch.Lines[51].Error, "not tried"), true)
}

// A downBroker fails every call that the API makes.
type downBroker struct{ afresh.Broker }

var errDown = errors.New("connection refused")

func (downBroker) Send(context.Context, afresh.Message) error  { return errDown }
func (downBroker) Stats(context.Context) (afresh.Stats, error) { return afresh.Stats{}, errDown }

func downJob(t *testing.T) *service.Job {
	return newJob(t, downBroker{afreshtest.NewBroker(afresh.Traits{Name: "down"})}, retry{})
}

func TestAddToABrokenQueue(t *testing.T) {
	s := serveJobs(t, downJob(t))
	s.expect(503, "connection refused", "POST /v1/jobs/down/tasks", "")
	s.expect(200, `"created":0,"existing":0,"failed":2`, "POST /v1/jobs/down/batch", "1\n2\n")
}

func TestBatchLimits(t *testing.T) {
	s := serveJobs(t)
	s.expect(200, `"lines":[]`, "POST /v1/jobs/orders/batch", "\n")
	s.expect(400, "UTF-16", "POST /v1/jobs/orders/batch", "\xff\xfe1\x00")
	s.expect(413, "100000 lines", "POST /v1/jobs/orders/batch", strings.Repeat("1\n", api.MaxBatchLines+1))
	equal(t, "counts", must(s.Job(t.Context(), "orders", false)).Counts, api.Counts{})
}

func FuzzBatch(f *testing.F) {
	f.Add([]byte("{\"a\":{\"b\":1}}\r\n\n[\n{\"a\":{\"b\":\"x\"}}"))
	f.Fuzz(func(t *testing.T, lines []byte) {
		job := newJob(t, afreshtest.NewQueue("orders"), retry{})
		batch, err := api.InProcess(api.New(api.Options{Jobs: []*service.Job{job}})).AddBatch(t.Context(), "orders", lines, api.AddOptions{KeyField: "a.b"})
		if err != nil && !errors.Is(err, afresh.ErrInvalid) {
			t.Fatal(err)
		}
		equal(t, "tasks stored", must(job.Status(t.Context())).Waiting, batch.Created)
	})
}
