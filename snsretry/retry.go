package snsretry

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/afresh-retry/afresh"
)

const (
	// Symfony Messenger's headers have names that SNS refuses, so Bref's SNS transport puts them all in one attribute.
	brefHeaders = "Headers"
	// Symfony's own AWS transports do the same under this name.
	symfonyHeaders = "X-Symfony-Messenger"
	// maxMessage is the most that any topic can be set to take.
	maxMessage = 1 << 20
)

// A retry is a failure as it is published again.
type retry struct {
	detail
	body string
}

func newRetry(body []byte, headers afresh.Attributes) (retry, error) {
	d, err := readDetail(headers)
	if err != nil {
		return retry{}, err
	}
	r := retry{detail: d, body: string(body)}
	if err := r.keepSymfony(headers); err != nil {
		return r, err
	}
	if application := headers[applicationName].Value; application != "" {
		r.keep(applicationName, text(application))
	}
	if n := failures(headers); n > 0 {
		r.keep(attemptName, text(strconv.Itoa(n)))
	}
	if r.MessageID != "" {
		r.keep(messageIDAttribute, text(r.MessageID))
	}
	return r, r.check()
}

// keepSymfony forwards the headers without which a Symfony consumer could not decode the body.
func (r *retry) keepSymfony(headers afresh.Attributes) error {
	loose := map[string]string{}
	for name, header := range headers {
		switch {
		case name == brefHeaders || name == symfonyHeaders:
			if header.Value != "" {
				r.keep(name, text(header.Value))
			}
		case name == "type" || name == "Content-Type" || name == "Body-Sign" || name == "Sign-Algo" || strings.HasPrefix(name, "X-Message-Stamp-"):
			if loose[name] = header.Value; !utf8.ValidString(name + header.Value) {
				return fmt.Errorf("header %.80q is not UTF-8, so SNS cannot carry it", name)
			}
		}
	}
	if _, packed := r.Attributes[brefHeaders]; packed || len(loose) == 0 {
		return nil
	}
	packed, err := json.Marshal(loose)
	r.keep(brefHeaders, text(string(packed)))
	return err
}

// check refuses what SNS always would, and text that the SDK would change on the way.
func (r *retry) check() error {
	switch {
	case r.body == "":
		return errors.New("the body is empty, and SNS takes no empty message")
	case !utf8.ValidString(r.body):
		return errors.New("the body is not UTF-8, and SNS takes only text")
	case r.size() > maxMessage:
		return fmt.Errorf("the message has %d bytes with its attributes, and SNS takes at most %d", r.size(), maxMessage)
	}
	for name, attr := range r.Attributes {
		if !utf8.ValidString(attr.Text) {
			return fmt.Errorf("attribute %.80q is not UTF-8, so SNS cannot carry it", name)
		}
	}
	return nil
}

func (r *retry) size() int {
	n := len(r.body) + len(r.Subject)
	for name, attr := range r.Attributes {
		n += len(name) + len(attr.Type) + len(attr.Text) + len(attr.Binary)
	}
	return n
}

func (r *retry) entry(id string) types.PublishBatchRequestEntry {
	entry := types.PublishBatchRequestEntry{Id: &id, Message: &r.body, MessageAttributes: map[string]types.MessageAttributeValue{}}
	if r.Subject != "" {
		entry.Subject = &r.Subject
	}
	for name, attr := range r.Attributes {
		value := types.MessageAttributeValue{DataType: &attr.Type, BinaryValue: attr.Binary}
		if !isBinary(attr.Type) {
			value.StringValue = &attr.Text
		}
		entry.MessageAttributes[name] = value
	}
	return entry
}
