package conformance_test

import (
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/afreshtest/conformance"
)

func ExampleQueue() {
	_ = func(t *testing.T) { // func TestMyQueue
		conformance.Queue(t, func(t *testing.T) afresh.Queue {
			return afreshtest.NewBroker(afresh.Traits{Name: t.Name()}) // a new, empty queue of your own
		})
	}
}
