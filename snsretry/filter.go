package snsretry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Filter is a filter policy for a subscription, with the scope MessageAttributes.
type Filter struct {
	// Policy is JSON.
	Policy string
	// Warning says which ordinary messages the policy drops. It is empty if it drops none that the existing one let through.
	Warning string
}

const (
	maxFilterKeys = 5
	filterWarning = `SNS matches "exists": false only if a message has some other attribute, so this policy DROPS every ordinary ` +
		`message that has no attributes. Apply it only if each publisher to the topic sets at least one attribute. ` +
		`Without it nothing goes wrong: the subscriber is invoked for other applications' retries, and skips them.`
)

// FilterPolicy returns a policy with which SNS does not invoke an application for other applications' retries.
//
// existing is the subscription's present policy on attributes, or empty. Ordinary messages must still match it.
// The application's own retries need not, as a consumer in another language may not forward their attributes.
func FilterPolicy(application, existing string) (Filter, error) {
	if err := checkApplication(application); err != nil {
		return Filter{}, err
	}
	conditions, err := readPolicy(existing)
	if err != nil {
		return Filter{}, fmt.Errorf("snsretry: the existing filter policy %w", err)
	}
	const absent = `{"exists": false}`
	name, err := json.Marshal(application)
	if err != nil {
		return Filter{}, err
	}
	f := Filter{Warning: filterWarning}
	for _, values := range conditions {
		if !slices.ContainsFunc(values, matchesAbsence) {
			f.Warning = "" // the existing policy already asks for this attribute
		}
	}
	if len(conditions) == 0 {
		f.Policy = fmt.Sprintf(`{%q: [%s, %s]}`, applicationName, name, absent)
		return f, nil
	}
	conditions[applicationName] = []json.RawMessage{json.RawMessage(absent)}
	var policy bytes.Buffer
	encoder := json.NewEncoder(&policy)
	encoder.SetEscapeHTML(false) // numeric conditions have < and >
	err = encoder.Encode(map[string][]conjunction{"$or": {{applicationName: {name}}, conditions}})
	f.Policy = strings.TrimSpace(policy.String())
	return f, err
}

// A conjunction matches a message in which each attribute matches one of its values.
type conjunction map[string][]json.RawMessage

func readPolicy(policy string) (c conjunction, err error) {
	if policy = strings.TrimSpace(strings.TrimPrefix(policy, "\ufeff")); policy == "" {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(policy), &c); err != nil {
		return nil, fmt.Errorf(`is not a JSON object of attributes and lists, such as {"kind": ["order"]}: %w`, err)
	}
	switch {
	case c["$or"] != nil:
		return nil, errors.New(`has "$or": add {"application_id": [{"exists": false}]} to each alternative by hand, and one more for the application`)
	case c[applicationName] != nil:
		return nil, errors.New("already has a condition on " + applicationName)
	case len(c) >= maxFilterKeys:
		return nil, fmt.Errorf("has %d attributes, and SNS allows %d with %s", len(c), maxFilterKeys, applicationName)
	}
	return c, nil
}

func matchesAbsence(value json.RawMessage) bool {
	var operator struct{ Exists *bool }
	return json.Unmarshal(value, &operator) == nil && operator.Exists != nil && !*operator.Exists
}
