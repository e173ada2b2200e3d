package awsconn_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/dynamoledger"
	"github.com/afresh-retry/afresh/internal/awsconn"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/snsretry"
	"github.com/afresh-retry/afresh/sqsqueue"
)

// A burst has so many calls in flight.
const bursts, atOnce = 6, 40

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dialling returns the SDK's own HTTP client, with each new connection passed through wrap.
func dialling(wrap func(net.Conn) net.Conn) aws.HTTPClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return wrap(conn), err
		}
	})
}

// wantReuse gives open the SDK's own HTTP client, and checks that later bursts find the connections of earlier ones.
func wantReuse(t *testing.T, em *rig.Emulator, open func(aws.Config) (burst func())) {
	t.Helper()
	var dials atomic.Int64
	cfg := em.Config()
	cfg.HTTPClient = dialling(func(conn net.Conn) net.Conn {
		dials.Add(1)
		return conn
	})
	burst := open(cfg)
	for range bursts {
		var arrived sync.WaitGroup
		arrived.Add(atOnce)
		em.Inject(func(rig.Call) rig.Fault {
			arrived.Done()
			arrived.Wait()
			return rig.Fault{Status: http.StatusBadRequest, Code: "InvalidParameter"}
		})
		burst()
	}
	// It takes 50, and the SDK's pool 190. The margin lets a slow machine lose the wide pool once.
	if n := dials.Load(); n < atOnce || n > 3*atOnce {
		t.Errorf("%d bursts of %d calls opened %d connections", bursts, atOnce, n)
	}
}

func together(call func()) (burst func()) {
	return func() {
		var calls sync.WaitGroup
		for range atOnce {
			calls.Go(call)
		}
		calls.Wait()
	}
}

func TestAQueueKeepsItsConnections(t *testing.T) {
	t.Parallel()
	wantReuse(t, rig.Fauxqs(t), func(cfg aws.Config) func() {
		client, name := sqs.NewFromConfig(cfg), rig.Name("pool")
		_, err := sqsqueue.Create(t.Context(), client, name, sqsqueue.Options{})
		check(t, err)
		queue, err := sqsqueue.Open(t.Context(), client, name, sqsqueue.Options{})
		check(t, err)
		return together(func() { _, _ = queue.Receive(t.Context(), 1, false) })
	})
}

func TestALedgerKeepsItsConnections(t *testing.T) {
	t.Parallel()
	wantReuse(t, rig.Dynalite(t), func(cfg aws.Config) func() {
		client, name := dynamodb.NewFromConfig(cfg), rig.Name("pool")
		_, err := dynamoledger.Create(t.Context(), client, name)
		check(t, err)
		ledger, err := dynamoledger.Open(t.Context(), client, name)
		check(t, err)
		return together(func() { _, _ = ledger.Paused(t.Context(), "orders") })
	})
}

func TestARepublisherKeepsItsConnections(t *testing.T) {
	t.Parallel()
	wantReuse(t, rig.Fauxqs(t), func(cfg aws.Config) func() {
		var topics []string
		for i := range atOnce {
			topics = append(topics, fmt.Sprintf("arn:aws:sns:%s:123456789012:topic%d", rig.Region, i))
		}
		queue := afreshtest.NewBroker(afresh.Traits{Name: "sns_retry"})
		job, err := snsretry.NewRepublisher(queue, snsretry.Republisher{
			Client: sns.NewFromConfig(cfg), Topics: topics, Schedule: afresh.After(0), Options: afresh.Options{Logger: slog.New(slog.DiscardHandler)},
		})
		check(t, err)
		return func() {
			for _, topic := range topics {
				check(t, queue.Send(t.Context(), afresh.Message{Body: []byte("order"), Attributes: afresh.Attributes{
					"SnsTopicArn":    {Type: "String", Value: topic},
					"application_id": {Type: "String", Value: "billing"},
					"retry_attempt":  {Type: "String", Value: "1"},
				}}))
			}
			check(t, job.Drain(t.Context()))
		}
	})
}

func TestHeadersLeaveWithTheBody(t *testing.T) {
	t.Parallel()
	var writes atomic.Int64
	em := rig.Fauxqs(t)
	client := sqs.NewFromConfig(em.Config(), func(o *sqs.Options) {
		o.HTTPClient = awsconn.Fit(dialling(func(conn net.Conn) net.Conn { return counted{conn, &writes} }))
	})
	queue, err := client.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new(rig.Name("piece"))})
	check(t, err)
	body := strings.Repeat("x", 2000)
	_, err = client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: queue.QueueUrl, MessageBody: &body})
	check(t, err) // the SDK has compared the body's checksum
	if n := writes.Load(); n != 2 {
		t.Errorf("two requests took %d writes", n)
	}
}

type counted struct {
	net.Conn
	writes *atomic.Int64
}

func (c counted) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}
