// Package stack sizes a new goroutine's stack for a call into the AWS SDK.
package stack

// Reserve grows the stack in one step, while there is little on it to move. The SDK's middleware runs so deep that
// the stack would otherwise be copied several times in each call.
//
//go:noinline
func Reserve() {
	var room [24 << 10]byte
	touch(&room[0])
}

//go:noinline
func touch(*byte) {}
