package target

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	maxHeaders = 1 << 20
	// A request is never sent twice, so a connection must be dropped before the server drops it.
	// The least patient of the usual servers waits two seconds.
	maxIdle = 1500 * time.Millisecond
	// Where the status says it all, the body is read only to let the server finish and to save the connection.
	maxDiscard, discardPatience = 256 << 10, 250 * time.Millisecond
)

var (
	dialer         = &net.Dialer{Timeout: 30 * time.Second}
	errLongHeaders = errors.New("response headers exceeded")
)

func newClient(connections int) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                  routeOnce,
			DialContext:            dialer.DialContext,
			TLSHandshakeTimeout:    30 * time.Second,
			ForceAttemptHTTP2:      true,
			HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second}, // or one dead connection would take every call
			MaxIdleConnsPerHost:    connections,
			IdleConnTimeout:        maxIdle,
			MaxResponseHeaderBytes: maxHeaders,
		},
	}
}

type sentKey struct{}

// sendOnce marks a request's context for routeOnce.
func sendOnce(ctx context.Context) context.Context {
	sent := new(atomic.Bool)
	trace := &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}
	return httptrace.WithClientTrace(context.WithValue(ctx, sentKey{}, sent), trace)
}

// routeOnce stops the transport from repeating a GET, or any request with an Idempotency-Key, when a reused
// connection breaks. The other side may have seen it, and some count every call. The transport has no setting
// for this, but it asks for the route before each try.
func routeOnce(r *http.Request) (*url.URL, error) {
	if sent, ok := r.Context().Value(sentKey{}).(*atomic.Bool); ok && sent.Load() {
		return nil, io.ErrUnexpectedEOF
	}
	return http.ProxyFromEnvironment(r)
}

// describeFault says why a call got no answer. The transport's own errors quote the URL and the local port.
func describeFault(ctx context.Context, host string, err error) error {
	if ctx.Err() != nil {
		return cutOff(ctx, host)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot find %s: %s", host, lastPhrase(dns.Err))
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause, _, _ := strings.Cut(certificate.Err.Error(), ": current time")
		return fmt.Errorf("the certificate of %s is not trusted: %s", host, cause)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op != "read" && op.Op != "write" {
		return fmt.Errorf("cannot connect to %s: %s", host, lastPhrase(op.Err.Error()))
	}
	_, broken := errors.AsType[syscall.Errno](err)
	switch {
	case broken, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed):
		return fmt.Errorf("%s closed the connection without a whole answer", host)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not speak TLS: use http://", host)
	case strings.Contains(err.Error(), errLongHeaders.Error()): // the transport has these words, and no type
		return fmt.Errorf("the headers from %s are over the limit of %d MiB", host, maxHeaders>>20)
	default:
		return fmt.Errorf("%s gave no valid HTTP answer", host)
	}
}

// cutOff is the error for a call whose context has ended.
func cutOff(ctx context.Context, who string) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("time-out waiting for %s", who)
	}
	return fmt.Errorf("stopped waiting for %s: %w", who, ctx.Err())
}

// lastPhrase is the root cause in a chain of them.
func lastPhrase(message string) string {
	phrases := strings.Split(message, ": ")
	return phrases[len(phrases)-1]
}
