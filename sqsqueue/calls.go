package sqsqueue

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
)

// This file holds SQS's three batch calls. A reply of 200 can still refuse any of the entries.

func (e *endpoint) sendBatch(ctx context.Context, entries []types.SendMessageBatchRequestEntry, failed []error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for i := range entries {
		entries[i].Id = entryID(i)
	}
	out, err := e.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &e.url, Entries: entries})
	if len(entries) > 1 && refusesMessage(err) {
		// SQS refused the whole call for the sake of one entry, and does not say which.
		for i := range entries {
			if err := e.sendBatch(ctx, entries[i:i+1], failed[i:i+1]); err != nil {
				failed[i] = err
			}
		}
		return nil
	}
	if err == nil {
		report(failed, out.Failed, out.Successful, func(s types.SendMessageBatchResultEntry) *string { return s.Id })
	}
	return err
}

func (e *endpoint) deleteBatch(ctx context.Context, entries []types.DeleteMessageBatchRequestEntry, failed []error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for i := range entries {
		entries[i].Id = entryID(i)
	}
	out, err := e.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &e.url, Entries: entries})
	if err == nil {
		report(failed, out.Failed, out.Successful, func(s types.DeleteMessageBatchResultEntry) *string { return s.Id })
	}
	return err
}

func (e *endpoint) changeBatch(ctx context.Context, entries []types.ChangeMessageVisibilityBatchRequestEntry, failed []error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for i := range entries {
		entries[i].Id = entryID(i)
	}
	out, err := e.client.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &e.url, Entries: entries})
	if err == nil {
		report(failed, out.Failed, out.Successful, func(s types.ChangeMessageVisibilityBatchResultEntry) *string { return s.Id })
	}
	return err
}

func entryID(i int) *string { return new(strconv.Itoa(i)) }

var errUnanswered = errors.New("SQS's reply left the entry out")

// report sets each entry's result. Only an entry that the reply lists as successful has succeeded.
func report[S any](results []error, refused []types.BatchResultErrorEntry, successful []S, id func(S) *string) {
	set := func(id *string, result error) {
		if i, err := strconv.Atoi(aws.ToString(id)); err == nil && i >= 0 && i < len(results) {
			results[i] = result
		}
	}
	for i := range results {
		results[i] = errUnanswered
	}
	for _, entry := range successful {
		set(id(entry), nil)
	}
	for _, entry := range refused {
		set(entry.Id, &smithy.GenericAPIError{Code: aws.ToString(entry.Code), Message: aws.ToString(entry.Message)})
	}
}

// refusesMessage reports whether SQS will never take a message. SenderFault does not tell: a missing permission
// is the sender's fault too, and somebody can mend that.
func refusesMessage(err error) bool {
	return hasCode(err, "InvalidParameterValue", "InvalidMessageContents", "MissingParameter",
		"BatchRequestTooLong", "AWS.SimpleQueueService.BatchRequestTooLong")
}

// refusesReceipt reports whether a delete or a change of visibility is not worth repeating.
func refusesReceipt(err error) bool {
	return hasCode(err, "InvalidParameterValue", "ReceiptHandleIsInvalid", "MessageNotInflight", "AWS.SimpleQueueService.MessageNotInflight")
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode())
}
