package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh/internal/awsconn"
	"github.com/afresh-retry/afresh/internal/batch"
	"github.com/afresh-retry/afresh/internal/workload"
)

const ceilingReceivers = 24

// An sqsCeiling shows what the SDK and the emulator allow. It makes only the needed calls, through afresh's batcher,
// and a message carries only its attempt's number: there is no key, history, heartbeat or time-out.
type sqsCeiling struct {
	plainQueue
	sends   *batch.Batcher[types.SendMessageBatchRequestEntry]
	deletes *batch.Batcher[types.DeleteMessageBatchRequestEntry]
	workers errgroup.Group
	cancel  context.CancelFunc
}

func newSQSCeiling(a *amazon) workload.System {
	c := &sqsCeiling{plainQueue: a.plainQueue(awsconn.Fit(a.sqs.Options().HTTPClient))}
	c.sends = batch.New(batch.Limits{}, func(ctx context.Context, entries []types.SendMessageBatchRequestEntry, _ []error) error {
		for i := range entries {
			entries[i].Id = new(strconv.Itoa(i))
		}
		out, err := c.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &c.url, Entries: entries})
		if err != nil {
			return err
		}
		return noneRefused(out.Failed)
	})
	c.deletes = batch.New(batch.Limits{}, func(ctx context.Context, entries []types.DeleteMessageBatchRequestEntry, _ []error) error {
		for i := range entries {
			entries[i].Id = new(strconv.Itoa(i))
		}
		out, err := c.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &c.url, Entries: entries})
		if err != nil {
			return err
		}
		return noneRefused(out.Failed)
	})
	return c
}

func noneRefused(refused []types.BatchResultErrorEntry) error {
	if len(refused) > 0 {
		return fmt.Errorf("SQS refused an entry: %s", *refused[0].Code)
	}
	return nil
}

func (c *sqsCeiling) Start(ctx context.Context, s workload.Spec, t *workload.Tally) error {
	var receiving context.Context
	receiving, c.cancel = context.WithCancel(ctx)
	for range ceilingReceivers {
		c.workers.Go(func() error {
			for {
				out, err := c.client.ReceiveMessage(receiving, &sqs.ReceiveMessageInput{
					QueueUrl: &c.url, MaxNumberOfMessages: 10, WaitTimeSeconds: 20, MessageAttributeNames: []string{"attempt"},
				})
				if receiving.Err() != nil {
					return nil
				} else if err != nil {
					t.Fail(err)
					return nil
				}
				for i := range out.Messages {
					c.workers.Go(func() error {
						t.Fail(c.handle(ctx, &out.Messages[i], s.Wait, t))
						return nil
					})
				}
			}
		})
	}
	return nil
}

func (c *sqsCeiling) handle(ctx context.Context, m *types.Message, wait time.Duration, t *workload.Tally) error {
	attempt, err := strconv.Atoi(*m.MessageAttributes["attempt"].StringValue)
	if err != nil {
		return err
	}
	payload, err := base64.StdEncoding.DecodeString(*m.Body)
	if err == nil && t.Attempt(payload, attempt) != nil {
		err = c.send(ctx, m.Body, attempt+1, wait)
	}
	if err != nil {
		return err
	}
	return c.deletes.Do(ctx, types.DeleteMessageBatchRequestEntry{ReceiptHandle: m.ReceiptHandle}, 0, false)
}

func (c *sqsCeiling) send(ctx context.Context, body *string, attempt int, wait time.Duration) error {
	return c.sends.Do(ctx, types.SendMessageBatchRequestEntry{
		MessageBody: body, DelaySeconds: int32(wait / time.Second),
		MessageAttributes: map[string]types.MessageAttributeValue{
			"attempt": {DataType: new("String"), StringValue: new(strconv.Itoa(attempt))},
		},
	}, 0, attempt == 1)
}

func (c *sqsCeiling) Add(ctx context.Context, _ string, payload []byte) error {
	return c.send(ctx, new(base64.StdEncoding.EncodeToString(payload)), 1, 0)
}

func (c *sqsCeiling) Stop() error {
	c.cancel()
	return c.workers.Wait()
}
