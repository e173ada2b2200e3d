package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"
)

// These limits are AWS's, written here apart from the code under test so that they can disagree with it.
const (
	maxSQSMessage  = 1 << 20
	maxSNSMessage  = 256 << 10
	maxVisibility  = 43200
	maxDelay       = 900
	maxBatch       = 10
	maxAttributes  = 10
	maxSubjectSize = 99
)

var (
	entryID       = regexp.MustCompile(`^[\w-]{1,80}$`)
	queueName     = regexp.MustCompile(`^([\w-]{1,80}|[\w-]{1,75}\.fifo)$`)
	fifoID        = regexp.MustCompile(`^[!-~]{1,128}$`)
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	number        = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
)

// A refusal is AWS's answer to a request that breaks a limit.
type refusal struct{ code, reason string }

func refuse(code, format string, args ...any) *refusal {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

func within(code, what string, n, least, most int) *refusal {
	if n < least || n > most {
		return refuse(code, "%s is %d, and must be from %d to %d", what, n, least, most)
	}
	return nil
}

// rules checks the calls to one server, and remembers what some limits depend on.
type rules struct {
	mu       sync.Mutex
	settings map[resource]map[string]string
	received map[string]time.Time // by receipt handle
}

type resource struct{ service, name string }

func (r *rules) check(c Call) *refusal {
	switch {
	case c.Service == "dynamodb":
		return c.dynamo.check(c.Action)
	case c.Action == "CreateQueue" || c.Action == "SetQueueAttributes":
		return checkQueue(c)
	case c.Action == "ReceiveMessage":
		return checkReceive(c)
	case c.batch():
		if refused := checkBatch(c.Entries); refused != nil {
			return refused
		}
	}
	switch strings.TrimSuffix(c.Action, "Batch") {
	case "SendMessage", "Publish":
		return r.checkMessages(c)
	case "DeleteMessage", "ChangeMessageVisibility":
		return r.checkReceipts(c)
	}
	return nil
}

// learn takes note of a call that succeeded.
func (r *rules) learn(c Call, reply []byte) {
	var result struct {
		Messages []struct{ ReceiptHandle string }
	}
	if c.Action == "ReceiveMessage" && c.form == nil {
		_ = json.Unmarshal(reply, &result) // the client reports a bad reply
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settings == nil {
		r.settings, r.received = map[resource]map[string]string{}, map[string]time.Time{}
	}
	for _, m := range result.Messages {
		r.received[m.ReceiptHandle] = c.At
	}
	switch key := (resource{c.Service, c.Resource}); c.Action {
	case "CreateQueue", "SetQueueAttributes", "CreateTopic", "SetTopicAttributes":
		if r.settings[key] == nil {
			r.settings[key] = map[string]string{}
		}
		maps.Copy(r.settings[key], c.settings)
	case "DeleteQueue", "DeleteTopic":
		delete(r.settings, key)
	case "DeleteMessage", "DeleteMessageBatch":
		for _, e := range c.Entries {
			delete(r.received, e.ReceiptHandle)
		}
	}
}

func (r *rules) setting(c Call, name string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settings[resource{c.Service, c.Resource}][name]
}

func checkQueue(c Call) *refusal {
	if c.Action == "CreateQueue" && (!queueName.MatchString(c.Resource) || c.fifo() != strings.EqualFold(c.settings["FifoQueue"], "true")) {
		return refuse("InvalidParameterValue", "a queue name is 1 to 80 of A-Za-z0-9_-, and ends in .fifo only with FifoQueue")
	}
	for name, limits := range map[string][2]int{
		"DelaySeconds":                  {0, maxDelay},
		"MaximumMessageSize":            {1024, maxSQSMessage},
		"MessageRetentionPeriod":        {60, 14 * 86400},
		"ReceiveMessageWaitTimeSeconds": {0, 20},
		"VisibilityTimeout":             {0, maxVisibility},
	} {
		if text, ok := c.settings[name]; ok {
			if n, err := strconv.Atoi(text); err != nil || n < limits[0] || n > limits[1] {
				return refuse("InvalidAttributeValue", "%s is %q, and must be from %d to %d", name, text, limits[0], limits[1])
			}
		}
	}
	return nil
}

func checkReceive(c Call) *refusal {
	const code = "InvalidParameterValue"
	return cmp.Or(
		within(code, "MaxNumberOfMessages", *cmp.Or(c.receive.MaxNumberOfMessages, new(1)), 1, maxBatch),
		within(code, "WaitTimeSeconds", c.receive.WaitTimeSeconds, 0, 20),
		within(code, "VisibilityTimeout", c.arguments.VisibilityTimeout, 0, maxVisibility),
	)
}

func checkBatch(entries []Entry) *refusal {
	if len(entries) == 0 {
		return refuse("EmptyBatchRequest", "the batch has no entries")
	}
	seen := map[string]bool{}
	for _, e := range entries {
		switch {
		case !entryID.MatchString(e.ID):
			return refuse("InvalidBatchEntryId", "the id %q is not 1 to 80 of A-Za-z0-9_-", e.ID)
		case seen[e.ID]:
			return refuse("BatchEntryIdsNotDistinct", "the id %q is repeated", e.ID)
		}
		seen[e.ID] = true
	}
	return within("TooManyEntriesInBatchRequest", "the number of entries", len(entries), 1, maxBatch)
}

func (r *rules) checkReceipts(c Call) *refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range c.Entries {
		if e.ReceiptHandle == "" {
			return refuse("MissingParameter", "the receipt handle is empty")
		}
		left := maxVisibility
		if since, ok := r.received[e.ReceiptHandle]; ok {
			left = int(maxVisibility - c.At.Sub(since).Seconds())
		}
		if refused := within("InvalidParameterValue", "VisibilityTimeout", e.VisibilityTimeout, 0, left); refused != nil {
			refused.reason += ": the total may not pass 12 hours from the receive"
			return refused
		}
	}
	return nil
}

func (r *rules) checkMessages(c Call) *refusal {
	code, limit, check := "InvalidParameterValue", maxSQSMessage, checkSend
	if c.Service == "sns" {
		code, limit, check = "InvalidParameter", maxSNSMessage, checkPublish
	}
	if n, err := strconv.Atoi(r.setting(c, "MaximumMessageSize")); err == nil {
		limit = n
	}
	hashed := strings.EqualFold(r.setting(c, "ContentBasedDeduplication"), "true")
	total := 0
	for _, e := range c.Entries {
		size := e.size()
		total += size
		if refused := cmp.Or(check(e), within(code, "the message's size", size, 1, limit), checkOrder(code, e, c.fifo(), hashed)); refused != nil {
			return refused
		}
	}
	if c.Service == "sqs" {
		limit = maxSQSMessage
	}
	return within("BatchRequestTooLong", "the batch's size", total, 1, limit)
}

func (c Call) fifo() bool { return strings.HasSuffix(c.Resource, ".fifo") }

func (e Entry) size() int {
	size := len(e.Body)
	for name, a := range e.Attributes {
		size += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return size
}

func checkSend(e Entry) *refusal {
	const code = "InvalidParameterValue"
	switch {
	case e.Body == "":
		return refuse("MissingParameter", "the body is empty")
	case !legalText(e.Body):
		return refuse("InvalidMessageContents", "the body has an illegal character")
	}
	for name := range e.SystemAttributes {
		if name != "AWSTraceHeader" {
			return refuse(code, "a sender cannot set the system attribute %q", name)
		}
	}
	return cmp.Or(
		within(code, "DelaySeconds", e.DelaySeconds, 0, maxDelay),
		within(code, "the number of attributes", len(e.Attributes), 0, maxAttributes),
		checkAttributes(code, e.Attributes, legalText),
	)
}

func checkPublish(e Entry) *refusal {
	const code = "InvalidParameter"
	if e.Body == "" || !utf8.ValidString(e.Body) {
		return refuse(code, "the message is empty or not UTF-8")
	}
	if s := e.Subject; s != nil && (*s == "" || !utf8.ValidString(*s) || utf8.RuneCountInString(*s) > maxSubjectSize || strings.ContainsFunc(*s, unicode.IsControl)) {
		return refuse(code, "a subject is 1 to %d characters of UTF-8, and none is a control character", maxSubjectSize)
	}
	return checkAttributes("ParameterValueInvalid", e.Attributes, func(s string) bool {
		return legalText(s) && !strings.ContainsFunc(s, func(r rune) bool { return r > 0xFFFF })
	})
}

// checkOrder applies the rules for groups and de-duplication. With hashed, the service makes up missing ids.
func checkOrder(code string, e Entry, fifo, hashed bool) *refusal {
	for _, id := range []*string{e.Group, e.DeduplicationID} {
		if id != nil && !fifoID.MatchString(*id) {
			return refuse(code, "the group or de-duplication id %q is not 1 to 128 of ASCII letters, digits and punctuation", *id)
		}
	}
	switch {
	case !fifo && e.DeduplicationID != nil:
		return refuse(code, "only FIFO takes a MessageDeduplicationId")
	case fifo && e.Group == nil:
		return refuse(code, "FIFO needs a MessageGroupId")
	case fifo && e.DeduplicationID == nil && !hashed:
		return refuse(code, "FIFO needs a MessageDeduplicationId or ContentBasedDeduplication")
	case fifo && e.DelaySeconds != 0:
		return refuse(code, "FIFO takes no DelaySeconds")
	}
	return nil
}

func checkAttributes(code string, attributes map[string]Attribute, legal func(string) bool) *refusal {
	for name, a := range attributes {
		kind, _, _ := strings.Cut(a.DataType, ".")
		switch {
		case len(name) > 256 || !attributeName.MatchString(name) || reservedName.MatchString(name):
			return refuse(code, "the attribute name %q is illegal or reserved", name)
		case len(a.DataType) > 256 || kind != "String" && kind != "Number" && kind != "Binary":
			return refuse(code, "the attribute %s has the unknown type %q", name, a.DataType)
		case kind == "Binary" && len(a.BinaryValue) == 0, kind != "Binary" && a.StringValue == "":
			return refuse(code, "the attribute %s is empty", name)
		case kind == "Number" && !legalNumber(a.StringValue):
			return refuse(code, "the attribute %s is not a number of up to 38 digits", name)
		case !legal(a.StringValue):
			return refuse(code, "the attribute %s has an illegal character", name)
		}
	}
	return nil
}

func legalText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}

func legalNumber(s string) bool {
	match := number.FindStringSubmatch(s)
	return match != nil && len(significantDigits(match[1])) <= 38
}

func significantDigits(decimal string) string {
	return strings.Trim(strings.Replace(decimal, ".", "", 1), "+-0")
}
