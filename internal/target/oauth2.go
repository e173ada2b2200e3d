package target

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// OAuth2 gets tokens with client credentials, and keeps each until it expires or is refused.
type OAuth2 struct {
	credentials *clientcredentials.Config
	host        string
	fetching    chan struct{} // a lock for which a caller can stop waiting
	token       atomic.Pointer[oauth2.Token]
}

// NewOAuth2 checks the token's URL.
func NewOAuth2(credentials *clientcredentials.Config) (*OAuth2, error) {
	address, err := ParseURL(Text{{Text: credentials.TokenURL, Verbatim: true}})
	if err != nil {
		return nil, err
	}
	return &OAuth2{credentials: credentials, host: address.host, fetching: make(chan struct{}, 1)}, nil
}

// authorization returns the value for the header of that name.
func (o *OAuth2) authorization(ctx context.Context, client *http.Client) (string, error) {
	select {
	case o.fetching <- struct{}{}:
		defer func() { <-o.fetching }()
	case <-ctx.Done():
		return "", o.describe(ctx, ctx.Err())
	}
	token := o.token.Load()
	if !token.Valid() {
		var err error
		if token, err = o.credentials.Token(context.WithValue(ctx, oauth2.HTTPClient, client)); err != nil {
			return "", o.describe(ctx, err)
		}
		if strings.ContainsFunc(headerValue(token), breaksHeader) {
			return "", fmt.Errorf("get an OAuth token: the one from %s holds a control character", o.host)
		}
		o.token.Store(token)
	}
	return headerValue(token), nil
}

// forget drops the token that was refused, unless a newer one has replaced it.
func (o *OAuth2) forget(refused string) {
	if token := o.token.Load(); token != nil && headerValue(token) == refused {
		o.token.CompareAndSwap(token, nil)
	}
}

func headerValue(token *oauth2.Token) string { return token.Type() + " " + token.AccessToken }

// describe leaves out what the token's server said, which may repeat the credentials.
func (o *OAuth2) describe(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		r := replyOf(refusal.Response, o.host)
		return r.steer(fmt.Errorf("get an OAuth token: %s", r.source))
	}
	if _, unreached := errors.AsType[*url.Error](err); unreached || ctx.Err() != nil {
		return fmt.Errorf("get an OAuth token: %w", describeFault(ctx, o.host, err))
	}
	return fmt.Errorf("get an OAuth token: the answer from %s holds none", o.host)
}
