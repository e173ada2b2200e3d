package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"

	"github.com/afresh-retry/afresh/internal/config"
)

// AWS makes clients from the SDK's usual chain of settings, which it reads on first use. The zero value is ready to use.
type AWS struct {
	// OnRequest is as in [Options].
	OnRequest func(job, service, action string)

	mu       sync.Mutex
	byRegion map[string]aws.Config
}

// Config returns the settings for a region or, if that is empty, the usual one.
func (a *AWS) Config(ctx context.Context, region string) (aws.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if cfg, ok := a.byRegion[region]; ok {
		return cfg, nil
	}
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
	if err != nil {
		return cfg, fmt.Errorf("read the AWS settings: %w", err)
	}
	if cfg.Region == "" {
		return cfg, errors.New("no AWS region is set: export AWS_REGION, or name the queue or table by its ARN")
	}
	if a.byRegion == nil {
		a.byRegion = map[string]aws.Config{}
	}
	a.byRegion[region] = cfg
	return cfg, nil
}

// SQS returns a client for the job's queue.
func (a *AWS) SQS(ctx context.Context, job *config.Job) (*sqs.Client, error) {
	cfg, err := a.forJob(ctx, job, job.Queue.Region)
	if err != nil {
		return nil, err
	}
	return sqs.NewFromConfig(cfg, func(o *sqs.Options) {
		// The SDK pays no heed to the host in a queue's URL, and would take an emulator's queue to AWS.
		if o.BaseEndpoint == nil && job.Queue.Endpoint != "" {
			o.BaseEndpoint = &job.Queue.Endpoint
		}
	}), nil
}

// DynamoDB returns a client for the job's ledger. A table is looked for beside its queue, so that all workers find the same one.
func (a *AWS) DynamoDB(ctx context.Context, job *config.Job) (*dynamodb.Client, error) {
	cfg, err := a.forJob(ctx, job, cmp.Or(job.Ledger.Region, job.Queue.Region))
	if err != nil {
		return nil, err
	}
	return dynamodb.NewFromConfig(cfg), nil
}

// SNS returns a client for a republish job, in the region of its first topic.
func (a *AWS) SNS(ctx context.Context, job *config.Job) (*sns.Client, error) {
	topic, err := arn.Parse(job.Topics[0])
	if err != nil {
		return nil, err
	}
	cfg, err := a.forJob(ctx, job, topic.Region)
	if err != nil {
		return nil, err
	}
	return sns.NewFromConfig(cfg), nil
}

func (a *AWS) forJob(ctx context.Context, job *config.Job, region string) (aws.Config, error) {
	cfg, err := a.Config(ctx, region)
	if err != nil || a.OnRequest == nil {
		return cfg, err
	}
	count := middleware.FinalizeMiddlewareFunc("afresh.count", func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error,
	) {
		a.OnRequest(job.Name, strings.ToLower(awsmiddleware.GetServiceID(ctx)), awsmiddleware.GetOperationName(ctx))
		return next.HandleFinalize(ctx, in)
	})
	// It goes last, inside the SDK's retries, as each of them is billed.
	last := func(stack *middleware.Stack) error { return stack.Finalize.Add(count, middleware.After) }
	cfg.APIOptions = append([]func(*middleware.Stack) error{last}, cfg.APIOptions...)
	return cfg, nil
}
