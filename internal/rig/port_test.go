package rig

import (
	"net"
	"testing"
)

func TestProbeFindsAServer(t *testing.T) {
	port := FreePort(t)
	listener, err := net.Listen("tcp", Addr(port))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if probe(port) == nil {
		t.Error("a port in use passes for free")
	}
}
