package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/target"
)

var jobNamePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,79}$`)

func (v *value) job() *Job {
	if !jobNamePattern.MatchString(v.key) {
		v.also("a job's name is up to 80 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	}
	if v.isStraySetting() {
		v.fault("%s", unknownKey(v.key, nil))
		return &Job{Name: v.key}
	}
	s := v.settings(jobKeys)
	job := &Job{
		Position: v.position(), Name: v.key, Kind: kindOf(s), Key: convert(s["key"], target.ParseKey),
		Schedule: s["schedule"].schedule(), Options: options(v.key, s),
	}
	if s["unanswered"] != nil {
		job.Unanswered = new(convert(s["unanswered"], wholeNumber(0, math.MaxInt32)))
	}
	job.Queue, job.Ledger = v.queue(s), s["ledger"].ledger()
	v.handlers(job, s)
	v.checkKind(job, s)
	v.checkLedger(job, s)
	if len(job.Schedule) > 0 && job.Options.Deadline > 0 && job.Schedule[0] > job.Options.Deadline {
		s["deadline"].fault("it is shorter than the first wait, so nothing would be retried: lengthen it")
	}
	return job
}

// isStraySetting tells a job's setting that is indented too little from a job of the same name.
func (v *value) isStraySetting() bool {
	namesTarget := func(node *yaml.Node) bool { return node.Value == "url" || node.Value == "exec" }
	return slices.Contains(jobKeys, v.key) && (!v.is(yaml.MappingNode) || slices.ContainsFunc(v.node.Content, namesTarget))
}

func kindOf(s settings) Kind {
	kind := External
	for _, key := range handlerKeys {
		if s[key] != nil && kind != External {
			s[key].fault("the job already has the handler %s: keep one, or make two jobs", kind)
		} else if s[key] != nil {
			kind = Kind(key)
		}
	}
	return kind
}

// checkKind refuses the settings that the job's kind would ignore.
func (v *value) checkKind(job *Job, s settings) {
	if job.Kind == External {
		if i := slices.IndexFunc(workerKeys, func(key string) bool { return s[key] != nil }); i >= 0 && !v.faulty {
			s[workerKeys[i]].fault("the job has no handler: add poll, deliver or republish; a Go program that works the job has its own settings")
		}
		return
	}
	schedule := v.require(s, "schedule", "add one, such as `schedule: 1m, 2m, 3m`")
	if job.Kind == Poll && len(job.Schedule) == 0 {
		schedule.fault("a poll needs at least one wait, such as 1m, 2m, 3m")
	}
	if job.Kind != Poll {
		s["unanswered"].fault("only a poll can go unanswered: remove it")
	}
	if job.Kind != Republish {
		return
	}
	for _, key := range []string{"on_success", "on_failure", "key", "deadline", "breaker"} {
		s[key].fault("a republish job does not use this: remove it")
	}
	if job.Queue.Backend == Local && !v.faulty {
		s["republish"].fault("consumers need a broker to send their failures to: add `queue: amqp://user:pass@host:5672/?queue=sns_retry`")
	}
}

func options(name string, s settings) afresh.Options {
	o := afresh.Options{
		Name:        name,
		Concurrency: convert(s["concurrency"], wholeNumber(1, 100_000)),
		Timeout:     s["timeout"].duration(),
		Grace:       s["grace"].duration(),
		Jitter:      convert(s["jitter"], parseShare),
		Deadline:    s["deadline"].duration(),
		Keep:        s["keep"].duration(),
		Rate:        convert(s["rate"], parseRate),
	}
	failures := s["breaker"]
	if breaker := s["breaker"]; breaker.is(yaml.MappingNode) {
		parts := breaker.settings(breakerKeys)
		failures = breaker.require(parts, "failures", "say how many in a row open the breaker, as in {failures: 10, cooldown: 30s}")
		o.Breaker.Cooldown = parts["cooldown"].duration()
	}
	o.Breaker.Failures = convert(failures, wholeNumber(1, math.MaxInt32))
	return o
}

// schedule reads text, a number, or a list of either.
func (v *value) schedule() afresh.Schedule {
	var all afresh.Schedule
	for _, item := range v.items() {
		all = append(all, convert(item, afresh.ParseSchedule)...)
		if v.faulty = v.faulty || item.faulty; len(all) > afresh.MaxSteps {
			v.fault("a schedule has at most %d steps", afresh.MaxSteps)
			return nil
		}
	}
	return all
}

// duration refuses 0, which the library would read as "the default".
func (v *value) duration() time.Duration {
	return convert(v, func(text string) (time.Duration, error) {
		d, err := afresh.ParseDuration(text)
		if err == nil && d == 0 {
			err = errors.New("use a duration above 0, or remove it for the default")
		}
		return d, err
	})
}

func wholeNumber(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("use a whole number from %d to %d, in digits alone", least, most)
		}
		return n, nil
	}
}

func parseShare(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return 0, errors.New("use a share from 0 to 1, such as 0.2 or 20%")
	}
	return share, nil
}

var (
	ratePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:/ *([\d.]*) *([a-z]+))?$`)
	unitPattern = regexp.MustCompile(`^(?:sec|second|min|minute|hr|hour|day)s?$`)
)

// parseRate reads "10/s", "600/m" or "5/10s" as attempts a second.
func parseRate(text string) (float64, error) {
	errRate := errors.New("write a number above 0 and a period, such as 10/s, 600/m or 5/10s")
	parts := ratePattern.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return 0, errRate
	}
	length, unit := parts[2], parts[3]
	if unitPattern.MatchString(unit) {
		unit = unit[:1]
	}
	if length == "" {
		length = "1"
	}
	count, countErr := strconv.ParseFloat(parts[1], 64)
	period, periodErr := afresh.ParseDuration(length + unit)
	if countErr != nil || periodErr != nil || count == 0 || period == 0 {
		return 0, errRate
	}
	return count / period.Seconds(), nil
}
