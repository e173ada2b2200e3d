// Package awspool fits the AWS SDK's HTTP client to many calls at once.
package awspool

import (
	"net/http"
	"runtime"
	"sync"
	"weak"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

const (
	// With the SDK's ten idle connections, a busy job would pay for a handshake on a third of its calls.
	idleConnections = 512
	// A batch outgrows net/http's buffers of 4 KB. It then takes several system calls, and a buffer of up to this size each time.
	bufferSize = 32 << 10
)

// widened holds the copy of each client for as long as that client lives, so that opening a queue again opens no connections.
var widened sync.Map

// Widen returns a copy of the SDK's own client that keeps more connections, and is otherwise the same.
// It reports false for any other client, and for one whose pool its owner has sized.
func Widen(client aws.HTTPClient) (aws.HTTPClient, bool) {
	narrow, ok := client.(*awshttp.BuildableClient)
	if !ok {
		return client, false
	}
	if t := narrow.GetTransport(); t.MaxIdleConnsPerHost != awshttp.DefaultHTTPTransportMaxIdleConnsPerHost ||
		t.MaxIdleConns != awshttp.DefaultHTTPTransportMaxIdleConns {
		return client, false
	}
	key := weak.Make(narrow)
	wide, known := widened.LoadOrStore(key, narrow.WithTransportOptions(Size))
	if !known {
		runtime.AddCleanup(narrow, func(key weak.Pointer[awshttp.BuildableClient]) { widened.Delete(key) }, key)
	}
	return wide.(*awshttp.BuildableClient), true
}

// Size raises a transport's pool and buffers.
func Size(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, max(t.MaxIdleConnsPerHost, idleConnections)
	t.WriteBufferSize, t.ReadBufferSize = max(t.WriteBufferSize, bufferSize), max(t.ReadBufferSize, bufferSize)
}
