//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/afresh-retry/afresh/internal/api"
)

func TestDeliveryGoesThroughTheProxy(t *testing.T) {
	t.Parallel()
	// Loopback names bypass a proxy. This address does not, and still leads to no other host.
	const address = "http://0.0.0.0:0/orders"
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		equal(t, "the address that the proxy was asked for", r.RequestURI, address)
	}))
	defer proxy.Close()
	s := newSite(t, oneJob("schedule: 1ms", `deliver: {url: "`+address+`"}`), "HTTP_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	s.do("add", "work", "{}")
	s.start().awaitCounts(api.Counts{Succeeded: 1})
}
