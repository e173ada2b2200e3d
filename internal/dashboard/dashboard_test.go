package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/dashboard"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/service"
)

const markup = `<img src=x onerror="document.title='run'"> a/b?c&d=é#%`

// An outage is two working jobs, on a store and on a broker, whose tasks fail with their payloads until it is over.
type outage struct {
	*httptest.Server
	orders, emails *service.Job
	over           atomic.Bool
}

func startOutage(t *testing.T) *outage {
	o, monitor := new(outage), api.NewMonitor()
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	start := func(queue afresh.Queue, payloads map[string]string) *service.Job {
		job, err := afresh.NewJob(queue, afresh.Retry[[]byte]{
			Schedule: afresh.MustParseSchedule("1ms"),
			Handle: func(_ context.Context, task afresh.Task[[]byte]) error {
				if o.over.Load() {
					return nil
				}
				return errors.New(string(task.Payload))
			},
			Options: afresh.Options{Hooks: monitor.Hooks(), Logger: slog.New(slog.DiscardHandler)},
		})
		if err != nil {
			t.Fatal(err)
		}
		for key, payload := range payloads {
			if err := job.Add(t.Context(), key, []byte(payload)); err != nil {
				t.Fatal(err)
			}
		}
		workers.Go(func() { _ = job.Run(t.Context()) })
		awaitDead(t, job.Engine, len(payloads))
		return &service.Job{Job: job, Name: queue.Traits().Name, Kind: config.Deliver, QueueLabel: "memory"}
	}
	o.orders = start(afreshtest.NewQueue("orders"), map[string]string{
		"order-1": "HTTP 503 for order-1", "order-2": "HTTP 503 for order-2", "order-3": "HTTP 503 for order-3",
		markup: "<b>bold</b>", "..": `{"id":12345678901234567890,"note":"a, {b}"}`,
	})
	o.emails = start(afreshtest.NewBroker(afresh.Traits{Name: "emails"}), map[string]string{"mail-1": "mailbox full"})
	o.Server = httptest.NewServer(api.New(api.Options{Jobs: []*service.Job{o.orders, o.emails}, Token: "sesame", Monitor: monitor}))
	t.Cleanup(o.Close)
	return o
}

func awaitDead(t *testing.T, job *afresh.Engine, want int) {
	t.Helper()
	rig.Eventually(t, "the count of dead letters", func() bool {
		status, err := job.Status(t.Context())
		return err == nil && status.Dead == want
	})
}

// TestRecoveryFromAnOutage is one visit, by keyboard alone.
func TestRecoveryFromAnOutage(t *testing.T) {
	o := startOutage(t)
	b := openBrowser(t)

	t.Log("sign in")
	b.do(chromedp.Navigate(o.URL))
	b.see("h1", "Sign in")
	b.enter("wrong")
	b.see(".notice", "not right")
	b.enter("sesame")
	b.see(".heading", "6 dead letters")
	b.see(".legend", "Error 10")

	t.Log("find a dead letter, read its history, replay it")
	b.press(".counts a", "Dead")
	b.press(".groups a.key", "HTTP 503")
	b.press(".tasks a", "order-2")
	b.see(".timeline li", "Attempt 1: error", "Attempt 2: error", "HTTP 503 for order-2")
	o.over.Store(true)
	b.press("main button", "Replay")
	b.see("dialog h2", "Replay 1 dead letter of orders?")
	b.answer("Replay 1")
	b.see("h1 .badge", "Succeeded")
	b.see(".timeline li", "Replayed", "Attempt 1: success")

	t.Log("keys, payloads and errors stay text")
	b.search(markup)
	b.see("h1", markup)
	b.see("pre", "<b>bold</b>")
	b.await(`!document.querySelector("main img, pre b") && document.title.startsWith("<img")`)
	b.search("..")
	b.see("pre", "{\n  \"id\": 12345678901234567890,\n  \"note\": \"a, {b}\"\n}")
	b.search("nobody")
	b.see("main", "No task has this key", "emails has no ledger")

	t.Log("drop one group, at the second asking")
	b.do(chromedp.Navigate(o.URL + "/#/jobs/orders/dead"))
	b.press(".groups button", "Drop")
	b.answer("Go back")
	awaitDead(t, o.orders.Engine, 4)
	b.press(".groups button", "Drop")
	b.answer("Drop 2")
	b.see("#toast", "Dropped 2 dead letters")
	awaitDead(t, o.orders.Engine, 2)

	t.Log("pause and resume")
	b.press(".heading button", "Pause")
	b.see(".notice", "This job is paused")
	b.press(".heading button", "Resume")
	b.see("h1 .badge", "Active")

	t.Log("a broker without a ledger")
	b.do(chromedp.Navigate(o.URL + "/#/jobs/emails/tasks?state=waiting"))
	b.see(".empty", "A broker cannot list waiting tasks")
	b.press(".tabs a", "Dead letters")
	b.press(".groups a", "mail-1")
	b.see("pre", "mailbox full")
	b.press("main button", "Replay")
	b.answer("Replay 1")
	awaitDead(t, o.emails.Engine, 0)
}

func TestWaitingTasks(t *testing.T) {
	o := startOutage(t)
	o.over.Store(true)
	for i := range 51 {
		if err := o.orders.Job.Add(t.Context(), fmt.Sprintf("later-%02d", i), nil, afresh.WithDelay(time.Duration(i+1)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	b := openBrowser(t)
	b.do(chromedp.EmulateViewport(375, 800), chromedp.Navigate(o.URL+"/#/jobs/orders"))
	b.see("h1", "Sign in")
	b.enter("sesame")
	b.see(".legend", "Due 51")
	b.press(".causes a", "Not tried yet")
	b.press("a.button", "Next page")
	b.see(".tasks a", "later-50")
	b.await(`document.querySelectorAll("tbody tr").length === 1 && document.documentElement.scrollWidth === 375`)
	b.press("main input", "")
	b.enter("r-07")
	b.press(".tasks a", "later-07")

	for _, c := range []struct{ key, button, confirm, state string }{
		{"later-07", "Retry now", "Retry 1", "Succeeded"},
		{"later-08", "Resolve as failure", "Resolve as failure", "Failed"},
		{"later-09", "Cancel task", "Cancel task", "Cancelled"},
	} {
		b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("location.hash = '#/jobs/orders/task?key=%s'", c.key)))
		b.see("h1", c.key)
		b.press("main button", c.button)
		b.answer(c.confirm)
		b.see("h1 .badge", c.state)
	}

	o.Close()
	b.see("#live", "Offline")
	b.see("h1", "later-09")
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	get := func(path string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		dashboard.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
		return answer
	}
	paths := []string{"/"}
	if err := fs.WalkDir(os.DirFS("."), "assets", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, "/"+path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		answer := get(path)
		policy := answer.Header().Get("Content-Security-Policy")
		if answer.Code != http.StatusOK || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: status %d, policy %q", path, answer.Code, policy)
		}
	}
	if status := get(dashboard.Assets).Code; status != http.StatusNotFound {
		t.Errorf("the folder's listing has status %d", status)
	}
}
