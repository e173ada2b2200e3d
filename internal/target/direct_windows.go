package target

import "net"

// canProbe is false because a socket here cannot be read without waiting.
const canProbe = false

func isQuiet(net.Conn) bool { return false }
