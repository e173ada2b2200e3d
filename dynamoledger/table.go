package dynamoledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/afresh-retry/afresh/internal/awsconn"
)

// createTimeout limits the whole of Create. A new table is usually ready in seconds.
const createTimeout = 5 * time.Minute

// Open returns the ledger in a table, given by name or ARN, once it has checked the table's keys.
func Open(ctx context.Context, client *dynamodb.Client, table string) (*Ledger, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	given := client.Options() // New would replace its protocol
	client = dynamodb.New(given, func(o *dynamodb.Options) { o.HTTPClient, o.Protocol = awsconn.Fit(given.HTTPClient), given.Protocol })
	l := &Ledger{client: client, table: table}
	out, err := client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table})
	if err == nil {
		err = checkKeys(out.Table)
	}
	if err != nil {
		return nil, l.failed("open", err)
	}
	return l, nil
}

// Create makes a ledger's table, billed on demand, unless it exists. It returns when the table is ready and
// its TTL is on, so calling it again completes a call that was cut short.
func Create(ctx context.Context, client *dynamodb.Client, table string) (created bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	l := &Ledger{client: client, table: table}
	if _, err = Open(ctx, client, table); isMissing(err) {
		created, err = l.createTable(ctx)
		err = l.failed("create", err)
	}
	if err != nil {
		return false, err
	}
	return created, l.failed("set up", l.makeReady(ctx))
}

func (l *Ledger) createTable(ctx context.Context) (created bool, err error) {
	_, err = l.client.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:   &l.table,
		BillingMode: types.BillingModePayPerRequest,
		KeySchema: []types.KeySchemaElement{
			{AttributeName: new(attrID), KeyType: types.KeyTypeHash},
			{AttributeName: new(attrQueue), KeyType: types.KeyTypeRange},
		},
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: new(attrID), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: new(attrQueue), AttributeType: types.ScalarAttributeTypeS},
		},
	})
	if _, raced := errors.AsType[*types.ResourceInUseException](err); raced {
		return false, nil
	}
	return err == nil, err
}

// makeReady waits for the table, and turns its TTL on.
func (l *Ledger) makeReady(ctx context.Context) error {
	waiter := dynamodb.NewTableExistsWaiter(l.client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 250*time.Millisecond, 2*time.Second
	})
	if err := waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &l.table}, createTimeout); err != nil {
		return err
	}
	if on, err := l.hasTTL(ctx); on || err != nil {
		return err
	}
	_, err := l.client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName:               &l.table,
		TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new(attrTTL), Enabled: new(true)},
	})
	if err != nil {
		// DynamoDB refuses to turn on what another call has turned on meanwhile.
		if on, _ := l.hasTTL(ctx); on {
			return nil
		}
	}
	return err
}

func (l *Ledger) hasTTL(ctx context.Context) (bool, error) {
	out, err := l.client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &l.table})
	if err != nil {
		return false, err
	}
	ttl := out.TimeToLiveDescription
	if ttl == nil || ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabled && ttl.TimeToLiveStatus != types.TimeToLiveStatusEnabling {
		return false, nil
	}
	if name := aws.ToString(ttl.AttributeName); name != attrTTL {
		return false, fmt.Errorf("its TTL attribute is %q, so finished keys would never be removed: change it to %q", name, attrTTL)
	}
	return true, nil
}

func checkKeys(table *types.TableDescription) error {
	if table == nil {
		return errors.New("the reply describes no table: check the endpoint")
	}
	kinds := map[string]types.ScalarAttributeType{}
	for _, a := range table.AttributeDefinitions {
		kinds[aws.ToString(a.AttributeName)] = a.AttributeType
	}
	var keys []string // the partition key comes first
	for _, k := range table.KeySchema {
		name := aws.ToString(k.AttributeName)
		keys = append(keys, fmt.Sprintf("%s (%s)", name, kinds[name]))
	}
	if want := []string{attrID + " (S)", attrQueue + " (S)"}; !slices.Equal(keys, want) {
		return fmt.Errorf("its keys are %v, and a ledger's are %v: choose a new name, and create that table with `afresh setup`", keys, want)
	}
	return nil
}
