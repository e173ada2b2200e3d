package awsconn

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
	// A batch outgrows net/http's buffers of 4 KB, and would take several system calls each way.
	bufferSize = 32 << 10
)

// widened holds the copy of each client for as long as that client lives, so that opening a queue again opens no connections.
var widened sync.Map

func widen(client aws.HTTPClient) aws.HTTPClient {
	narrow, ok := client.(*awshttp.BuildableClient)
	if !ok {
		return client
	}
	if t := narrow.GetTransport(); t.MaxIdleConnsPerHost != awshttp.DefaultHTTPTransportMaxIdleConnsPerHost ||
		t.MaxIdleConns != awshttp.DefaultHTTPTransportMaxIdleConns {
		return client
	}
	key := weak.Make(narrow)
	wide, known := widened.LoadOrStore(key, narrow.WithTransportOptions(Size))
	if !known {
		runtime.AddCleanup(narrow, func(key weak.Pointer[awshttp.BuildableClient]) { widened.Delete(key) }, key)
	}
	return wide.(*awshttp.BuildableClient)
}

// Size raises a transport's pool and buffers.
func Size(t *http.Transport) {
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, max(t.MaxIdleConnsPerHost, idleConnections)
	t.WriteBufferSize, t.ReadBufferSize = max(t.WriteBufferSize, bufferSize), max(t.ReadBufferSize, bufferSize)
}
