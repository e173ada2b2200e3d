package dynamoledger

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// itemVersion is the format of the items that this package reads and writes.
const itemVersion = 1

// An item's attributes. The conditions in ledger.go name some of them too.
const (
	// The task's key is in the partition key, so that a busy queue spreads over the whole table.
	attrID       = "id"    // "task#" and the key, or "pause"
	attrQueue    = "queue" // the sort key
	attrVersion  = "version"
	attrRevision = "revision"
	attrStatus   = "status"
	attrMessage  = "message"    // state, body, attributes and native part
	attrExpires  = "expires_ms" // when a finished task counts as gone
	attrTTL      = "ttl"        // the same in whole seconds, for DynamoDB
	attrPaused   = "paused"
)

const (
	// DynamoDB takes 400 KiB. This leaves room for the keys, which it limits to 3 KiB, and the other attributes.
	maxMessage = 396 << 10
	// This leaves room for the lengths of some 5,000 message attributes.
	maxEntry = 380 << 10
)

type item map[string]types.AttributeValue

func taskAddress(queue, key string) item {
	return item{attrID: text("task#" + key), attrQueue: text(queue)}
}

func pauseAddress(queue string) item { return item{attrID: text("pause"), attrQueue: text(queue)} }

func pauseItem(queue string, paused bool) item {
	it := pauseAddress(queue)
	it[attrVersion], it[attrPaused] = number(itemVersion), &types.AttributeValueMemberBOOL{Value: paused}
	return it
}

func (it item) paused() bool {
	v, ok := it[attrPaused].(*types.AttributeValueMemberBOOL)
	return ok && v.Value
}

func taskItem(queue string, e afresh.Entry) (item, error) {
	if e.Size() > maxEntry {
		return nil, fmt.Errorf("%w: the task takes %d bytes, and the limit is %d: store a reference to the payload", afresh.ErrTooLarge, e.Size(), maxEntry)
	}
	message := make([]byte, 0, e.Size()+64)
	message = wire.AppendBytes(wire.AppendBytes(message, e.State), e.Body)
	message = wire.AppendBytes(wire.AppendAttributes(message, e.Attributes), e.Native)
	if len(message) > maxMessage {
		return nil, fmt.Errorf("%w: with its %d attributes the task takes %d bytes, and the limit is %d: use fewer",
			afresh.ErrTooLarge, len(e.Attributes), len(message), maxMessage)
	}
	it := taskAddress(queue, e.Key)
	it[attrVersion], it[attrRevision] = number(itemVersion), number(e.Revision)
	it[attrStatus], it[attrMessage] = text(string(e.Status)), &types.AttributeValueMemberB{Value: message}
	if !e.Expires.IsZero() { // both round up, so that a key is never forgotten early
		it[attrExpires] = number(e.Expires.Add(time.Millisecond - 1).UnixMilli())
		it[attrTTL] = number(e.Expires.Add(time.Second - 1).Unix())
	}
	return it, nil
}

func (it item) entry(key string) (afresh.Entry, error) {
	revision, revisionErr := it.number(attrRevision)
	status, hasStatus := it[attrStatus].(*types.AttributeValueMemberS)
	message, hasMessage := it[attrMessage].(*types.AttributeValueMemberB)
	if revisionErr != nil || !hasStatus || !hasMessage {
		return afresh.Entry{}, wire.ErrDamaged
	}
	e := afresh.Entry{Key: key, Revision: revision, Status: afresh.State(status.Value)}
	if it[attrExpires] != nil {
		ms, err := it.number(attrExpires)
		if err != nil {
			return afresh.Entry{}, err
		}
		e.Expires = time.UnixMilli(int64(ms))
	}
	r := wire.NewReader(message.Value)
	e.State, e.Body, e.Attributes, e.Native = r.Bytes(), r.Bytes(), wire.Attributes[afresh.Attributes](&r), r.Bytes()
	return e, r.Err()
}

// checkVersion accepts an item in this package's format, or none.
func (it item) checkVersion() error {
	version, err := it.number(attrVersion)
	switch {
	case len(it) == 0 || version == itemVersion:
		return nil
	case err != nil:
		return errors.New("the item has no version, so afresh did not write it: give afresh a table of its own")
	}
	return fmt.Errorf("the item has format %d, and this afresh reads format %d: upgrade afresh", version, itemVersion)
}

func (it item) number(name string) (uint64, error) {
	if v, ok := it[name].(*types.AttributeValueMemberN); ok {
		if n, err := strconv.ParseUint(v.Value, 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, wire.ErrDamaged
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number[N int | int64 | uint64](n N) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
}
