package api

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/afresh-retry/afresh"
)

const (
	progressInterval = 200 * time.Millisecond
	maxKeysShown     = 100
)

func (a Action) serve(c *call) error {
	streamed := c.flag("progress")
	if c.fault != nil {
		return c.fault
	}
	selection, err := c.selection()
	if err != nil {
		return err
	}
	last := Progress{Done: true, DryRun: selection.DryRun}
	var count atomic.Int64
	selection.Each = func(key string) {
		if count.Add(1) <= maxKeysShown {
			last.Keys = append(last.Keys, key)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if last.Count, err = a.on(c.r.Context(), c.job.Engine, selection); err != nil {
			last.Error, last.Code = err.Error(), codeOf(err)
		}
	}()
	if streamed && c.stream(&count, done) {
		c.writeLine(last)
		return nil
	}
	if <-done; last.Error != "" {
		return c.reply(last.Code.meaning().status, last)
	}
	return c.reply(http.StatusOK, last)
}

func (a Action) on(ctx context.Context, job *afresh.Engine, s afresh.Selection) (int, error) {
	switch a {
	case Replay:
		return job.Replay(ctx, s)
	case Drop:
		return job.Drop(ctx, s)
	default:
		return job.Retry(ctx, s)
	}
}

// stream sends the count at intervals until done. It reports whether it sent any:
// a call that is refused at once thus still gets its own status.
func (c *call) stream(count *atomic.Int64, done <-chan struct{}) (began bool) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for ; ; began = true {
		select {
		case <-done:
			return began
		case <-ticker.C:
			c.w.Header().Set("Content-Type", "application/x-ndjson")
			c.writeLine(Progress{Count: int(count.Load())})
			_ = http.NewResponseController(c.w).Flush()
		}
	}
}

func (c *call) selection() (afresh.Selection, error) {
	const examples = `{"keys": ["a", "b"]}, {"error": "timeout", "since": "2h"} or {"all": true}`
	s, err := decode[Selection](c, examples)
	if err != nil {
		return afresh.Selection{}, err
	}
	if len(s.Keys) == 0 && s.Error == "" && s.Cause == "" && s.Since == "" && !s.All {
		return afresh.Selection{}, refusal(CodeInvalid, "the selection is empty: send %s", examples)
	}
	selection := afresh.Selection{Keys: s.Keys, Error: s.Error, All: s.All, DryRun: s.DryRun}
	if s.Cause != "" {
		selection.Match = func(info afresh.Info) bool { return causeOf(info) == s.Cause }
	}
	selection.Since, err = parseSince(s.Since)
	return selection, err
}
