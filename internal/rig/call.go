package rig

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A Call is one request to an emulator.
type Call struct {
	// Service is "sqs", "sns" or "dynamodb". For any other it is empty, and Action is the method and path.
	Service, Action string
	// Resource is the name of the queue, topic or table.
	Resource string
	// Entries are the messages or receipts that an SQS or SNS call is about: one, unless it is a batch.
	Entries []Entry
	// Raw is the request's body.
	Raw []byte
	// At is when the request arrived.
	At time.Time

	form      url.Values        // nil in the JSON protocol
	settings  map[string]string // a queue's or topic's attributes
	receive   receiveRequest
	dynamo    dynamoRequest
	arguments Entry
}

// An Entry is a message that is sent or published, or a receipt that is used.
type Entry struct {
	ID                string               `json:"Id"`
	Body              string               `json:"MessageBody"`
	Attributes        map[string]Attribute `json:"MessageAttributes"`
	SystemAttributes  map[string]Attribute `json:"MessageSystemAttributes"`
	Subject           *string
	Group             *string `json:"MessageGroupId"`
	DeduplicationID   *string `json:"MessageDeduplicationId"`
	DelaySeconds      int
	ReceiptHandle     string
	VisibilityTimeout int
}

// An Attribute is the value of a message attribute.
type Attribute struct {
	DataType    string
	StringValue string
	BinaryValue []byte
}

type receiveRequest struct {
	MaxNumberOfMessages *int
	WaitTimeSeconds     int
}

func (c Call) batch() bool { return strings.HasSuffix(c.Action, "Batch") }

// parseCall reads a request in AWS's JSON or Query protocol.
func parseCall(r *http.Request, body []byte) (Call, *refusal) {
	c := Call{Raw: body, At: time.Now()}
	var refused *refusal
	switch api, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); api {
	case "AmazonSQS":
		c.Service, c.Action = "sqs", action
		refused = c.readJSON()
	case "DynamoDB_20120810":
		c.Service, c.Action = "dynamodb", action
		refused = c.readJSON()
	default:
		refused = c.readQuery(r)
	}
	switch c.Action {
	case "SendMessage", "Publish", "DeleteMessage", "ChangeMessageVisibility":
		c.Entries = []Entry{c.arguments}
	}
	return c, refused
}

func (c *Call) readJSON() *refusal {
	var request struct {
		Entry
		receiveRequest
		dynamoRequest
		QueueURL, QueueName string
		Entries             []Entry
		Attributes          map[string]string
	}
	if !utf8.Valid(c.Raw) {
		return refuse("SerializationException", "the request is not UTF-8")
	}
	if err := json.Unmarshal(c.Raw, &request); err != nil {
		return refuse("SerializationException", "%v", err)
	}
	c.Resource = lastPart(cmp.Or(request.QueueURL, request.QueueName, request.TableName))
	c.arguments, c.Entries, c.settings = request.Entry, request.Entries, request.Attributes
	c.receive, c.dynamo = request.receiveRequest, request.dynamoRequest
	return nil
}

func (c *Call) readQuery(r *http.Request) *refusal {
	form, err := url.ParseQuery(string(c.Raw) + "&" + r.URL.RawQuery)
	c.Service = map[string]string{"2012-11-05": "sqs", "2010-03-31": "sns"}[form.Get("Version")]
	if c.Service == "" {
		c.Action = r.Method + " " + r.URL.Path
		return nil
	}
	c.form, c.Action = form, form.Get("Action")
	if err != nil {
		return refuse("MalformedQueryString", "%v", err)
	}
	c.Resource = lastPart(cmp.Or(form.Get("QueueUrl"), form.Get("QueueName"), form.Get("TopicArn"), form.Get("Name"), r.URL.Path))
	c.arguments = formEntry(form)
	for _, member := range members(form, c.entriesPrefix()) {
		c.Entries = append(c.Entries, formEntry(member))
	}
	c.receive.WaitTimeSeconds = formNumber(form, "WaitTimeSeconds")
	if form.Has("MaxNumberOfMessages") {
		c.receive.MaxNumberOfMessages = new(formNumber(form, "MaxNumberOfMessages"))
	}
	c.settings = map[string]string{form.Get("AttributeName"): form.Get("AttributeValue")}
	for _, m := range append(members(form, "Attribute"), members(form, "Attributes.entry")...) {
		c.settings[m.Get("Name")+m.Get("key")] = m.Get("Value") + m.Get("value")
	}
	return nil
}

// entriesPrefix starts the names of a batch's entries in the Query protocol.
func (c Call) entriesPrefix() string {
	if c.Service == "sns" {
		return c.Action + "RequestEntries.member"
	}
	return c.Action + "RequestEntry"
}

func formEntry(form url.Values) Entry {
	return Entry{
		ID:                form.Get("Id"),
		Body:              form.Get("MessageBody") + form.Get("Message"),
		Attributes:        formAttributes(append(members(form, "MessageAttribute"), members(form, "MessageAttributes.entry")...)),
		SystemAttributes:  formAttributes(members(form, "MessageSystemAttribute")),
		Subject:           formText(form, "Subject"),
		Group:             formText(form, "MessageGroupId"),
		DeduplicationID:   formText(form, "MessageDeduplicationId"),
		DelaySeconds:      formNumber(form, "DelaySeconds"),
		ReceiptHandle:     form.Get("ReceiptHandle"),
		VisibilityTimeout: formNumber(form, "VisibilityTimeout"),
	}
}

func formAttributes(list []url.Values) map[string]Attribute {
	attributes := map[string]Attribute{}
	for _, m := range list {
		binary, err := base64.StdEncoding.DecodeString(m.Get("Value.BinaryValue"))
		if err != nil {
			binary = nil // refused as empty
		}
		attributes[m.Get("Name")] = Attribute{m.Get("Value.DataType"), m.Get("Value.StringValue"), binary}
	}
	return attributes
}

func formText(form url.Values, name string) *string {
	if !form.Has(name) {
		return nil
	}
	return new(form.Get(name))
}

// formNumber returns 0 for a missing field, and -1, which no limit allows, for one that is not a whole number.
func formNumber(form url.Values, name string) int {
	n, err := strconv.Atoi(cmp.Or(form.Get(name), "0"))
	if err != nil {
		return -1
	}
	return n
}

// members returns the list whose fields are named prefix.1.field, prefix.2.field and so on.
func members(form url.Values, prefix string) []url.Values {
	var list []url.Values
	for {
		member, start := url.Values{}, prefix+"."+strconv.Itoa(len(list)+1)+"."
		for name, value := range form {
			if field, ok := strings.CutPrefix(name, start); ok {
				member[field] = value
			}
		}
		if len(member) == 0 {
			return list
		}
		list = append(list, member)
	}
}

// lastPart returns the name in a URL or ARN.
func lastPart(s string) string { return s[strings.LastIndexAny(s, "/:")+1:] }
