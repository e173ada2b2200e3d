package dynamoledger_test

import (
	"context"
	"log"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/dynamoledger"
)

// A webhook gives a payment its verdict, while workers on other hosts may be polling for it.
func Example() {
	ctx := context.Background()
	queue := afreshtest.NewBroker(afresh.Traits{Name: "payments"}) // stands in for SQS or RabbitMQ
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}

	ledger, err := dynamoledger.Open(ctx, dynamodb.NewFromConfig(cfg), "afresh")
	if err != nil {
		log.Fatal(err)
	}
	payments, err := afresh.NewPoll(queue, afresh.Poll[string]{
		Schedule: afresh.After(time.Minute, 2*time.Minute, 3*time.Minute),
		Options:  afresh.Options{Ledger: ledger},
	})
	if err != nil {
		log.Fatal(err)
	}

	if err := payments.Resolve(ctx, "txn-42", afresh.Success("paid")); err != nil {
		log.Fatal(err)
	}
}
