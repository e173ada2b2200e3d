// Package awscall holds what afresh's busy calls into the AWS SDK have in common.
package awscall

import (
	"bytes"
	"io"
	"net/http"
)

// A Client is the SDK's HTTP client.
type Client interface {
	Do(*http.Request) (*http.Response, error)
}

// OwnBody wraps a client so that it gets its own copy of each request's body.
//
// The SDK closes a body when the reply's headers arrive. If net/http is still checking for its end, that counts as
// a failed write and cuts off the reply: received messages then stay hidden, and sent ones are sent twice.
// A body that is plainly in memory also goes out together with its headers.
type OwnBody struct{ Client }

// Do implements [Client].
func (c OwnBody) Do(r *http.Request) (*http.Response, error) {
	if r.ContentLength <= 0 {
		return c.Client.Do(r)
	}
	body := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return nil, err
	}
	own := *r
	own.Body = io.NopCloser(bytes.NewReader(body))
	return c.Client.Do(&own)
}

// ReserveStack grows a new goroutine's stack in one step, while there is little on it to move.
// The SDK's middleware runs so deep that the stack would otherwise be copied several times in each call.
//
//go:noinline
func ReserveStack() {
	var room [24 << 10]byte
	touch(&room[0])
}

//go:noinline
func touch(*byte) {}
