package service_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/snsretry"
)

func setUp(t *testing.T, cfg *config.Config) string {
	t.Helper()
	resources, err := service.Setup(t.Context(), cfg)
	must(t, err)
	var lines []string
	for _, r := range resources {
		lines = append(lines, fmt.Sprint(r.Kind, " ", r.Created))
	}
	return strings.Join(lines, ", ")
}

func TestPollOnSQSWithDynamoDB(t *testing.T) {
	queues, tables := rig.Fauxqs(t), rig.Dynalite(t)
	queues.Setenv(t)
	t.Setenv("AWS_ENDPOINT_URL_DYNAMODB", tables.URL)
	partner := newApp(t)
	cfg := load(t, payments, "queue: sqs://"+rig.Name("pay")+"\n    ledger: dynamodb://"+rig.Name("ledger"), partner.url)

	_, err := service.Open(t.Context(), cfg, service.Options{})
	wantError(t, err, "afresh.yaml:3: jobs.payments: ", "afresh setup")
	for _, created := range []bool{true, false} {
		if got := setUp(t, cfg); got != fmt.Sprintf("queue %v, dead-letter queue %[1]v, table %[1]v", created) {
			t.Errorf("Setup gave %s", got)
		}
	}

	var counted sync.Map
	s := work(t, cfg, service.Options{OnRequest: func(job, service, action string) { counted.Store(job+" "+service+" "+action, true) }})
	pollTwoPayments(t, s.Jobs[0], partner)
	for _, request := range []string{"payments sqs ReceiveMessage", "payments dynamodb PutItem"} {
		if _, ok := counted.Load(request); !ok {
			t.Errorf("%s was not counted", request)
		}
	}
	if exists(cfg.Data) {
		t.Error("the embedded store was opened")
	}
}

func TestProcessesShareAFolderAndAPause(t *testing.T) {
	queues := rig.Fauxqs(t)
	queues.Setenv(t)
	app := newApp(t)
	cfg := load(t, "jobs: {a: {queue: 'sqs://%s', schedule: 1h, deliver: {url: '%s/{key}'}}}", rig.Name("orders"), app.url)
	setUp(t, cfg)
	manager, other := open(t, cfg, service.Options{}).Jobs[0], open(t, cfg, service.Options{}).Jobs[0]
	must(t, manager.Pause(t.Context()))
	_, _, err := manager.Add(t.Context(), "k", nil)
	must(t, err)
	if status, err := other.Status(t.Context()); !status.Paused || queues.Counts()["ReceiveMessage"] > 0 {
		t.Errorf("got %+v, %v after %v", status, err, queues.Counts())
	}
	must(t, other.Resume(t.Context()))
	must(t, other.Resume(t.Context()))
	work(t, cfg, service.Options{})
	app.await(t, "map[/k:1]")
}

func TestQueueSaysWhereItIs(t *testing.T) {
	queues := rig.Fauxqs(t)
	queues.Setenv(t)
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	cfg := load(t, `jobs:
  named: {queue: sqs://a}
  arn: {queue: "arn:aws:sqs:eu-west-2:123456789012:b", ledger: dynamodb://afresh}
  emulated: {queue: "%s/000000000000/c"}`, queues.Direct)
	var clients service.AWS
	_, err := clients.SQS(t.Context(), cfg.Jobs[0])
	wantError(t, err, "export AWS_REGION")
	ledger, err := clients.DynamoDB(t.Context(), cfg.Jobs[1])
	if must(t, err); ledger.Options().Region != "eu-west-2" {
		t.Errorf("the ledger is in %s", ledger.Options().Region)
	}

	// This client makes no call.
	t.Setenv("AWS_REGION", "us-east-1")
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")
	client, err := clients.SQS(t.Context(), cfg.Jobs[2])
	if must(t, err); client.Options().BaseEndpoint == nil || *client.Options().BaseEndpoint != queues.Direct {
		t.Error("the endpoint is not the queue's")
	}
}

func TestPollAndRepublishOnRabbitMQ(t *testing.T) {
	node, topics := rig.RabbitMQ(t, rig.RabbitMQ4), rig.Fauxqs(t)
	topics.Setenv(t)
	topic, err := sns.NewFromConfig(topics.Config()).CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new(rig.Name("orders"))})
	must(t, err)
	partner := newApp(t)
	cfg := load(t, payments+"  sns: {queue: %[3]q, schedule: 10ms, republish: {topics: [%[4]q]}}",
		"queue: "+node.URL(rig.Name("pay"))+"\n    ledger: local", partner.url, node.URL(rig.Name("sns_retry")), *topic.TopicArn)
	if got := setUp(t, cfg); !strings.Contains(got, "exchange true") {
		t.Errorf("Setup gave %s", got)
	}
	pollTwoPayments(t, work(t, cfg, service.Options{}).Jobs[0], partner)

	must(t, node.Channel(t).PublishWithContext(t.Context(), snsretry.Exchange, "retry_0", true, false, amqp.Publishing{
		Body: []byte("order 7"), Headers: amqp.Table{"SnsTopicArn": *topic.TopicArn, "application_id": "shop", "retry_attempt": 1, "x-delay": 0},
	}))
	rig.Eventually(t, "the message to be published again", func() bool {
		return slices.ContainsFunc(topics.Calls(), func(c rig.Call) bool { return c.Action == "PublishBatch" && c.Entries[0].Body == "order 7" })
	})
}
