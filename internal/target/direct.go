package target

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// maxDirectBody leaves in one write that a socket's buffer takes whole, so a server that answers without reading is still heard.
const maxDirectBody = 8 << 10

// A direct client makes plain HTTP/1.1 calls to one server on the caller's goroutine, for answers whose body is not needed.
// http.Transport passes each call through two more goroutines, which for a nearby server costs more than the call.
type direct struct {
	address string
	most    int // idle connections

	mu     sync.Mutex
	idle   []*link // oldest first
	expiry *time.Timer
}

// A link is one connection.
type link struct {
	net.Conn
	limit     io.LimitedReader
	in        *bufio.Reader
	out       *bufio.Writer
	idleSince time.Time
}

// newDirect returns nil for a server that needs more: TLS, a proxy, or the encoding of its name.
func newDirect(to URL, connections int) *direct {
	server := &url.URL{Scheme: to.scheme, Host: to.host}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: server})
	if !canProbe || to.scheme != "http" || proxy != nil || err != nil ||
		strings.ContainsFunc(to.host, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil
	}
	return &direct{address: net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "80")), most: connections}
}

// RoundTrip sends a request once. The answer has no body.
func (d *direct) RoundTrip(request *http.Request) (*http.Response, error) {
	l, err := d.take(request.Context())
	if err != nil {
		return nil, err
	}
	spare := context.AfterFunc(request.Context(), func() { l.Close() })
	response, err := l.exchange(request)
	reusable := err == nil && l.finish(response) && !strings.EqualFold(request.Header.Get("Connection"), "close")
	if !spare() || !reusable || !d.keep(l) {
		l.Close()
	}
	if err != nil {
		return nil, err
	}
	response.Body = http.NoBody
	return response, nil
}

func (l *link) exchange(request *http.Request) (*http.Response, error) {
	if err := cmp.Or(request.Write(l.out), l.out.Flush()); err != nil {
		return nil, err
	}
	for l.limit.N = maxHeaders; ; {
		response, err := http.ReadResponse(l.in, request)
		if err != nil && l.limit.N == 0 {
			return nil, errLongHeaders
		}
		if err != nil || response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
	}
}

// finish reads an answer to its end, and reports whether the connection can take another call.
// It reads even if it cannot, because a server may give up its work when the caller hangs up.
func (l *link) finish(response *http.Response) bool {
	if response.StatusCode == http.StatusSwitchingProtocols {
		return false
	}
	if l.limit.N = maxDiscard; response.ContentLength != 0 {
		_ = l.SetReadDeadline(time.Now().Add(discardPatience))
		if _, err := io.Copy(io.Discard, response.Body); err != nil || l.SetReadDeadline(time.Time{}) != nil {
			return false
		}
	}
	return !response.Close && l.in.Buffered() == 0
}

func (d *direct) take(ctx context.Context) (*link, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for l := d.latest(); l != nil; l = d.latest() {
		if time.Since(l.idleSince) < maxIdle && isQuiet(l.Conn) {
			return l, nil
		}
		l.Close()
	}
	conn, err := dialer.DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: conn, limit: io.LimitedReader{R: conn}, out: bufio.NewWriterSize(conn, 2*maxDirectBody)}
	l.in = bufio.NewReader(&l.limit)
	return l, nil
}

func (d *direct) latest() (l *link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := len(d.idle); n > 0 {
		l = d.idle[n-1]
		d.idle = slices.Delete(d.idle, n-1, n)
	}
	return l
}

func (d *direct) keep(l *link) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.idle) >= d.most {
		return false
	}
	l.idleSince, d.idle = time.Now(), append(d.idle, l)
	if d.expiry == nil {
		d.expiry = time.AfterFunc(maxIdle, func() { d.closeIdle(maxIdle) })
	}
	return true
}

// closeIdle closes the connections that have been idle for this long, and comes back for the rest.
func (d *direct) closeIdle(age time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idle = slices.DeleteFunc(d.idle, func(l *link) bool {
		if time.Since(l.idleSince) < age {
			return false
		}
		l.Close()
		return true
	})
	if len(d.idle) > 0 {
		d.expiry.Reset(maxIdle / 4)
	} else if d.expiry != nil {
		d.expiry.Stop()
		d.expiry = nil
	}
}
