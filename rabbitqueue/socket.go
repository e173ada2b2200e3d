package rabbitqueue

import (
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var errStale = errors.New("the broker's heartbeats were missed, as happens when the process is frozen")

// A socket writes behind its callers' backs. Many small frames then share one system call, here and at the broker,
// and a broker that has stopped reading holds up nobody. What it buffers is bounded by the callers that await an answer.
type socket struct {
	net.Conn
	wake   chan struct{}
	closed chan struct{}
	once   sync.Once

	mu      sync.Mutex
	pending []byte
	written chan struct{} // closed when all that Write has taken so far is with the kernel

	// lastRead is by the wall clock, as the monotonic one may stand still in a frozen process. Both are nanoseconds.
	lastRead, patience atomic.Int64
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	go s.writeLoop()
	return s
}

// expectEvery sets the connection's heartbeat timeout, or none for 0.
func (s *socket) expectEvery(heartbeat time.Duration) { s.patience.Store(int64(heartbeat * 3 / 2)) }

// stale reports whether there was silence for so long that the broker, or a NAT on the way, may have given up.
func (s *socket) stale() bool {
	patience := s.patience.Load()
	return patience > 0 && time.Now().UnixNano()-s.lastRead.Load() > patience
}

func (s *socket) Read(b []byte) (int, error) {
	n, err := s.Conn.Read(b)
	if err == nil && s.stale() {
		return 0, errStale // what waited in the kernel is no sign of life
	}
	s.lastRead.Store(time.Now().UnixNano())
	return n, err
}

func (s *socket) Write(b []byte) (int, error) {
	select {
	case <-s.closed:
		return 0, net.ErrClosed
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) == 0 {
		s.written = make(chan struct{})
		signal(s.wake)
	}
	s.pending = append(s.pending, b...)
	return len(b), nil
}

func (s *socket) writeLoop() {
	const keptBuffer = 1 << 20
	var batch []byte
	for {
		select {
		case <-s.wake:
		case <-s.closed:
			return
		}
		runtime.Gosched() // lets the goroutines that are ready add their frames
		s.mu.Lock()
		written := s.written
		batch, s.pending = s.pending, batch[:0]
		s.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := s.Conn.Write(batch); err != nil {
			s.Close()
			return
		}
		if close(written); cap(batch) > keptBuffer {
			batch = nil
		}
	}
}

// flush waits until all that was written is with the kernel.
func (s *socket) flush(ctx context.Context) error {
	s.mu.Lock()
	written := s.written
	s.mu.Unlock()
	select {
	case <-written:
		return nil
	case <-s.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *socket) Close() error {
	s.once.Do(func() { close(s.closed) })
	return s.Conn.Close()
}

// signal wakes whoever waits on c, now or next.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
