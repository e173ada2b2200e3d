package rig

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// A RabbitRelay is a way to a node that a test can break.
type RabbitRelay struct {
	addr string

	mu    sync.Mutex
	paths []*relayPath
}

// A relayPath is one connection through a relay.
type relayPath struct {
	client, server net.Conn
	silent         atomic.Bool
}

// Relay returns a new way to the node.
func (n *RabbitNode) Relay(t TB) *RabbitRelay {
	t.Helper()
	listener, err := net.Listen("tcp", Addr(0))
	if err != nil {
		t.Fatalf("start a relay: %v", err)
	}
	r := &RabbitRelay{addr: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		r.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.connect(client, n.Addr)
		}
	}()
	return r
}

func (r *RabbitRelay) connect(client net.Conn, addr string) {
	server, err := net.Dial("tcp", addr)
	if err != nil {
		client.Close()
		return
	}
	p := &relayPath{client: client, server: server}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paths = append(r.paths, p)
	go p.carry(client, server)
	go p.carry(server, client)
}

func (p *relayPath) carry(to io.WriteCloser, from io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if p.silent.Load() {
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			to.Close()
			return
		}
	}
}

// URL is the address of a queue, by way of the relay.
func (r *RabbitRelay) URL(queue string) string { return rabbitURL(r.addr, queue) }

// Cut closes the present connections. New ones work.
func (r *RabbitRelay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.paths {
		p.client.Close()
		p.server.Close()
	}
	r.paths = nil
}

// Forget lets nothing more through the present connections and tells neither end, as a NAT does. New ones work.
func (r *RabbitRelay) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.paths {
		p.silent.Store(true)
	}
}
