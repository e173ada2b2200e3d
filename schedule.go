package afresh

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits of a schedule.
const (
	MaxSteps = 10_000
	MaxWait  = 3650 * day
)

// A Schedule is the waits before each retry: n waits are n retries. A plain task first runs at once.
// A poll starts with the first wait. Each wait counts from the end of the attempt before it.
type Schedule []time.Duration

// After returns the schedule of these waits.
func After(waits ...time.Duration) Schedule { return slices.Clone(waits) }

var stepPattern = regexp.MustCompile(`^(.+?)(?:\.\.(.+?))?(?:[x×]\s*(\d+))?$`)

// ParseSchedule reads a schedule's text form. Case and spaces are free, and bare numbers are seconds:
//
//	1m, 2m, 3m
//	60,120,180
//	1m x2, 10m x2, 2h x36
//	1s..1h x20              doubling from 1s, capped at 1h
func ParseSchedule(text string) (Schedule, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New(`the schedule is empty: write waits such as "1m, 2m, 3m"`)
	}
	var s Schedule
	for step := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(text), ","), ",") {
		step = strings.Join(strings.Fields(strings.ToLower(step)), " ")
		var err error
		if s, err = s.appendStep(step); err != nil {
			return nil, fmt.Errorf("schedule step %.40q: %w", step, err)
		}
	}
	return s, nil
}

func (s Schedule) appendStep(step string) (Schedule, error) {
	parts := stepPattern.FindStringSubmatch(step)
	if parts == nil {
		return nil, errors.New("a wait is missing between two commas")
	}
	wait, err := ParseDuration(parts[1])
	if err != nil {
		return nil, err
	}
	limit, count := wait, 1
	if parts[2] != "" {
		if limit, err = ParseDuration(parts[2]); err != nil {
			return nil, err
		}
		if wait == 0 || limit < wait || parts[3] == "" {
			return nil, errors.New(`a doubling range goes from a short wait above 0 to a longer one, with a count: "1s..1h x20"`)
		}
	}
	if parts[3] != "" {
		if count, err = strconv.Atoi(parts[3]); err != nil || count == 0 {
			return nil, fmt.Errorf("the count must be from 1 to %d", MaxSteps)
		}
	}
	if count > MaxSteps-len(s) {
		return nil, fmt.Errorf("a schedule has at most %d steps", MaxSteps)
	}
	for range count {
		s = append(s, wait)
		wait = min(2*wait, limit)
	}
	return s, nil
}

// MustParseSchedule is [ParseSchedule] for text that is part of the program. It panics on an error.
func MustParseSchedule(text string) Schedule {
	s, err := ParseSchedule(text)
	if err != nil {
		panic(err)
	}
	return s
}

// String returns the text form, with equal waits in a row folded into a count.
func (s Schedule) String() string {
	var steps []string
	for len(s) > 0 {
		n := 1
		for n < len(s) && s[n] == s[0] {
			n++
		}
		step := FormatDuration(s[0])
		if n > 1 {
			step += " x" + strconv.Itoa(n)
		}
		steps, s = append(steps, step), s[n:]
	}
	return strings.Join(steps, ", ")
}

// MarshalText returns the text form.
func (s Schedule) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the text form, so a Schedule can be a flag or a field of a config file.
func (s *Schedule) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSchedule(string(text))
	return err
}

func (s Schedule) validate() error {
	if len(s) > MaxSteps {
		return fmt.Errorf("the schedule has %d steps: the limit is %d", len(s), MaxSteps)
	}
	for i, wait := range s {
		if wait < 0 || wait > MaxWait {
			return fmt.Errorf("wait %d of the schedule is %v: use 0 to %s", i+1, wait, FormatDuration(MaxWait))
		}
	}
	return nil
}
