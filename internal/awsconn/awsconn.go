// Package awsconn fits the AWS SDK's HTTP client to many small calls at once.
package awsconn

import (
	"bytes"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Fit returns a client that sends a request's headers together with its body. If client is the SDK's own
// with its default pool, it also keeps more connections while it is busy.
func Fit(client aws.HTTPClient) aws.HTTPClient { return onePiece{widen(client)} }

// onePiece shows net/http that a body is in memory. The SDK hides that, and the headers then take a write and a packet of their own.
type onePiece struct{ aws.HTTPClient }

func (c onePiece) Do(r *http.Request) (*http.Response, error) {
	if r.ContentLength <= 0 || r.Body == nil {
		return c.HTTPClient.Do(r)
	}
	body := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return nil, err
	}
	whole := *r
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return c.HTTPClient.Do(&whole)
}
