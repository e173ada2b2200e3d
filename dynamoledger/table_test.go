package dynamoledger_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/dynamoledger"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestCreateCompletesAnInterruptedCall(t *testing.T) {
	t.Parallel()
	ctx, em, table := t.Context(), rig.Moto(t), rig.Name("ledger")
	client := newClient(em)
	em.Inject(func(c rig.Call) rig.Fault { return rig.Fault{Throttle: c.Action == "UpdateTimeToLive"} })
	if created, err := dynamoledger.Create(ctx, client, table); !created || err == nil {
		t.Fatalf("interrupted Create = %v, %v", created, err)
	}
	em.Inject(nil)
	em.Reset()
	for range 2 {
		if created, err := dynamoledger.Create(ctx, client, table); created || err != nil {
			t.Fatalf("repeated Create = %v, %v", created, err)
		}
	}
	if got := em.Counts(); got["UpdateTimeToLive"] != 1 || got["CreateTable"] != 0 {
		t.Errorf("requests: %v", got)
	}
	ttl, err := client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &table})
	must(t, err)
	if d := ttl.TimeToLiveDescription; d.TimeToLiveStatus != types.TimeToLiveStatusEnabled || *d.AttributeName != "ttl" {
		t.Errorf("TTL is %s", d.TimeToLiveStatus)
	}
	out, err := client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table})
	if must(t, err); out.Table.BillingModeSummary.BillingMode != types.BillingModePayPerRequest {
		t.Errorf("billing is %s", out.Table.BillingModeSummary.BillingMode)
	}
}

func TestConcurrentCreates(t *testing.T) {
	t.Parallel()
	client, table := newClient(rig.Moto(t)), rig.Name("ledger")
	var creators sync.WaitGroup
	var made atomic.Int32
	for range 4 {
		creators.Go(func() {
			if created, err := dynamoledger.Create(t.Context(), client, table); err != nil {
				t.Error(err)
			} else if created {
				made.Add(1)
			}
		})
	}
	if creators.Wait(); made.Load() != 1 {
		t.Errorf("%d calls say that they made the table", made.Load())
	}
}

func TestAMissingTableIsNotAMissingKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Moto(t))
	_, err := f.client.DeleteTable(t.Context(), &dynamodb.DeleteTableInput{TableName: &f.table})
	must(t, err)
	_, openErr := dynamoledger.Open(t.Context(), f.client, f.table)
	_, getErr := f.Get(t.Context(), "q", "k")
	for _, err := range []error{openErr, getErr, f.Put(t.Context(), "q", sampleEntry, 0)} {
		if wantMessage(t, err, "`afresh setup`"); errors.Is(err, afresh.ErrNotFound) {
			t.Errorf("%v passes for a missing key", err)
		}
	}
}

func TestRefusesAnotherKindOfTable(t *testing.T) {
	t.Parallel()
	ctx, f, other := t.Context(), newFixture(t, rig.Moto(t)), rig.Name("orders")
	_, err := f.client.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: &other, BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("id"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("id"), AttributeType: types.ScalarAttributeTypeN}},
	})
	must(t, err)
	_, err = dynamoledger.Open(ctx, f.client, other)
	wantMessage(t, err, "its keys are [id (N)]")
	_, err = dynamoledger.Create(ctx, f.client, other)
	wantMessage(t, err, "its keys are [id (N)]")
	if f.em.Counts()["UpdateTimeToLive"] != 0 {
		t.Error("Create turned TTL on in another program's table")
	}

	_, err = f.client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName: &f.table, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new("until"), Enabled: new(true)},
	})
	must(t, err)
	_, err = dynamoledger.Create(ctx, f.client, f.table)
	wantMessage(t, err, `its TTL attribute is "until"`)
}
