//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A link is one worker's way to one server.
type link struct {
	address, server string
	proxy           *toxiproxy.Proxy
}

// link returns the address at which the worker reaches a server.
func (w *worker) link(server string) string {
	l := &link{address: rig.Addr(rig.FreePort(w.c.t)), server: server}
	if err := l.open(0); err != nil {
		w.c.t.Fatalf("start toxiproxy: %v", err)
	}
	w.c.t.Cleanup(l.cut)
	w.links = append(w.links, l)
	return l.address
}

// open makes a new proxy each time, because changing the toxics of connections in use can block for ever.
func (l *link) open(latency time.Duration) error {
	l.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "link", l.address, l.server)
	if latency > 0 {
		for _, stream := range []string{"upstream", "downstream"} {
			toxic := fmt.Sprintf(`{"type": "latency", "stream": %q, "attributes": {"latency": %d, "jitter": %[2]d}}`, stream, latency.Milliseconds())
			if _, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
				return err
			}
		}
	}
	return l.proxy.Start()
}

// cut closes the link's connections, and refuses new ones.
func (l *link) cut() { l.proxy.Stop() }

func (w *worker) cutLinks() {
	for _, l := range w.links {
		l.cut()
	}
}

func (w *worker) reopenLinks(latency time.Duration) {
	for _, l := range w.links {
		l.cut()
		if err := l.open(latency); err != nil {
			w.abort("open a link for", err)
		}
	}
}
