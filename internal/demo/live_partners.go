package demo

import (
	"context"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/afresh-retry/afresh"
)

// luck is a number from 0 to 99 that stays the same for a key, so that a task keeps its fault.
func luck(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) % 100 }

// roundTrip takes as long as a request might.
func roundTrip(ctx context.Context) { sleep(ctx, 20*time.Millisecond+rand.N(160*time.Millisecond)) }

func checkPayment(ctx context.Context, t afresh.Task[[]byte]) (afresh.Answer, error) {
	roundTrip(ctx)
	switch n := luck(t.Key); {
	case n < 2 && time.Since(t.Added) < 13*time.Second:
		return afresh.Answer{}, errors.New("HTTP 401 Unauthorized: the access token has expired")
	case rand.N(30) == 0:
		return afresh.Answer{}, errors.New(outage)
	case n >= 92:
		return afresh.Failure(`{"status":"Declined"}`), nil
	case n >= 87, n >= 70 && t.Attempt < 3, n >= 45 && t.Attempt < 2:
		return afresh.Pending(`{"status":"Pending"}`), nil
	}
	return afresh.Success(`{"status":"Success"}`), nil
}

func deliverOrder(ctx context.Context, t afresh.Task[[]byte]) error {
	roundTrip(ctx)
	switch n := luck(t.Key); {
	case n < 2 && time.Since(t.Added) < 5*time.Second:
		return afresh.Permanent(errors.New("HTTP 410 Gone: the shop has closed"))
	case n >= 92 && t.Attempt < 6:
		return errors.New("HTTP 503 Service Unavailable: the warehouse is in maintenance")
	case rand.N(8) == 0:
		return errors.New("read: connection reset by peer")
	}
	return nil
}

// sendInvoice has faults that outlast the schedule and then pass, so that a replay succeeds.
func sendInvoice(ctx context.Context, t afresh.Task[[]byte]) error {
	roundTrip(ctx)
	switch n := luck(t.Key); {
	case t.Attempt == 1 && time.Since(t.Added) > 3500*time.Millisecond:
		return nil
	case n < 14:
		return errors.New("HTTP 500 Internal Server Error: no tax rate for the customer's country")
	case n < 21:
		return errors.New("dial tcp: connect: connection refused")
	case n < 25:
		return errors.New("HTTP 404 Not Found: no route for POST /v2/invoices")
	}
	return nil
}
