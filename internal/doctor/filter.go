package doctor

import (
	"encoding/json"
	"slices"
)

const (
	applicationAttribute = "application_id"
	attemptAttribute     = "retry_attempt"
)

// bareRetry is the attributes that every retry has.
var bareRetry = []string{applicationAttribute, attemptAttribute}

// A filter is an SNS filter policy on attributes. A message must meet one condition of each entry.
type filter map[string][]condition

// A condition is a value, an operator such as {"exists": false} or, under "$or", a whole policy.
type condition struct {
	exists      *bool
	alternative filter
}

func parseFilter(policy string) (f filter, err error) {
	if err := json.Unmarshal([]byte(policy), &f); err != nil {
		return nil, err
	}
	return f, nil
}

// UnmarshalJSON keeps nothing of a value, because only the presence of attributes is judged.
func (c *condition) UnmarshalJSON(text []byte) error {
	var operator struct{ Exists *bool }
	if json.Unmarshal(text, &operator) == nil && operator.Exists != nil {
		c.exists = operator.Exists
	} else {
		c.alternative, _ = parseFilter(string(text))
	}
	return nil
}

// mayMatch reports whether a message with just these attributes passes, given the right values.
func (f filter) mayMatch(attributes []string) bool {
	for name, conditions := range f {
		present := slices.Contains(attributes, name)
		if !slices.ContainsFunc(conditions, func(c condition) bool {
			switch {
			case name == "$or":
				return c.alternative != nil && c.alternative.mayMatch(attributes)
			case c.exists != nil:
				return *c.exists == present
			}
			// An application has one id, but its retries have every number.
			return present && name != attemptAttribute
		}) {
			return false
		}
	}
	return true
}
