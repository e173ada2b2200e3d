package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// A guard decides who may read and change tasks.
type guard struct {
	// digest is nil without a token. Comparing digests hides the token's length too.
	digest  []byte
	origins *http.CrossOriginProtection
}

func newGuard(token string) *guard {
	g := &guard{origins: http.NewCrossOriginProtection()}
	if token != "" {
		digest := sha256.Sum256([]byte(token))
		g.digest = digest[:]
	}
	return g
}

func (g *guard) admit(w http.ResponseWriter, r *http.Request) error {
	// Reads are checked as writes are: listing a broker's dead letters costs requests, and hides them for a while.
	if g.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
		return refusal(CodeForbidden, "a page from another origin may not call this API: call it from a server")
	}
	if g.digest == nil {
		// A name that someone else controls can be pointed at 127.0.0.1, which makes their page the same origin.
		if !isLoopback(r.Host) {
			return refusal(CodeForbidden, "without a token, the host must be localhost or a loopback address, not %.80q: set token in the config", r.Host)
		}
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if subtle.ConstantTimeCompare(digest[:], g.digest) != 1 || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", `Bearer realm="afresh"`)
		return refusal(CodeUnauthorized, `the token is missing or wrong: send the config's token as "Authorization: Bearer TOKEN"`)
	}
	return nil
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost")
}
