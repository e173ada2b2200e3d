package afresh

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// A Notification is what an SNS envelope says about the payload in it.
type Notification struct {
	TopicARN  string
	MessageID string
	Subject   string
	Published time.Time
}

// envelope is an SNS notification as SQS and Lambda carry it.
type envelope struct {
	Type              string
	MessageID         string `json:"MessageId"`
	TopicARN          string `json:"TopicArn"`
	Subject           string
	Message           *string
	Timestamp         time.Time
	MessageAttributes Attributes
}

// OpenEnvelope reads an SNS envelope into a task's Payload, Attributes and SNS, and reports false for any other body.
// A job does this by itself for each message from another producer.
func OpenEnvelope(body []byte) (Task[[]byte], bool) {
	var e envelope
	if !bytes.Contains(body, []byte(`"TopicArn"`)) || json.Unmarshal(body, &e) != nil ||
		e.Type != "Notification" || e.TopicARN == "" || e.Message == nil {
		return Task[[]byte]{}, false
	}
	for name, attr := range e.MessageAttributes {
		if strings.HasPrefix(attr.Type, "Binary") {
			value, err := base64.StdEncoding.DecodeString(attr.Value)
			if err != nil {
				return Task[[]byte]{}, false
			}
			e.MessageAttributes[name] = Attribute{Type: attr.Type, Value: string(value)}
		}
	}
	return Task[[]byte]{
		Payload:    []byte(*e.Message),
		Attributes: e.MessageAttributes,
		SNS:        &Notification{TopicARN: e.TopicARN, MessageID: e.MessageID, Subject: e.Subject, Published: e.Timestamp},
	}, true
}
