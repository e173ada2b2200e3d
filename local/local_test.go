package local_test

import (
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest/conformance"
	"github.com/afresh-retry/afresh/local"
)

func openStore(t testing.TB, dir string) *local.Store {
	t.Helper()
	store, err := local.Open(dir, nil)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestQueue(t *testing.T) {
	t.Parallel()
	conformance.Queue(t, func(t *testing.T) afresh.Queue { return openStore(t, t.TempDir()).Queue("q") })
}

func TestLedger(t *testing.T) {
	t.Parallel()
	conformance.Ledger(t, func(t *testing.T) afresh.Ledger { return openStore(t, t.TempDir()).Ledger() })
}
