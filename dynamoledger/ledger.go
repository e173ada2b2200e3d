// Package dynamoledger keeps an [afresh.Ledger] in a DynamoDB table, so that workers on many hosts
// agree on one verdict per key. Any number of jobs can share a table.
//
// Reads are strongly consistent and writes are conditional, so every worker must use the same region.
// DynamoDB's TTL removes finished keys.
package dynamoledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/afresh-retry/afresh"
)

// callTimeout ends a call on a connection that has gone silent. The SDK would wait for ever.
const callTimeout = 30 * time.Second

// A Ledger is an [afresh.Ledger] in one table. Get one from [Open].
type Ledger struct {
	client *dynamodb.Client
	table  string
}

// Get implements [afresh.Ledger], with one request.
func (l *Ledger) Get(ctx context.Context, queue, key string) (afresh.Entry, error) {
	found, err := l.read(ctx, taskAddress(queue, key))
	if err != nil {
		return afresh.Entry{}, l.failed("read", err)
	}
	if found == nil {
		return afresh.Entry{}, afresh.ErrNotFound
	}
	e, err := found.entry(key)
	if err != nil {
		return afresh.Entry{}, l.failed("read", err)
	}
	// DynamoDB can take days to remove an expired item.
	if !e.Expires.IsZero() && !time.Now().Before(e.Expires) {
		return afresh.Entry{}, afresh.ErrNotFound
	}
	return e, nil
}

// Put implements [afresh.Ledger], with one request.
func (l *Ledger) Put(ctx context.Context, queue string, e afresh.Entry, base uint64) error {
	next, err := taskItem(queue, e)
	if err != nil {
		return l.failed("write", err)
	}
	now := number(time.Now().UnixMilli())
	if base == 0 {
		return l.write(ctx, next, "attribute_not_exists(id) OR (version = :version AND expires_ms <= :now)", item{":now": now})
	}
	return l.write(ctx, next, "version = :version AND revision = :base AND (attribute_not_exists(expires_ms) OR expires_ms > :now)",
		item{":now": now, ":base": number(base)})
}

// MaxEntry implements [afresh.Ledger]. It is 380 KiB.
func (*Ledger) MaxEntry() int { return maxEntry }

// Paused implements [afresh.PauseSwitch].
func (l *Ledger) Paused(ctx context.Context, queue string) (bool, error) {
	found, err := l.read(ctx, pauseAddress(queue))
	if err != nil {
		return false, l.failed("read", err)
	}
	return found.paused(), nil
}

// SetPaused implements [afresh.PauseSwitch].
func (l *Ledger) SetPaused(ctx context.Context, queue string, paused bool) error {
	return l.write(ctx, pauseItem(queue, paused), "attribute_not_exists(id) OR version = :version", item{})
}

// read returns the item at an address, or nil if there is none.
func (l *Ledger) read(ctx context.Context, address item) (item, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := l.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &l.table, Key: address, ConsistentRead: new(true)})
	if err != nil || len(out.Item) == 0 {
		return nil, err
	}
	return out.Item, item(out.Item).checkVersion()
}

// write stores an item if the condition holds. The condition may use values, and must use :version.
func (l *Ledger) write(ctx context.Context, next item, condition string, values item) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	values[":version"] = number(itemVersion)
	_, err := l.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &l.table, Item: next, ConditionExpression: &condition, ExpressionAttributeValues: values,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	})
	if refused, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		if err = item(refused.Item).checkVersion(); err == nil {
			return afresh.ErrStale
		}
	}
	return l.failed("write", err)
}

// failed names the operation in an error, if there is one.
func (l *Ledger) failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	if isMissing(err) {
		return fmt.Errorf("%s DynamoDB table %q: it does not exist in %s: check the name and region, or create it with `afresh setup`: %w",
			operation, l.table, l.client.Options().Region, err)
	}
	return fmt.Errorf("%s DynamoDB table %q: %w", operation, l.table, err)
}

func isMissing(err error) bool {
	_, missing := errors.AsType[*types.ResourceNotFoundException](err)
	return missing
}
