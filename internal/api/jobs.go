package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/service"
)

const (
	// statusTimeout keeps one job's silent broker from holding up the others' counts.
	statusTimeout = 5 * time.Second
	expiryTimeout = 10 * time.Second
)

func pause(c *call) error {
	if err := c.job.Pause(c.r.Context()); err != nil {
		return err
	}
	return c.reply(http.StatusOK, Paused{Paused: true})
}

func resume(c *call) error {
	if err := c.job.Resume(c.r.Context()); err != nil {
		return err
	}
	return c.reply(http.StatusOK, Paused{})
}

func (h *handler) allJobs(c *call) error {
	jobs, err := h.statuses(c, h.Jobs)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, Jobs{Jobs: jobs})
}

func (h *handler) oneJob(c *call) error {
	jobs, err := h.statuses(c, []*service.Job{c.job})
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, jobs[0])
}

func (h *handler) statuses(c *call, jobs []*service.Job) ([]Job, error) {
	expiry := c.flag("expiry")
	span, charted := spanNamed(c.query.Get("charts"))
	if !charted && c.query.Has("charts") {
		return nil, refusal(CodeInvalid, "charts is %.40q: use 5m, 1h or 24h", c.query.Get("charts"))
	}
	if c.fault != nil {
		return nil, c.fault
	}
	shown := make([]Job, len(jobs))
	var asking sync.WaitGroup
	for i, job := range jobs {
		asking.Go(func() {
			s, stats := status(c.r.Context(), job)
			if expiry && s.DeadRetentionSeconds > 0 && s.Counts.Dead > 0 {
				s.DeadExpiry = firstExpiry(c.r.Context(), job)
			}
			if now := time.Now(); charted {
				s.Charts = &Charts{Outcomes: h.Monitor.outcomes.chart(job.Name, span, now), Due: dueChart(stats, now)}
			}
			shown[i] = s
		})
	}
	asking.Wait()
	return shown, nil
}

func isBroker(d afresh.Description) bool {
	_, isStore := d.Queue.(afresh.Store)
	return !isStore
}

func status(ctx context.Context, job *service.Job) (Job, afresh.Stats) {
	d := job.Describe()
	traits := d.Queue.Traits()
	shown := Job{
		Name: job.Name, Kind: string(job.Kind), Queue: job.QueueLabel, Schedule: d.Schedule.String(),
		Broker: isBroker(d), Ledger: d.HasLedger, Ordered: traits.Ordered, Rate: d.Options.Rate,
		DeadRetentionSeconds: traits.DeadRetention.Seconds(),
	}
	ctx, stop := context.WithTimeout(ctx, statusTimeout)
	defer stop()
	s, err := job.Status(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %v: %w", statusTimeout, err)
	}
	if err != nil {
		shown.Error = err.Error()
		return shown, afresh.Stats{}
	}
	shown.Counts = Counts{Waiting: s.Waiting, Running: s.Running, Dead: s.Dead, Succeeded: s.Succeeded, Failed: s.Failed, Cancelled: s.Cancelled}
	shown.Paused, shown.BreakerOpen, shown.HeldUntil = s.Paused, s.BreakerOpen, s.HeldUntil.UTC()
	if shown.NextDue = s.NextDue.UTC(); s.Exact {
		shown.OverdueSeconds = new(0.0)
		if !s.NextDue.IsZero() {
			*shown.OverdueSeconds = max(time.Since(s.NextDue), 0).Round(time.Millisecond).Seconds()
		}
	}
	return shown, s.Stats
}

// firstExpiry scans a broker's dead letters, as far as its limits allow.
func firstExpiry(ctx context.Context, job *service.Job) *Expiry {
	ctx, stop := context.WithTimeout(ctx, expiryTimeout)
	defer stop()
	expiry, seen := &Expiry{}, 0
	for info, err := range job.List(ctx, afresh.Filter{State: afresh.Dead}) {
		if seen++; err != nil || seen > brokerScan {
			expiry.Partial = true
			break
		}
		if !info.Expires.IsZero() && (expiry.First.IsZero() || info.Expires.Before(expiry.First)) {
			expiry.First = info.Expires.UTC()
		}
	}
	return expiry
}
