//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A clinic is moto, on which a test sets up what doctor is to examine. Doctor may only read.
type clinic struct {
	*site
	aws      *rig.Emulator
	sqs      *sqs.Client
	sns      *sns.Client
	dynamodb *dynamodb.Client
}

func newClinic(t *testing.T) *clinic {
	t.Parallel()
	own := rig.Moto(t).Config()
	c := &clinic{aws: rig.Moto(t), sqs: sqs.NewFromConfig(own), sns: sns.NewFromConfig(own), dynamodb: dynamodb.NewFromConfig(own)}
	c.site = newSite(t, "", c.aws.Env()...)
	t.Cleanup(func() {
		for action := range c.aws.Counts() {
			if !slices.ContainsFunc([]string{"Get", "List", "Describe"}, func(verb string) bool { return strings.HasPrefix(action, verb) }) {
				t.Errorf("doctor called %s", action)
			}
		}
	})
	return c
}

const retentionOf = "MessageRetentionPeriod"

// queues creates a queue and its dead-letter queue, which are sound but for these attributes, and returns the first's name and URL.
func (c *clinic) queues(suffix string, work, dead []string) (name, url string) {
	name = rig.Name("work")
	createQueue(c.t, c.sqs, name+"-dead"+suffix, append([]string{retentionOf, "1209600"}, dead...)...)
	return name + suffix, createQueue(c.t, c.sqs, name+suffix, work...)
}

func (c *clinic) redrive(suffix string, receives string) []string {
	target := queueAttributes(c.t, c.sqs, createQueue(c.t, c.sqs, rig.Name("elsewhere")+suffix))["QueueArn"]
	return []string{"RedrivePolicy", fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": %s}`, target, receives)}
}

func TestDoctorChecksQueues(t *testing.T) {
	c := newClinic(t)
	for _, q := range []struct {
		suffix, schedule string
		work, dead       []string
		code             int
		want             []string
		says             string
	}{
		{schedule: "20d x3"},
		{suffix: ".fifo", schedule: "1d x3"},
		{suffix: ".fifo", schedule: "1d x4", code: 7, want: []string{"problem retention queue"}, says: "1209600"},
		{suffix: ".fifo", schedule: "20d", code: 7, want: []string{"problem retention queue"}, says: "standard queue"},
		{schedule: "2h", work: []string{retentionOf, "600"}, code: 7, want: []string{"problem retention queue"}, says: "hops"},
		{schedule: "2h", work: []string{retentionOf, "86400"}, dead: []string{retentionOf, "345600"},
			want: []string{"warning retention queue", "warning retention dead-letter queue"}, says: "for 4d"},
		{suffix: ".fifo", schedule: "1m", work: c.redrive(".fifo", "100"), code: 7, want: []string{"problem redrive queue"}, says: "remove its RedrivePolicy"},
		{schedule: "1m", work: c.redrive("", `"2"`), code: 7, want: []string{"problem redrive queue"}, says: "maxReceiveCount of 2"},
		{schedule: "1m", work: c.redrive("", "10"), want: []string{"warning redrive queue"}, says: "`dead: elsewhere"},
		{schedule: "1m", dead: append(c.redrive("", "10"), retentionOf, "3600", "MaximumMessageSize", "1024"), code: 7,
			want: []string{"problem retention dead-letter", "problem redrive dead-letter", "problem message-size dead-letter"}, says: "only 1024 bytes"},
	} {
		name, _ := c.queues(q.suffix, q.work, q.dead)
		c.write("afresh.yaml", oneJob("queue: sqs://"+name, "ledger: local", "schedule: "+q.schedule, delivers))
		contains(t, c.diagnoses(q.code, nil, q.want...), q.says)
	}
	if _, err := os.Stat(filepath.Join(c.dir, "afresh-data")); err == nil {
		t.Error("doctor made the data folder")
	}
}

func TestDoctorChecksTablesAndPermissions(t *testing.T) {
	c := newClinic(t)
	queue, _ := c.queues("", nil, nil)
	withTable := func(change func(*samProperties)) {
		name, table := rig.Name("ledger"), readTemplate(t, "poller").Resources["Ledger"].Properties
		change(&table)
		createTable(t, c.dynamodb, name, table)
		c.write("afresh.yaml", oneJob("queue: sqs://"+queue, "ledger: dynamodb://"+name))
	}
	withTable(func(p *samProperties) { p.TimeToLive.Attribute = "expiry" })
	contains(t, c.diagnoses(0, nil, "warning ttl table"), `"expiry"`)
	withTable(func(p *samProperties) {
		p.KeySchema, p.AttributeDefinitions, p.TimeToLive.Enabled = p.KeySchema[:1], p.AttributeDefinitions[:1], false
	})
	contains(t, c.diagnoses(7, nil, "problem table-keys table", "warning ttl table"), "sort key queue", "TTL is off")

	withTable(func(*samProperties) {})
	c.aws.Inject(func(call rig.Call) rig.Fault {
		if call.Action == "GetItem" || call.Action == "DescribeTimeToLive" || call.Action == "GetQueueAttributes" && call.Resource == queue {
			return rig.Fault{Status: http.StatusForbidden, Code: "AccessDeniedException"}
		}
		return rig.Fault{}
	})
	contains(t, c.diagnoses(7, nil, "problem permission queue", "problem permission table", "unchecked permission table"),
		"allow sqs:GetQueueAttributes", "allow dynamodb:GetItem", "allow dynamodb:DescribeTimeToLive")
}

func TestDoctorGoesOnPastWhatIsMissing(t *testing.T) {
	c := newClinic(t)
	c.refuses(3, words("doctor"), "afresh init")
	c.write("afresh.yaml", `jobs:
  away: {queue: "amqp://me:s3cret@`+rig.Addr(0)+`/?queue=away"}
  lost: {queue: "sqs://nowhere", ledger: "dynamodb://nowhere"}
  here: {schedule: 1m, deliver: {exec: [no-such-program]}}
  odd: {queue: "sqs://odd", schedule: 1m, republish: {topics: ["arn:aws:sns:us-east-1:123456789012:nowhere"]}}
`)
	c.diagnoses(7, nil, "unchecked connection broker",
		"problem missing queue nowhere", "problem missing dead-letter queue nowhere-dead", "problem missing table nowhere",
		"problem command", "problem missing queue odd", "problem missing dead-letter", "problem missing topic nowhere")
	r := c.try("", "doctor")
	contains(t, r.stdout, "Job lost\n  problem    queue nowhere\n", "Fix: create it with `afresh setup`", "  ok         embedded store\n")
	contains(t, r.stderr, "7 problems, 0 warnings, 1 unchecked")
}

func TestDoctorChecksSubscriptions(t *testing.T) {
	c := newClinic(t)
	retries, _ := c.queues("", nil, nil)
	newTopic := func() string {
		return *checked(c.sns.CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new(rig.Name("orders"))}))(t).TopicArn
	}
	subscribe := func(topic, protocol, endpoint string, attributes map[string]string) {
		checked(c.sns.Subscribe(t.Context(), &sns.SubscribeInput{TopicArn: &topic, Protocol: &protocol, Endpoint: &endpoint, Attributes: attributes}))(t)
	}
	republisher := func(topic string) string {
		return oneJob("queue: sqs://"+retries, "schedule: 1m", `republish: {topics: ["`+topic+`"]}`)
	}
	filtered := func(policy string) map[string]string { return map[string]string{"FilterPolicy": policy} }
	raw := map[string]string{"RawMessageDelivery": "true"}
	const function, byKind = "arn:aws:lambda:us-east-1:123456789012:function:billing", `{"kind": ["order"]}`
	inbox := queueAttributes(t, c.sqs, createQueue(t, c.sqs, rig.Name("inbox")))["QueueArn"]
	c.write("policy.json", byKind)

	for _, s := range []struct {
		protocol, endpoint string
		attributes         map[string]string
		code               int
		want               []string
	}{
		{"lambda", function, nil, 0, nil},
		{"lambda", function, filtered(byKind), 7, []string{"problem filter subscription of lambda billing to orders"}},
		{"lambda", function, filtered(c.do("filter-policy", "billing", "--merge", "policy.json")), 0, nil}, // the fix that doctor names
		{"lambda", function, filtered(c.do("filter-policy", "billing")), 0, []string{"warning filter-exists"}},
		{"lambda", function, filtered(`{"application_id": [{"exists": false}], "kind": ["order"]}`), 7, []string{"problem filter"}},
		{"lambda", function, filtered(`{"retry_attempt": ["1", "2"]}`), 7, []string{"problem filter"}},
		{"lambda", function, map[string]string{"FilterPolicy": `{"order": {"kind": ["gift"]}}`, "FilterPolicyScope": "MessageBody"}, 0, nil},
		{"sqs", inbox, filtered(byKind), 0, []string{"warning filter"}},
		{"sqs", inbox, raw, 0, []string{"warning raw-delivery"}},
		{"http", "http://me:s3cret@" + rig.Addr(0) + "/s3cret", raw, 7, []string{"problem raw-delivery subscription of http://127.0.0.1"}},
	} {
		topic := newTopic()
		subscribe(topic, s.protocol, s.endpoint, s.attributes)
		c.write("afresh.yaml", republisher(topic))
		c.diagnoses(s.code, nil, s.want...)
	}

	// A job's own subscription is found through its queue's policy.
	topic := newTopic()
	name, url := c.queues("", []string{"Policy", `{"Statement": [{"Effect": "Allow", "Principal": {"Service": "sns.amazonaws.com"},
		"Action": "sqs:SendMessage", "Condition": {"ArnEquals": {"aws:SourceArn": "` + topic + `"}}}]}`}, nil)
	subscribe(topic, "sqs", queueAttributes(t, c.sqs, url)["QueueArn"], raw)
	c.write("afresh.yaml", republisher(topic)+"  fed: {queue: \"sqs://"+name+"\", schedule: 1m, "+delivers+"}\n")
	contains(t, c.diagnoses(0, nil, "warning raw-delivery subscription of sqs "+name, "warning foreign-retries"), "more than 10 attributes")
}
