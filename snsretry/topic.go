package snsretry

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/smithy-go"

	"github.com/afresh-retry/afresh/internal/batch"
)

// batchBytes is a topic's default limit on a message, which also holds for a whole batch.
const batchBytes = 256 << 10

// A topic gathers retries into PublishBatch calls.
type topic struct {
	client      Client
	arn, region string
	batcher     *batch.Batcher[retry]
}

func newTopic(client Client, arn string) *topic {
	t := &topic{client: client, arn: arn, region: strings.Split(arn, ":")[3]}
	t.batcher = batch.New(batch.Limits{Bytes: batchBytes}, t.send)
	return t
}

func (t *topic) publish(ctx context.Context, r retry) error {
	return t.batcher.Do(ctx, r, r.size(), false)
}

// send gives each retry its own result. SNS refuses a whole call over one bad entry, so each then goes alone.
func (t *topic) send(ctx context.Context, retries []retry, failed []error) error {
	err := t.call(ctx, retries, failed)
	if len(retries) == 1 || !refused(err) {
		return err
	}
	var calls sync.WaitGroup
	for i := range retries {
		calls.Go(func() {
			if err := t.call(ctx, retries[i:i+1], failed[i:i+1]); err != nil {
				failed[i] = err
			}
		})
	}
	calls.Wait()
	return nil
}

func (t *topic) call(ctx context.Context, retries []retry, failed []error) error {
	input := &sns.PublishBatchInput{TopicArn: &t.arn}
	for i := range retries {
		input.PublishBatchRequestEntries = append(input.PublishBatchRequestEntries, retries[i].entry(strconv.Itoa(i)))
	}
	output, err := t.client.PublishBatch(ctx, input, func(o *sns.Options) { o.Region = t.region })
	if err != nil {
		return err
	}
	results := map[string]error{}
	for _, entry := range output.Successful {
		results[aws.ToString(entry.Id)] = nil
	}
	for _, entry := range output.Failed {
		fault := &smithy.GenericAPIError{Code: aws.ToString(entry.Code), Message: aws.ToString(entry.Message)}
		if results[aws.ToString(entry.Id)] = fault; entry.SenderFault && !throttled(fault) && !strings.HasPrefix(fault.Code, "KMS") {
			results[aws.ToString(entry.Id)] = refusal{fault}
		}
	}
	for i := range retries {
		var answered bool
		if failed[i], answered = results[strconv.Itoa(i)]; !answered {
			failed[i] = errors.New("the answer from SNS left the message out")
		}
	}
	return nil
}

// A refusal is the failure of one entry, for which SNS blames the entry.
type refusal struct{ error }

// refusals are the codes that blame the message or its topic. All else, a missing permission too, may pass.
var refusals = []string{
	"InvalidParameter", "ParameterValueInvalid", "InvalidParameterValue", "BatchRequestTooLong",
	"ValidationError", "ValidationException", "NotFound",
}

func refused(err error) bool {
	return errors.As(err, &refusal{}) || slices.Contains(refusals, code(err))
}

func throttled(err error) bool { return strings.Contains(code(err), "Throttl") }

func code(err error) string {
	if fault, ok := errors.AsType[smithy.APIError](err); ok {
		return fault.ErrorCode()
	}
	return ""
}
