package afreshtest_test

import (
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/afreshtest/conformance"
)

func TestQueue(t *testing.T) {
	t.Parallel()
	conformance.Queue(t, func(*testing.T) afresh.Queue { return afreshtest.NewQueue("q") })
}

func TestBroker(t *testing.T) {
	t.Parallel()
	conformance.Queue(t, func(*testing.T) afresh.Queue {
		return afreshtest.NewBroker(afresh.Traits{Name: "q", Batch: 10, MaxDelay: time.Second})
	})
}

func TestOrderedBroker(t *testing.T) {
	t.Parallel()
	conformance.Queue(t, func(*testing.T) afresh.Queue {
		return afreshtest.NewBroker(afresh.Traits{Name: "q", Batch: 10, Ordered: true})
	})
}

func TestLedger(t *testing.T) {
	t.Parallel()
	conformance.Ledger(t, func(*testing.T) afresh.Ledger { return afreshtest.NewLedger() })
}
