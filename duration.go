package afresh

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	bareSeconds = regexp.MustCompile(`^\d+(\.\d+)?$`)
	// A number that is followed by a space and another number is a missing comma, not one duration.
	durationPattern = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?) ?d)?((?:\d+(?:\.\d+)? ?(?:ns|us|µs|ms|s|m|h))*)$`)
)

// ParseDuration reads one wait of a schedule: a Go duration such as "1h30m" or "250ms", days such as "14d",
// or a bare number of seconds. Letter case is free. The limit is [MaxWait].
func ParseDuration(text string) (time.Duration, error) {
	clean := strings.Join(strings.Fields(strings.ToLower(text)), " ")
	if bareSeconds.MatchString(clean) {
		clean += "s"
	}
	parts := durationPattern.FindStringSubmatch(clean)
	if parts == nil || clean == "" {
		return 0, fmt.Errorf("%.40q is not a duration: write 250ms, 30s, 5m, 1h30m or 1d, with commas between waits", strings.TrimSpace(text))
	}
	// The pattern leaves overflow as the only error.
	daysAsHours, dayErr := time.ParseDuration("0" + parts[1] + "h")
	rest, restErr := time.ParseDuration("0s" + strings.ReplaceAll(parts[2], " ", ""))
	if dayErr != nil || restErr != nil || daysAsHours > MaxWait/24 || rest > MaxWait-24*daysAsHours {
		return 0, fmt.Errorf("%.40q is too long: the limit is %s", clean, FormatDuration(MaxWait))
	}
	return 24*daysAsHours + rest, nil
}

// FormatDuration writes d as [ParseDuration] reads it, without parts that are zero: "1d2h", "1m30s".
func FormatDuration(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var text string
	for i, unit := range []time.Duration{day, time.Hour, time.Minute} {
		if d >= unit {
			text += strconv.Itoa(int(d/unit)) + "dhm"[i:i+1]
			d %= unit
		}
	}
	if d > 0 {
		text += d.String()
	}
	return text
}
