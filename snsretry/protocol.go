// Package snsretry retries a failed SNS message for the one subscriber that failed it.
//
// A subscriber with a queue of its own retries from that queue: see [NewSubscriber]. One that only SNS can invoke
// hands its failures to a republisher, which publishes each to its topic again, marked so that the other subscribers
// skip it: see [NewRepublishingSubscriber] and [NewRepublisher]. Either end may be a program in another language.
package snsretry

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
)

// Exchange is the RabbitMQ topic exchange to which subscribers publish their failures.
const Exchange = "sns_retry"

// The protocol's names. A failure has the first four as headers. A retry has application and attempt as attributes.
const (
	topicHeader     = "SnsTopicArn"
	applicationName = "application_id"
	attemptName     = "retry_attempt"
	delayHeader     = "x-delay"

	// These are afresh's additions, which other programs may ignore.
	detailHeader       = "afresh_sns"
	messageIDAttribute = "original_message_id"
)

// Sources returns the three queues behind [Exchange], as rabbitqueue.Options takes them.
func Sources() []struct{ Queue, Exchange, RoutingKey string } {
	return []struct{ Queue, Exchange, RoutingKey string }{
		{"sns_retry_0", Exchange, "retry_0"},
		{"sns_retry_1", Exchange, "retry_1"},
		{"sns_retry_2", Exchange, "retry_2"},
	}
}

// routingKey is where the nth failure of a message goes.
func routingKey(n int) string { return Sources()[min((n-1)/2, 2)].RoutingKey }

// leastDelay is the x-delay of the nth failure.
func leastDelay(n int) time.Duration {
	if n == 1 {
		return 0
	}
	return 15 * time.Second
}

// failures reads retry_attempt. It gives 0 if that is missing or junk.
func failures(attributes afresh.Attributes) int {
	n, err := strconv.ParseInt(strings.TrimSpace(attributes[attemptName].Value), 10, 32)
	if err != nil || n < 0 {
		return 0
	}
	return int(n)
}

func text(value string) afresh.Attribute { return afresh.Attribute{Type: "String", Value: value} }

func number(n int64) afresh.Attribute {
	return afresh.Attribute{Type: "Number", Value: strconv.FormatInt(n, 10)}
}

const detailVersion = 1

// A detail is what the protocol would lose of a notification, and why it failed.
type detail struct {
	Version    int                        `json:"version"`
	MessageID  string                     `json:"message_id,omitempty"`
	Subject    string                     `json:"subject,omitempty"`
	Attributes map[string]detailAttribute `json:"attributes,omitempty"`
	Error      string                     `json:"error,omitempty"`
	// Permanent means that no retry can mend the failure.
	Permanent bool `json:"permanent,omitempty"`
}

type detailAttribute struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitempty"`
	Binary []byte `json:"binary,omitempty"`
}

func isBinary(kind string) bool { return strings.HasPrefix(kind, "Binary") }

func (d *detail) keep(name string, attr afresh.Attribute) {
	if d.Attributes == nil {
		d.Attributes = map[string]detailAttribute{}
	}
	if isBinary(attr.Type) {
		d.Attributes[name] = detailAttribute{Type: attr.Type, Binary: []byte(attr.Value)}
	} else {
		d.Attributes[name] = detailAttribute{Type: attr.Type, Text: attr.Value}
	}
}

// readDetail gives the zero detail for a failure that has none.
func readDetail(headers afresh.Attributes) (d detail, err error) {
	header, ok := headers[detailHeader]
	switch {
	case !ok:
	case json.Unmarshal([]byte(header.Value), &d) != nil:
		err = errors.New("the " + detailHeader + " header is damaged")
	case d.Version != detailVersion:
		err = fmt.Errorf("the %s header has version %d, and this afresh reads version %d: upgrade afresh", detailHeader, d.Version, detailVersion)
	}
	return d, err
}
