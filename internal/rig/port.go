package rig

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// Below 32768, no system hands these ports to outgoing connections.
const firstPort, lastPort = 20000, 32000

// FreePort returns a TCP port that is free on loopback. Until the test ends, no other call
// returns it, in any process, so a server can stop and start on it.
func FreePort(t TB) int {
	t.Helper()
	var err error
	for range 1000 {
		port := firstPort + rand.IntN(lastPort-firstPort)
		if err = claim(t, port); err == nil {
			return port
		}
	}
	t.Fatalf("find a free port: %v", err)
	return 0
}

// claim holds the UDP port of the same number: a lock that the system frees if this process dies.
func claim(t TB, port int) error {
	held, err := net.ListenPacket("udp", Addr(port))
	if err != nil {
		return err
	}
	t.Cleanup(func() { held.Close() })
	return probe(port)
}

// Addr returns the loopback address of a port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
