package target

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
)

// maxRetryAfter keeps one bad header from parking a task for years.
const maxRetryAfter = 24 * time.Hour

func (r reply) ok() bool { return r.status/100 == 2 }

// steer marks the error of a reply that settled nothing with the patience that the reply asks for.
func (r reply) steer(err error) error {
	wait, asked := r.retryAfter()
	switch {
	case r.status == http.StatusTooManyRequests && wait > 0:
		return afresh.Throttle(err, wait)
	case r.status == http.StatusTooManyRequests, r.status == http.StatusServiceUnavailable && asked:
		return afresh.Postpone(err, wait)
	default:
		return afresh.RetryAfter(err, wait)
	}
}

// retryAfter reads the header of that name, which is digits or a date.
func (r reply) retryAfter() (wait time.Duration, ok bool) {
	text := r.header.Get("Retry-After")
	if text != "" && strings.Trim(text, "0123456789") == "" {
		seconds, _ := strconv.ParseUint(text, 10, 31) // an overflow gives the largest value
		return min(time.Duration(seconds)*time.Second, maxRetryAfter), true
	}
	then, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	wait = time.Until(then)
	// The two clocks may differ, and the longer reading is never early.
	if theirs, err := http.ParseTime(r.header.Get("Date")); err == nil {
		wait = max(wait, then.Sub(theirs))
	}
	return min(max(wait, 0), maxRetryAfter), true
}
