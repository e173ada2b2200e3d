package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/local"
)

const (
	outage         = "HTTP 502 Bad Gateway"
	webhookPayment = "txn-1004"
)

// A partner gives each transaction's replies in turn, and then stays with "Pending".
type partner struct {
	mu      sync.Mutex
	replies map[string][]string
}

func newPartner() *partner {
	return &partner{replies: map[string][]string{
		"txn-1001":     {"Success"},
		"txn-1002":     {"Pending", "Pending", "Success"},
		"txn-1003":     {},
		webhookPayment: {},
		"txn-1005":     {outage, "Success"},
	}}
}

func (p *partner) check(_ context.Context, t afresh.Task[string]) (afresh.Answer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := "Pending"
	if left := p.replies[t.Key]; len(left) > 0 {
		reply, p.replies[t.Key] = left[0], left[1:]
	}
	switch reply {
	case outage:
		return afresh.Answer{}, errors.New(outage)
	case "Success":
		return afresh.Success(reply), nil
	}
	return afresh.Pending(reply), nil
}

func pollPayments(ctx context.Context, out *screen.Screen, store *local.Store, logger *slog.Logger) error {
	schedule := afresh.After(time.Second, 2*time.Second, 3*time.Second)
	heading(out, "1", "Poll until final",
		"A built-in, flaky payment partner allows three status enquiries. They wait",
		"in the embedded store, on disk, for "+schedule.String()+". In real life: 1m, 2m, 3m.")

	bank := newPartner()
	keys := slices.Sorted(maps.Keys(bank.replies))
	story := paymentStory{newTimeline(out, 6*time.Second, keys...)}
	payments, err := afresh.NewPoll(store.Queue("payments"), afresh.Poll[string]{
		Schedule:  schedule,
		Check:     bank.check,
		OnSuccess: story.callback("on_success", "paid", screen.Green),
		OnFailure: story.callback("on_failure", "failed", screen.Red),
		Options:   afresh.Options{Logger: logger, Hooks: []afresh.Hooks{{End: story.enquired}}},
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := payments.Add(ctx, key, "EUR 49.90"); err != nil {
			return err
		}
	}
	webhook := func(ctx context.Context) error {
		if !sleep(ctx, 1400*time.Millisecond) {
			return nil
		}
		story.note(webhookPayment, markWebhook, "webhook", "Success, before the next enquiry")
		return payments.Resolve(ctx, webhookPayment, afresh.Success("Success"))
	}
	if err := whileRunning(ctx, story.watch, payments.Run, webhook); err != nil {
		return err
	}
	status, err := payments.Status(ctx)
	if err == nil {
		out.Print()
		out.Printf("%sThe store holds one verdict for each: %d paid, %d failed, %d still waiting.", margin, status.Succeeded, status.Failed, status.Waiting)
	}
	return err
}

// A paymentStory tells what the engine reports about each payment.
type paymentStory struct{ *timeline }

func (s paymentStory) enquired(_ context.Context, e afresh.Event) {
	what := fmt.Sprint("enquiry ", e.Number)
	switch {
	case e.Callback:
	case e.Result == afresh.ResultSuccess:
		s.note(e.Key, markSuccess, what, e.Note)
	case e.Result == afresh.ResultPending:
		s.note(e.Key, markPending, what, e.Note)
	default:
		s.note(e.Key, markNoAnswer, what, e.Note+", which uses no step")
	}
}

func (s paymentStory) callback(name, verdict string, style screen.Style) afresh.Callback[string] {
	return func(_ context.Context, t afresh.Task[string], o afresh.Outcome) error {
		why := fmt.Sprintf(" at enquiry %d", t.Attempt)
		switch o.Reason {
		case afresh.Resolved:
			why = " by the webhook"
		case afresh.Exhausted:
			why = fmt.Sprintf(" after %d enquiries", t.Attempt)
		}
		s.end(t.Key, screen.Line{style.Of(verdict)}, screen.Plain.Sprintf("→ %-10s ", name), style.Of(verdict), screen.Faint.Of(why))
		return nil
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
