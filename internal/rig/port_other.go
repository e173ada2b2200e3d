//go:build !linux

package rig

import "net"

// probe fails if a server could not listen on a port.
func probe(port int) error {
	listener, err := net.Listen("tcp", Addr(port))
	if err != nil {
		return err
	}
	return listener.Close()
}
