// Command lambda is a minimal Lambda function that gives the messages of an SQS queue back-off.
//
// Build it for the provided.al2023 runtime:
//
//	GOOS=linux GOARCH=arm64 CGO_ENABLED=0 go build -tags lambda.norpc -trimpath -ldflags=-s -o bootstrap ./examples/lambda
//
// Give the function the queue as its trigger, RecursiveLoop: Allow, and the variables QUEUE (a name, URL or ARN)
// and AFRESH_RECURSIVE_LOOP=Allow.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/lambdaretry"
	"github.com/afresh-retry/afresh/sqsqueue"
)

type order struct {
	ID      string `json:"id"`
	InStock bool   `json:"inStock"`
}

func ship(_ context.Context, t afresh.Task[order]) error {
	if !t.Payload.InStock {
		return errors.New("out of stock") // tried again after the next wait
	}
	log.Printf("shipped order %q at attempt %d", t.Payload.ID, t.Attempt)
	return nil
}

func main() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	queue, err := sqsqueue.Open(ctx, sqs.NewFromConfig(cfg), os.Getenv("QUEUE"), sqsqueue.Options{})
	if err != nil {
		log.Fatal(err)
	}
	job, err := afresh.NewJob(queue, afresh.Retry[order]{
		Schedule: afresh.MustParseSchedule("1m x2, 10m x2, 2h x36"),
		Handle:   ship,
	})
	if err != nil {
		log.Fatal(err)
	}
	lambda.Start(lambdaretry.Handler(job.Engine))
}
