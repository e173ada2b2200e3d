package awsconn

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

const (
	// With the SDK's ten idle connections, a busy job would pay for a handshake on a third of its calls.
	idleConnections = 512
	// A batch outgrows net/http's buffers of 4 KB, and would take several system calls each way.
	bufferSize = 32 << 10
	// A wide pool is kept only briefly. Connections can die unnoticed, as in a frozen Lambda, and each then fails an attempt.
	calmAfter = 5 * time.Second
)

// An elastic sends through its owner's client, and through a wide copy of it while more calls overlap than that one keeps connections.
type elastic struct {
	own, wide aws.HTTPClient
	keeps     int64
	inFlight  atomic.Int64
	busyUntil atomic.Int64 // on the wall clock, which runs while a process is frozen
}

// widen leaves alone any client but the SDK's own, and one whose pool its owner has sized.
func widen(client aws.HTTPClient) aws.HTTPClient {
	sdk, ok := client.(*awshttp.BuildableClient)
	if !ok {
		return client
	}
	t := sdk.GetTransport()
	if t.MaxIdleConnsPerHost != awshttp.DefaultHTTPTransportMaxIdleConnsPerHost || t.MaxIdleConns != awshttp.DefaultHTTPTransportMaxIdleConns {
		return client
	}
	return &elastic{own: sdk, wide: sdk.WithTransportOptions(Size), keeps: int64(t.MaxIdleConnsPerHost)}
}

// Size sets a transport up for a busy spell.
func Size(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, max(t.MaxIdleConnsPerHost, idleConnections)
	t.WriteBufferSize, t.ReadBufferSize = max(t.WriteBufferSize, bufferSize), max(t.ReadBufferSize, bufferSize)
	if t.IdleConnTimeout == 0 || t.IdleConnTimeout > calmAfter {
		t.IdleConnTimeout = calmAfter
	}
}

func (e *elastic) Do(r *http.Request) (*http.Response, error) {
	now := time.Now()
	if e.inFlight.Add(1) > e.keeps {
		e.busyUntil.Store(now.Add(calmAfter).UnixNano())
	}
	defer e.inFlight.Add(-1)
	if now.UnixNano() < e.busyUntil.Load() {
		return e.wide.Do(r)
	}
	return e.own.Do(r)
}
