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

// content is a message's body and attributes as the handler sees them.
type content struct {
	payload    []byte
	attributes Attributes
	sns        *Notification
}

// unwrap opens an SNS envelope. It reports false for anything else, which is then a payload in its own right.
func unwrap(body []byte) (content, bool) {
	var e envelope
	if !bytes.Contains(body, []byte(`"TopicArn"`)) || json.Unmarshal(body, &e) != nil ||
		e.Type != "Notification" || e.TopicARN == "" || e.Message == nil {
		return content{}, false
	}
	for name, attr := range e.MessageAttributes {
		if strings.HasPrefix(attr.Type, "Binary") {
			value, err := base64.StdEncoding.DecodeString(attr.Value)
			if err != nil {
				return content{}, false
			}
			e.MessageAttributes[name] = Attribute{Type: attr.Type, Value: string(value)}
		}
	}
	return content{
		payload:    []byte(*e.Message),
		attributes: e.MessageAttributes,
		sns:        &Notification{TopicARN: e.TopicARN, MessageID: e.MessageID, Subject: e.Subject, Published: e.Timestamp},
	}, true
}
