package rig

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
)

// judge checks a request, and pretends that the server then answered with one message.
// An empty target means the Query protocol.
func judge(r *rules, target, body string) string {
	request := httptest.NewRequest("POST", "/", nil)
	request.Header.Set("X-Amz-Target", target)
	call, refused := parseCall(request, []byte(body))
	if refused == nil {
		refused = r.check(call)
	}
	if refused != nil {
		return refused.code
	}
	r.learn(call, []byte(`{"Messages":[{"ReceiptHandle":"held"}]}`))
	return ""
}

func repeated(n int, format string) string {
	var list []string
	for i := range n {
		list = append(list, fmt.Sprintf(format, i))
	}
	return strings.Join(list, ",")
}

// Each rule is tried at its limit and just past it. Later cases depend on earlier ones.
func TestRules(t *testing.T) {
	const (
		send, batch, receive = "AmazonSQS.SendMessage", "AmazonSQS.SendMessageBatch", "AmazonSQS.ReceiveMessage"
		create, hide, put    = "AmazonSQS.CreateQueue", "AmazonSQS.ChangeMessageVisibility", "DynamoDB_20120810.PutItem"

		invalid, validation = "InvalidParameterValue", "ValidationException"

		attribute = `{"MessageBody":"x","MessageAttributes":{%q:{"DataType":%q,"StringValue":"%s"}}}`
		fifo      = `{"QueueUrl":"/1/q.fifo","MessageBody":"x",%s}`
		query     = "Version=2012-11-05&Action=SendMessage&MessageBody=x&"
		publish   = "Version=2010-03-31&Action=Publish&TopicArn=arn:t&Message="
		tag       = "x&MessageAttributes.entry.1.Name=a&MessageAttributes.entry.1.Value.DataType=String&MessageAttributes.entry.1.Value.StringValue="
	)
	f := fmt.Sprintf
	x := func(n int) string { return strings.Repeat("x", n) }
	var r rules
	for _, c := range []struct{ want, target, body string }{
		{"", send, `{"MessageBody":"\t\n\r\ufffd😀","DelaySeconds":900}`},
		{invalid, send, `{"MessageBody":"x","DelaySeconds":901}`},
		{invalid, send, `{"MessageBody":"x","DelaySeconds":-1}`},
		{"MissingParameter", send, `{"MessageBody":""}`},
		{"InvalidMessageContents", send, `{"MessageBody":"\u001b"}`},
		{"InvalidMessageContents", send, `{"MessageBody":"\uffff"}`},
		{"SerializationException", send, "{\"MessageBody\":\"\xff\"}"},
		{"", send, f(attribute, "a", "String", x(1<<20-8))},
		{invalid, send, f(attribute, "a", "String", x(1<<20-7))},
		{"", send, f(attribute, "a.b-c_"+x(250), "Number.int", "-1.5e3")},
		{invalid, send, f(attribute, x(257), "String", "v")},
		{invalid, send, f(attribute, "aWs.a", "String", "v")},
		{invalid, send, f(attribute, "a..b", "String", "v")},
		{invalid, send, f(attribute, `a\b`, "String", "v")},
		{invalid, send, f(attribute, "a", "String", "")},
		{invalid, send, f(attribute, "a", "String", `\u0000`)},
		{invalid, send, f(attribute, "a", "Binary", "v")},
		{invalid, send, f(attribute, "a", "Text", "v")},
		{invalid, send, f(attribute, "a", "Number", strings.Repeat("1", 39))},
		{"", send, `{"MessageBody":"x","MessageAttributes":{` + repeated(10, `"a%d":{"DataType":"Binary","BinaryValue":"AA=="}`) + `}}`},
		{invalid, send, `{"MessageBody":"x","MessageAttributes":{` + repeated(11, `"a%d":{"DataType":"Binary","BinaryValue":"AA=="}`) + `}}`},
		{invalid, send, `{"MessageBody":"x","MessageSystemAttributes":{"SenderId":{}}}`},

		{"", send, `{"MessageBody":"x","MessageGroupId":"tenant"}`},
		{invalid, send, `{"MessageBody":"x","MessageDeduplicationId":"d"}`},
		{"", send, f(fifo, `"MessageGroupId":"g","MessageDeduplicationId":"d"`)},
		{invalid, send, f(fifo, `"MessageGroupId":"g","MessageDeduplicationId":"d","DelaySeconds":1`)},
		{invalid, send, f(fifo, `"MessageGroupId":"g g","MessageDeduplicationId":"d"`)},
		{invalid, send, f(fifo, `"MessageDeduplicationId":"d"`)},
		{invalid, send, f(fifo, `"MessageGroupId":"g"`)},
		{invalid, create, `{"QueueName":"q.fifo"}`},
		{invalid, create, f(`{"QueueName":%q}`, x(81))},
		{"InvalidAttributeValue", create, `{"QueueName":"q","Attributes":{"MessageRetentionPeriod":"1209601"}}`},
		{"", create, `{"QueueName":"q.fifo","Attributes":{"FifoQueue":"true","ContentBasedDeduplication":"true"}}`},
		{"", send, f(fifo, `"MessageGroupId":"g"`)},
		{"", create, `{"QueueName":"small","Attributes":{"MaximumMessageSize":"1024"}}`},
		{invalid, send, f(`{"QueueUrl":"/1/small","MessageBody":%q}`, x(1025))},

		{"", batch, `{"Entries":[` + repeated(10, `{"Id":"%d","MessageBody":"x"}`) + `]}`},
		{"TooManyEntriesInBatchRequest", batch, `{"Entries":[` + repeated(11, `{"Id":"%d","MessageBody":"x"}`) + `]}`},
		{"BatchRequestTooLong", batch, `{"Entries":[` + repeated(2, `{"Id":"%d","MessageBody":"`+x(1<<19+1)+`"}`) + `]}`},
		{"EmptyBatchRequest", "AmazonSQS.DeleteMessageBatch", `{"Entries":[]}`},
		{"InvalidBatchEntryId", batch, `{"Entries":[{"Id":"a:b"}]}`},
		{"BatchEntryIdsNotDistinct", batch, `{"Entries":[{"Id":"a"},{"Id":"a"}]}`},
		{invalid, batch, `{"Entries":[{"Id":"a","MessageBody":"x","DelaySeconds":901}]}`},

		{"", receive, `{"MaxNumberOfMessages":10,"WaitTimeSeconds":20,"VisibilityTimeout":43200}`},
		{invalid, receive, `{"MaxNumberOfMessages":11}`},
		{invalid, receive, `{"WaitTimeSeconds":21}`},
		{invalid, receive, `{"VisibilityTimeout":43201}`},
		{"", hide, `{"ReceiptHandle":"held","VisibilityTimeout":43000}`},
		{invalid, hide, `{"ReceiptHandle":"held","VisibilityTimeout":43200}`},
		{"MissingParameter", "AmazonSQS.DeleteMessage", `{}`},

		{"", "", query + "DelaySeconds=900"},
		{invalid, "", query + "DelaySeconds=1.5"},
		{invalid, "", query + "MessageAttribute.1.Name=a&MessageAttribute.1.Value.DataType=String"},
		{"", "", publish + x(256<<10) + "&Subject=" + x(99)},
		{"InvalidParameter", "", publish + x(256<<10+1)},
		{"InvalidParameter", "", publish + "%ff"},
		{"InvalidParameter", "", publish + "x&Subject=" + x(100)},
		{"InvalidParameter", "", publish + "x&Subject="},
		{"InvalidParameter", "", publish + "x&Subject=a%0Ab"},
		{"", "", publish + tag + "é"},
		{"ParameterValueInvalid", "", publish + tag},
		{"ParameterValueInvalid", "", publish + tag + "😀"},
		{"", "", "Version=2010-03-31&Action=SetTopicAttributes&TopicArn=arn:t&AttributeName=MaximumMessageSize&AttributeValue=1048576"},
		{"", "", publish + x(256<<10+1)},

		{"", put, f(`{"TableName":"tab","Item":{"a":{"S":%q}}}`, x(400<<10-1))},
		{validation, put, f(`{"TableName":"tab","Item":{"a":{"S":%q}}}`, x(400<<10))},
		{validation, put, f(`{"TableName":"tab","Item":{"a":{"M":{"b":{"L":[{"S":%q}]}}}}}`, x(400<<10-9))},
		{validation, put, `{"TableName":"t"}`},
		{validation, put, `{"TableName":"tab","Item":{"a":{"N":"one"}}}`},
		{validation, put, `{"TableName":"tab","ConditionExpression":"#a = :b"}`},
		{validation, put, `{"TableName":"tab","ExpressionAttributeNames":{"#a":"a"}}`},
		{validation, "DynamoDB_20120810.GetItem", `{"TableName":"tab","Key":{"id":{"S":""}}}`},
		{validation, "DynamoDB_20120810.GetItem", f(`{"TableName":"tab","Key":{"id":{"S":%q}}}`, x(2049))},
	} {
		if got := judge(&r, c.target, c.body); got != c.want {
			t.Errorf("%s %.150s: got %q, want %q", c.target, c.body, got, c.want)
		}
	}
}
