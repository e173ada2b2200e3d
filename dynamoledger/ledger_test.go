package dynamoledger_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest/conformance"
	"github.com/afresh-retry/afresh/dynamoledger"
	"github.com/afresh-retry/afresh/internal/rig"
)

// A fixture is a ledger in a new table.
type fixture struct {
	*dynamoledger.Ledger
	em     *rig.Emulator
	client *dynamodb.Client
	table  string
}

func newFixture(t *testing.T, em *rig.Emulator) fixture {
	t.Helper()
	f := fixture{em: em, client: newClient(em), table: rig.Name("ledger")}
	_, err := dynamoledger.Create(t.Context(), f.client, f.table)
	must(t, err)
	f.Ledger, err = dynamoledger.Open(t.Context(), f.client, f.table)
	must(t, err)
	em.Reset()
	return f
}

// newClient retries as the SDK does by default, but without long waits.
func newClient(em *rig.Emulator) *dynamodb.Client {
	return dynamodb.NewFromConfig(em.Config(), func(o *dynamodb.Options) {
		o.Retryer = retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one that says %q", err, want)
	}
}

func TestConformanceOnDynalite(t *testing.T) {
	t.Parallel()
	conformance.Ledger(t, func(t *testing.T) afresh.Ledger { return newFixture(t, rig.Dynalite(t)).Ledger })
}

func TestConformanceOnMoto(t *testing.T) {
	t.Parallel()
	conformance.Ledger(t, func(t *testing.T) afresh.Ledger { return onMoto{newFixture(t, rig.Moto(t)).Ledger} })
}

// onMoto allows for moto, which measures binary values in base64. DynamoDB counts their bytes.
type onMoto struct{ afresh.Ledger }

func (l onMoto) MaxEntry() int { return l.Ledger.MaxEntry() * 3 / 4 }

// A rawItem is an item in DynamoDB's JSON: values by name, then by type.
type rawItem map[string]struct {
	S, N *string
	B    []byte
	BOOL *bool
}

// samples returns the stored forms of sampleEntry and of a pause, both for the queue "payments".
func samples(t *testing.T) []rawItem {
	t.Helper()
	text, err := os.ReadFile("testdata/items-v1.json")
	must(t, err)
	var items []rawItem
	must(t, json.Unmarshal(text, &items))
	return items
}

var sampleEntry = afresh.Entry{
	Key: "txn-42", Revision: 1<<63 + 7, Status: afresh.Succeeded, Expires: time.UnixMilli(7_000_000_000_250),
	Message: afresh.Message{
		State: []byte{1, 0, 255}, Body: []byte("paid"), Native: []byte{9},
		Attributes: afresh.Attributes{"tenant": {Type: "String", Value: "a"}},
	},
}

func (f fixture) store(t *testing.T, raw rawItem) {
	t.Helper()
	item := map[string]types.AttributeValue{}
	for name, v := range raw {
		switch {
		case v.S != nil:
			item[name] = &types.AttributeValueMemberS{Value: *v.S}
		case v.N != nil:
			item[name] = &types.AttributeValueMemberN{Value: *v.N}
		case v.BOOL != nil:
			item[name] = &types.AttributeValueMemberBOOL{Value: *v.BOOL}
		default:
			item[name] = &types.AttributeValueMemberB{Value: v.B}
		}
	}
	_, err := f.client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &f.table, Item: item})
	must(t, err)
}

func TestReadsStoredItems(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Dynalite(t))
	for _, item := range samples(t) {
		f.store(t, item)
	}
	if got, err := f.Get(t.Context(), "payments", "txn-42"); err != nil || !reflect.DeepEqual(got, sampleEntry) {
		t.Errorf("Get = %+v, %v", got, err)
	}
	if paused, err := f.Paused(t.Context(), "payments"); err != nil || !paused {
		t.Errorf("Paused = %v, %v", paused, err)
	}
	// No emulator serves stale reads, so only the request can show this.
	for _, call := range f.em.Calls() {
		if call.Action == "GetItem" && !strings.Contains(string(call.Raw), `"ConsistentRead":true`) {
			t.Errorf("a read is not consistent: %s", call.Raw)
		}
	}
}

func TestWritesTheStoredFormat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Dynalite(t))
	e := sampleEntry
	e.Expires = e.Expires.Add(-time.Microsecond) // rounds up again
	must(t, f.Put(t.Context(), "payments", e, 0))
	must(t, f.SetPaused(t.Context(), "payments", true))
	for i, want := range samples(t) {
		var sent struct{ Item rawItem }
		raw := f.em.Calls()[i].Raw
		if must(t, json.Unmarshal(raw, &sent)); !reflect.DeepEqual(sent.Item, want) {
			t.Errorf("item %d differs from its sample: %s", i, raw)
		}
	}
}

func TestLeavesNewerItemsAlone(t *testing.T) {
	t.Parallel()
	ctx, f := t.Context(), newFixture(t, rig.Moto(t))
	for _, expires := range []string{"7000000000250", "1"} {
		for _, item := range samples(t) {
			if *item["version"].N = "2"; item["expires_ms"].N != nil {
				*item["expires_ms"].N = expires
			}
			f.store(t, item)
		}
		for _, err := range []error{
			f.Put(ctx, "payments", sampleEntry, 0),
			f.Put(ctx, "payments", sampleEntry, sampleEntry.Revision),
			f.SetPaused(ctx, "payments", false),
		} {
			wantMessage(t, err, "upgrade afresh")
		}
		_, err := f.Get(ctx, "payments", "txn-42")
		wantMessage(t, err, "format 2")
		_, err = f.Paused(ctx, "payments")
		wantMessage(t, err, "format 2")
	}
}

func TestADamagedItemIsNotAMissingOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Dynalite(t))
	for name, want := range map[string]string{"version": "no version", "revision": "damaged", "message": "damaged", "expires_ms": "damaged"} {
		item := samples(t)[0]
		v := item[name]
		v.N, v.B = nil, []byte{6, 1}
		item[name] = v
		f.store(t, item)
		_, err := f.Get(t.Context(), "payments", "txn-42")
		wantMessage(t, err, want)
	}
}

func TestSizeLimits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Dynalite(t))
	for _, c := range []struct {
		attributes, over int
		want             error
	}{{5000, 0, nil}, {0, 1, afresh.ErrTooLarge}, {9000, 0, afresh.ErrTooLarge}} {
		e := sampleEntry
		e.Key, e.Body, e.Attributes = strings.Repeat("k", afresh.MaxKey), nil, afresh.Attributes{}
		for i := range c.attributes {
			e.Attributes[fmt.Sprint(i)] = afresh.Attribute{Type: "String"}
		}
		e.Body = make([]byte, f.MaxEntry()-e.Size()+c.over)
		if err := f.Put(t.Context(), strings.Repeat("q", 1024), e, 0); !errors.Is(err, c.want) {
			t.Errorf("%d attributes and %d bytes over: got error %v, want %v", c.attributes, c.over, err, c.want)
		}
	}
}
