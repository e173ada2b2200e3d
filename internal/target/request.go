package target

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/afresh-retry/afresh"
)

// A Request is an HTTP target.
type Request struct {
	Method  string
	URL     URL
	Headers []Header
	// Body and OAuth2 may be nil.
	Body   *Body
	OAuth2 *OAuth2
	// Connections is how many are kept open between calls. It should be the job's concurrency.
	Connections int

	connect sync.Once
	client  *http.Client
	direct  *direct // nil if the server needs more
}

// Close drops the idle connections.
func (r *Request) Close() error {
	r.connect.Do(r.makeClients)
	if r.client.CloseIdleConnections(); r.direct != nil {
		r.direct.closeIdle(0)
	}
	return nil
}

func (r *Request) makeClients() {
	r.client, r.direct = newClient(r.Connections), newDirect(r.URL, r.Connections)
}

// roundTrip sends a request once.
func (r *Request) roundTrip(request *http.Request, needsBody bool) (*http.Response, error) {
	if r.direct != nil && !needsBody && request.ContentLength <= maxDirectBody {
		return r.direct.RoundTrip(request)
	}
	return r.client.Do(request.WithContext(sendOnce(request.Context())))
}

// A filled request has a task's values in place of its placeholders.
type filled struct {
	address string
	header  http.Header
	body    []byte
}

func (r *Request) fill(v *values) (f filled, err error) {
	if f.address, err = r.URL.fill(v); err != nil {
		return f, err
	}
	f.header = make(http.Header, len(r.Headers))
	for _, h := range r.Headers {
		value, err := h.value.fill(v)
		if err != nil {
			return f, err
		}
		f.header[h.Name] = []string{value}
	}
	if r.Body != nil {
		body, err := r.Body.template.fill(v)
		if err != nil {
			return f, err
		}
		f.body = []byte(body)
	}
	return f, nil
}

func (r *Request) build(ctx context.Context, c call) (*http.Request, error) {
	f, err := r.fill(c.values)
	if err != nil {
		return nil, err
	}
	byDefault := func(name, value string) {
		if f.header[name] == nil {
			f.header[name] = []string{value}
		}
	}
	byDefault("User-Agent", "afresh")
	if !c.enquiry {
		byDefault("Idempotency-Key", `"`+c.idempotencyKey+`"`)
		for _, fact := range c.facts {
			byDefault("Afresh-"+fact.name, fact.value)
		}
	}
	switch {
	case r.Body != nil && r.Body.contentType != "":
		byDefault("Content-Type", r.Body.contentType)
	case r.Body != nil || !c.enquiry:
		if r.Body == nil {
			f.body = c.input
		}
		byDefault("Content-Type", typeOfPayload(f.body))
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, f.address, bytes.NewReader(f.body))
	if err != nil {
		return nil, fmt.Errorf("cannot build the request to %s", r.URL.host)
	}
	request.Header, request.Host = f.header, f.header.Get("Host")
	if user := request.URL.User; user != nil && f.header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	return request, nil
}

func (r *Request) send(ctx context.Context, c call) (reply, error) {
	request, err := r.build(ctx, c)
	if err != nil {
		return reply{}, afresh.Reject(err)
	}
	if r.connect.Do(r.makeClients); r.OAuth2 != nil {
		authorization, err := r.OAuth2.authorization(ctx, r.client)
		if err != nil {
			return reply{}, err
		}
		request.Header.Set("Authorization", authorization)
	}
	response, err := r.roundTrip(request, c.enquiry)
	if err != nil {
		return reply{}, describeFault(ctx, r.URL.host, err)
	}
	defer response.Body.Close()
	if r.OAuth2 != nil && response.StatusCode == http.StatusUnauthorized {
		r.OAuth2.forget(request.Header.Get("Authorization"))
	}

	got := replyOf(response, r.URL.host)
	if !c.enquiry {
		if response.Body != http.NoBody {
			defer time.AfterFunc(discardPatience, func() { _ = response.Body.Close() }).Stop()
			_, _ = io.CopyN(io.Discard, response.Body, maxDiscard)
		}
		return got, nil
	}
	if got.body, err = io.ReadAll(io.LimitReader(response.Body, MaxAnswer+1)); err != nil {
		return got, got.steer(describeFault(ctx, r.URL.host, err))
	}
	if len(got.body) > MaxAnswer {
		return got, got.steer(fmt.Errorf("%s: %w", got.source, errTooLong))
	}
	return got, nil
}

var errTooLong = fmt.Errorf("the answer is over the limit of %d MiB", MaxAnswer>>20)

func replyOf(response *http.Response, host string) reply {
	source := fmt.Sprintf("HTTP %d from %s", response.StatusCode, host)
	if response.StatusCode/100 == 3 {
		source += " (redirects are not followed)"
	}
	return reply{status: response.StatusCode, header: response.Header, source: source}
}
