//go:build unix

package target

import (
	"errors"
	"net"
	"syscall"
)

const canProbe = true

// isQuiet reports, without waiting, that the server has neither closed an idle connection nor written to it.
func isQuiet(conn net.Conn) (quiet bool) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		var b [1]byte
		_, err := syscall.Read(int(fd), b[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	}) == nil && quiet
}
