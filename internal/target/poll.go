package target

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/afresh-retry/afresh"
)

// A Poll asks a target, and judges its answer.
type Poll struct {
	*Target
	// Failure and Pending may be nil.
	Success, Failure, Pending *Condition
}

// Check makes one enquiry. It is a check for [afresh.Poll].
func (p *Poll) Check(ctx context.Context, task Task) (afresh.Answer, error) {
	c := newCall(task, task.Payload, "")
	c.enquiry = true
	r, err := p.send(ctx, c)
	if err != nil {
		return afresh.Answer{}, err
	}
	verdict, err := p.judge(r, task)
	if err != nil {
		return afresh.Answer{}, r.steer(err)
	}
	wait, _ := r.retryAfter()
	return afresh.Answer{Verdict: verdict, Text: string(r.body), RetryAfter: wait}, nil
}

// judge returns the verdict, which is empty for "still pending". An error means that this was no answer.
func (p *Poll) judge(r reply, task Task) (afresh.State, error) {
	document, notJSON := decodeForExpression(r.body)
	s := newScope(map[string]any{
		"status": r.status, "headers": newHeaderMap(r.header), "body": string(r.body), "json": document,
		"key": task.Key, "payload": payloadValue(task.Payload),
	})
	s.foreign = notJSON != nil && len(bytes.TrimSpace(r.body)) > 0

	var (
		verdict afresh.State
		held    []string
		doubt   error
	)
	for _, rule := range []struct {
		name      string
		condition *Condition
		verdict   afresh.State
	}{{"success", p.Success, afresh.Succeeded}, {"failure", p.Failure, afresh.Failed}, {"pending", p.Pending, ""}} {
		if rule.condition == nil {
			continue
		}
		switch holds, err := rule.condition.holds(s, rule.verdict == afresh.Failed); {
		case err != nil:
			doubt = cmp.Or(doubt, fmt.Errorf("%s: %s: %w", r.source, rule.name, err))
		case holds:
			verdict, held = rule.verdict, append(held, rule.name)
		}
	}
	switch {
	case len(held) == 1:
		return verdict, nil
	case len(held) > 1:
		return "", fmt.Errorf("%s: %s are true at once", r.source, strings.Join(held, " and "))
	case !r.ok():
		return "", errors.New(r.source)
	case notJSON != nil:
		return "", fmt.Errorf("%s: the answer is not JSON, and no expression is true", r.source)
	case doubt != nil:
		return "", doubt
	case p.Pending != nil:
		return "", fmt.Errorf("%s: no expression is true", r.source)
	case s.absent > 0 && s.present == 0:
		return "", fmt.Errorf("%s: %w", r.source, errNoEvidence)
	default:
		return "", nil
	}
}
