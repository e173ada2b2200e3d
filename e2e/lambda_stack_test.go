//go:build unix

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh/internal/rig"
)

const scheduledEvent = `{"version":"0","detail-type":"Scheduled Event","source":"aws.events","detail":{}}`

// A stack is a template of deploy/ and its afresh.yaml, set up on emulators as CloudFormation would.
type stack struct {
	*site
	template samTemplate
	// refs is what each parameter and resource of the template stands for.
	refs map[string]string
	// The function's calls go through these, and the test's own through the clients.
	messaging, tables *rig.Emulator
	sqs               *sqs.Client
	sns               *sns.Client

	function    *rig.Function
	timeout     time.Duration
	invocations int
}

var scheduleLine = regexp.MustCompile(`schedule: .*`)

// newStack replaces the config's schedule. queueSuffix is ".fifo" or empty.
func newStack(t *testing.T, name, schedule, queueSuffix string) *stack {
	return stackOn(t, rig.Fauxqs, rig.Dynalite, name, schedule, queueSuffix)
}

func stackOn(t *testing.T, open, openTables func(rig.TB) *rig.Emulator, name, schedule, queueSuffix string) *stack {
	s := &stack{template: readTemplate(t, name), messaging: open(t)}
	own := open(t).Config()
	s.sqs, s.sns = sqs.NewFromConfig(own), sns.NewFromConfig(own)
	s.site = newSite(t, scheduleLine.ReplaceAllString(deployFile(t, name, "afresh.yaml"), "schedule: "+schedule), s.messaging.Env()...)
	stackName := rig.Name(name)
	s.refs = map[string]string{
		"PartnerUrl": s.partner.url, "CallbackUrl": s.partner.url, "DeliverUrl": s.partner.url + "/deliver", "PartnerTokenSecret": "s3cret-token",
		"TopicArn": *checked(s.sns.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: &stackName}))(t).TopicArn,
	}
	for resource, queue := range map[string]string{"Queue": stackName, "DeadQueue": stackName + "-dead"} {
		if described, ok := s.template.Resources[resource]; ok {
			s.refs[resource] = createQueue(t, s.sqs, queue+queueSuffix,
				"MessageRetentionPeriod", described.Properties.Retention, "VisibilityTimeout", described.Properties.Visibility)
		}
	}
	if described, ok := s.template.Resources["Ledger"]; ok {
		s.tables, s.refs["Ledger"] = openTables(t), stackName
		s.env = append(s.env, "AWS_ENDPOINT_URL_DYNAMODB="+s.tables.URL)
		createTable(t, dynamodb.NewFromConfig(openTables(t).Config()), stackName, described.Properties)
	}
	return s
}

// checked returns the result of a call that must work.
func checked[T any](out T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
}

// createQueue takes attributes' names and values in turn, and returns the queue's URL.
func createQueue(t *testing.T, client *sqs.Client, name string, settings ...string) string {
	t.Helper()
	attributes := map[string]string{}
	for setting := range slices.Chunk(settings, 2) {
		if setting[1] != "" {
			attributes[setting[0]] = setting[1]
		}
	}
	if strings.HasSuffix(name, ".fifo") {
		attributes["FifoQueue"] = "true"
	}
	return *checked(client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes}))(t).QueueUrl
}

func createTable(t *testing.T, client *dynamodb.Client, name string, p samProperties) {
	t.Helper()
	input := &dynamodb.CreateTableInput{TableName: &name, BillingMode: dynamotypes.BillingModePayPerRequest}
	for _, key := range p.KeySchema {
		input.KeySchema = append(input.KeySchema, dynamotypes.KeySchemaElement{
			AttributeName: new(key["AttributeName"]), KeyType: dynamotypes.KeyType(key["KeyType"]),
		})
	}
	for _, a := range p.AttributeDefinitions {
		input.AttributeDefinitions = append(input.AttributeDefinitions, dynamotypes.AttributeDefinition{
			AttributeName: new(a["AttributeName"]), AttributeType: dynamotypes.ScalarAttributeType(a["AttributeType"]),
		})
	}
	checked(client.CreateTable(t.Context(), input))(t)
	rig.Eventually(t, "the table is ready", func() bool {
		return checked(client.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &name}))(t).Table.TableStatus == dynamotypes.TableStatusActive
	})
	if ttl := p.TimeToLive; ttl.Enabled {
		checked(client.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
			TableName: &name, TimeToLiveSpecification: &dynamotypes.TimeToLiveSpecification{AttributeName: &ttl.Attribute, Enabled: &ttl.Enabled},
		}))(t)
	}
}

func queueAttributes(t *testing.T, client *sqs.Client, url string) map[string]string {
	t.Helper()
	return checked(client.GetQueueAttributes(t.Context(), &sqs.GetQueueAttributesInput{
		QueueUrl: &url, AttributeNames: []sqstypes.QueueAttributeName{sqstypes.QueueAttributeNameAll},
	}))(t).Attributes
}

func (s *stack) arn(resource string) string {
	return queueAttributes(s.t, s.sqs, s.refs[resource])["QueueArn"]
}

// depth counts a queue's messages, hidden and delayed ones too.
func (s *stack) depth(resource string) (total int) {
	for name, value := range queueAttributes(s.t, s.sqs, s.refs[resource]) {
		if n, _ := strconv.Atoi(value); strings.HasPrefix(name, "ApproximateNumberOfMessages") {
			total += n
		}
	}
	return total
}

// asBootstrap puts the afresh binary beside the site's config.
func (s *site) asBootstrap() {
	s.t.Helper()
	rig.Tool(s.t, "aws-lambda-rie")
	// A program that this process wrote itself could be "busy" while other tests fork.
	if output, err := exec.Command("cp", rig.Binary(s.t), filepath.Join(s.dir, "bootstrap")).CombinedOutput(); err != nil {
		s.t.Fatalf("%v: %s", err, output)
	}
}

// deploy starts the function, in place of any earlier one. A timeout of 0 is the template's.
func (s *stack) deploy(timeout time.Duration, overrides ...string) {
	s.t.Helper()
	if s.function == nil {
		s.asBootstrap()
		s.t.Cleanup(s.checkCallsAreAllowed)
	} else {
		s.function.Kill()
	}
	if s.timeout = timeout; timeout == 0 {
		s.timeout = time.Duration(s.template.function().Timeout) * time.Second
	}
	env := slices.Clone(s.env)
	for name, value := range s.template.variables(s.t, s.refs) {
		env = append(env, name+"="+value)
	}
	s.function = rig.Lambda(s.t, s.dir, append(env, overrides...), s.timeout)
}

// checkCallsAreAllowed holds each call that the function made to the template's role.
func (s *stack) checkCallsAreAllowed() {
	calls := s.messaging.Calls()
	if s.tables != nil {
		calls = append(calls, s.tables.Calls()...)
	}
	if len(calls) == 0 {
		s.t.Error("the function made no call to AWS")
	}
	for _, call := range calls {
		// IAM authorises a batch call by the plain action.
		if action := call.Service + ":" + strings.TrimSuffix(call.Action, "Batch"); !s.template.allows(s.refs, action, call.Resource) {
			s.t.Errorf("the template's role may not call %s on %s", action, call.Resource)
			return
		}
	}
}

// invoke sends an event that the function must handle.
func (s *stack) invoke(event string) {
	s.t.Helper()
	if result := s.function.Invoke([]byte(event)); result.Error != "" {
		s.t.Fatalf("the event %s failed: %s", event, result.Error)
	}
}

// signal signals the function's own process, which is the emulator's child.
func (s *stack) signal(sig syscall.Signal) {
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, program := range programs {
		if path, _ := os.Readlink(program); path == filepath.Join(s.dir, "bootstrap") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(program)))
			if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
				s.t.Error(err)
			}
		}
	}
}

func (s *stack) send(body, group string) {
	s.t.Helper()
	input := &sqs.SendMessageInput{QueueUrl: new(s.refs["Queue"]), MessageBody: &body}
	if group != "" {
		input.MessageGroupId, input.MessageDeduplicationId = &group, new(rig.Name("message"))
	}
	checked(s.sqs.SendMessage(s.t.Context(), input))(s.t)
}

func (s *stack) receive(url string, hide time.Duration) []sqstypes.Message {
	s.t.Helper()
	return checked(s.sqs.ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: 10, VisibilityTimeout: int32(hide.Seconds()),
		MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"All"},
	}))(s.t).Messages
}

// trigger plays Lambda's SQS trigger for one batch, and reports false if there was none.
func (s *stack) trigger() (rig.Invocation, bool) {
	s.t.Helper()
	messages := s.receive(s.refs["Queue"], s.timeout+time.Second)
	if len(messages) == 0 {
		return rig.Invocation{}, false
	}
	event, source := events.SQSEvent{}, s.arn("Queue")
	for _, m := range messages {
		record := events.SQSMessage{
			MessageId: *m.MessageId, ReceiptHandle: *m.ReceiptHandle, Body: *m.Body, Attributes: m.Attributes,
			MessageAttributes: map[string]events.SQSMessageAttribute{}, EventSource: "aws:sqs", EventSourceARN: source, AWSRegion: rig.Region,
		}
		for name, a := range m.MessageAttributes {
			record.MessageAttributes[name] = events.SQSMessageAttribute{DataType: *a.DataType, StringValue: a.StringValue, BinaryValue: a.BinaryValue}
		}
		event.Records = append(event.Records, record)
	}
	s.invocations++
	result := s.function.Invoke(checked(json.Marshal(event))(s.t))
	if result.Error != "" {
		// This stands for the visibility timeout. An emulator may refuse it for what the function has deleted.
		for _, m := range messages {
			_, _ = s.sqs.ChangeMessageVisibility(s.t.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: new(s.refs["Queue"]), ReceiptHandle: m.ReceiptHandle})
		}
		return result, true
	}
	var response events.SQSEventResponse
	if err := json.Unmarshal(result.Response, &response); err != nil {
		s.t.Fatalf("%v: %s", err, result.Response)
	}
	heeded := slices.Contains(s.template.function().Events["Tasks"].Properties.ResponseTypes, "ReportBatchItemFailures")
	for _, m := range messages {
		if !heeded || !slices.Contains(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: *m.MessageId}) {
			// An emulator may refuse to delete what the function has deleted already.
			_, _ = s.sqs.DeleteMessage(s.t.Context(), &sqs.DeleteMessageInput{QueueUrl: new(s.refs["Queue"]), ReceiptHandle: m.ReceiptHandle})
		}
	}
	return result, true
}

// nextBatch waits for a batch, and returns how its invocation ended.
func (s *stack) nextBatch() (result rig.Invocation) {
	s.t.Helper()
	s.function.Await("a batch", func() (invoked bool) {
		result, invoked = s.trigger()
		return invoked
	})
	return result
}

// runToEnd triggers the function until its queue is empty. No invocation may fail.
func (s *stack) runToEnd() {
	s.t.Helper()
	s.function.Await("an empty queue", func() bool {
		result, invoked := s.trigger()
		if result.Error != "" {
			s.t.Fatalf("an invocation failed: %s", result.Error)
		}
		return !invoked && s.depth("Queue") == 0
	})
}
