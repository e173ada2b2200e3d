package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/smithy-go"
)

// A Level says how much a finding matters.
type Level string

// The levels.
const (
	// OK means that a subject passed all its checks.
	OK Level = "ok"
	// Warning means that the job works, with a risk or a cost.
	Warning Level = "warning"
	// Problem means that the job cannot run, or can lose or strand tasks.
	Problem Level = "problem"
	// Unchecked means that a check could not be made.
	Unchecked Level = "unchecked"
)

// A Finding is the result of a check. It holds no secret.
type Finding struct {
	// Job is empty in a finding about the function as a whole.
	Job string `json:"job,omitempty"`
	// Subject is what was looked at, such as "queue orders".
	Subject string `json:"subject"`
	Level   Level  `json:"level"`
	// Check is a lasting name for programs to match. It, Message and Fix are set unless Level is [OK].
	Check   string `json:"check,omitempty"`
	Message string `json:"message,omitempty"`
	Fix     string `json:"fix,omitempty"`
}

// A chart gathers findings by subject.
type chart struct {
	job      string
	subjects []*subject
}

type subject struct {
	name  string
	found []Finding
}

// subject returns the one with this name, which is OK until something is found.
func (c *chart) subject(name string) *subject {
	if i := slices.IndexFunc(c.subjects, func(s *subject) bool { return s.name == name }); i >= 0 {
		return c.subjects[i]
	}
	s := &subject{name: name}
	c.subjects = append(c.subjects, s)
	return s
}

func (c *chart) findings() (all []Finding) {
	for _, s := range c.subjects {
		if len(s.found) == 0 {
			all = append(all, Finding{Job: c.job, Subject: s.name, Level: OK})
		}
		for _, f := range s.found {
			f.Job, f.Subject = c.job, s.name
			all = append(all, f)
		}
	}
	return all
}

func (s *subject) add(level Level, check, message, fix string) {
	s.found = append(s.found, Finding{Level: level, Check: check, Message: message, Fix: fix})
}

func (s *subject) problem(check, message, fix string) { s.add(Problem, check, message, fix) }
func (s *subject) warn(check, message, fix string)    { s.add(Warning, check, message, fix) }

// failed reports a call to AWS that gave no answer. The level is that of a missing permission.
func (s *subject) failed(level Level, action string, err error) {
	switch code := errorCode(err); {
	case strings.HasPrefix(code, "AccessDenied"), code == "AuthorizationError":
		s.add(level, "permission", "your credentials may not call "+action, "allow "+action+" on it: see docs/iam.md")
	default:
		s.add(Unchecked, "connection", fmt.Sprintf("%s failed: %v", action, err), "check the AWS credentials, the region and the network")
	}
}

func errorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// ask makes one call to AWS, within [callTimeout].
func ask[In, Out, Option any](ctx context.Context, call func(context.Context, In, ...Option) (Out, error), input In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx, input)
}

// nextPage is [ask] for a paginator.
func nextPage[Out, Option any](ctx context.Context, next func(context.Context, ...Option) (Out, error)) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return next(ctx)
}

// nameIn returns the last part of an ARN, or a name as it is.
func nameIn(nameOrARN string) string { return nameOrARN[strings.LastIndexAny(nameOrARN, ":/")+1:] }

// regionIn returns the region of an ARN, and nothing for a name.
func regionIn(nameOrARN string) string {
	parsed, _ := arn.Parse(nameOrARN)
	return parsed.Region
}
