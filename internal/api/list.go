package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
)

// MaxPage is the most tasks or groups in one answer.
const MaxPage = 10_000

// maxPageBytes ends a page early, once its payloads add up to this.
const maxPageBytes = 16 << 20

// quickSearch is when a quick listing stops looking for more matches.
const quickSearch = 100 * time.Millisecond

func (c *call) filter() (afresh.Filter, error) {
	since, err := parseSince(c.query.Get("since"))
	if c.fault != nil {
		err = c.fault
	}
	return afresh.Filter{
		State: afresh.State(strings.ToLower(c.query.Get("state"))),
		Error: c.query.Get("error"), Since: since, After: c.query.Get("cursor"),
	}, err
}

func list(c *call) error {
	limit, payloads, quick := c.number("limit", 100, MaxPage), c.flag("payloads"), c.flag("quick")
	key, cause := c.query.Get("key"), c.query.Get("cause")
	filter, err := c.filter()
	if err != nil {
		return err
	}
	page, size, cursor := Page{Tasks: []Task{}}, 0, ""
	ctx, stop := context.WithCancel(c.r.Context())
	defer stop()
	began, searched := time.Now(), ""
	filter.Match = func(info afresh.Info) bool {
		if searched = info.Cursor; quick && searched != "" && time.Since(began) > quickSearch {
			stop()
		}
		return strings.Contains(info.Key, key) && (cause == "" || causeOf(info) == cause)
	}
	for info, err := range c.job.List(ctx, filter) {
		if errors.Is(err, context.Canceled) && c.r.Context().Err() == nil {
			page.More, page.Cursor = true, searched
			break
		} else if err != nil {
			return err
		}
		if len(page.Tasks) == limit || size >= maxPageBytes {
			page.More, page.Cursor = true, cursor
			break
		}
		if cursor = info.Cursor; !payloads {
			page.Tasks = append(page.Tasks, briefTask(info))
			continue
		}
		// A store lists tasks without their payloads.
		if cursor != "" {
			if info, err = c.job.Get(c.r.Context(), info.Key); errors.Is(err, afresh.ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
		}
		page.Tasks = append(page.Tasks, wholeTask(info))
		size += len(info.Payload) + len(info.Outcome.Answer)
	}
	return c.reply(http.StatusOK, page)
}
