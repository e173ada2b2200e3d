package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/afresh-retry/afresh/dynamoledger"
)

func (e *exam) table(ctx context.Context) {
	name := e.job.Ledger.Table
	s := e.subject("table " + nameIn(name))
	client, err := e.aws.DynamoDB(ctx, e.job)
	if err != nil {
		s.failed(Unchecked, "dynamodb:DescribeTable", err)
		return
	}
	described, err := ask(ctx, client.DescribeTable, &dynamodb.DescribeTableInput{TableName: &name})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		s.problem("missing", "it does not exist in "+client.Options().Region, runSetup)
		return
	}
	if err != nil {
		s.failed(e.ifDenied(), "dynamodb:DescribeTable", err)
	} else if described.Table != nil {
		e.tableARN = aws.ToString(described.Table.TableArn)
		e.checkLedger(ctx, s, client)
	}
	checkTTL(ctx, s, client, name)
}

// checkLedger opens the table and reads from it, as a worker does.
func (e *exam) checkLedger(ctx context.Context, s *subject, client *dynamodb.Client) {
	ledger, err := dynamoledger.Open(ctx, client, e.job.Ledger.Table)
	if _, called := errors.AsType[*smithy.OperationError](err); called {
		s.failed(e.ifDenied(), "dynamodb:DescribeTable", err)
	} else if err != nil {
		s.problem("table-keys", err.Error(), "use a table with the partition key id and the sort key queue, both strings")
	} else if _, err := ledger.Paused(ctx, e.job.Queue.Name); err != nil {
		s.failed(e.ifDenied(), "dynamodb:GetItem", err)
	}
}

func checkTTL(ctx context.Context, s *subject, client *dynamodb.Client, table string) {
	const attribute = "ttl"
	out, err := ask(ctx, client.DescribeTimeToLive, &dynamodb.DescribeTimeToLiveInput{TableName: &table})
	if err != nil {
		s.failed(Unchecked, "dynamodb:DescribeTimeToLive", err)
		return
	}
	switch ttl := out.TimeToLiveDescription; {
	case ttl == nil, ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabled && ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabling:
		s.warn("ttl", "its TTL is off, so finished keys are never removed", "run `afresh setup`, or turn TTL on for the attribute "+attribute)
	case aws.ToString(ttl.AttributeName) != attribute:
		s.warn("ttl", fmt.Sprintf("its TTL is on the attribute %q, so finished keys are never removed", aws.ToString(ttl.AttributeName)),
			"turn TTL off, and on again for the attribute "+attribute)
	}
}
