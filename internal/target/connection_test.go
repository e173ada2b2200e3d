package target_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// bothWays runs a test with a small payload, which is sent on the caller's goroutine, and a large one, which is not.
func bothWays(t *testing.T, test func(t *testing.T, payload string)) {
	t.Helper()
	for name, payload := range map[string]string{"small": "{}", "large": strings.Repeat("x", 20<<10)} {
		t.Run(name, func(t *testing.T) { test(t, payload) })
	}
}

// A rawServer reads each request whole, and answers with the same bytes.
type rawServer struct {
	url      string
	accepted atomic.Int32
	// closed gets a value when a connection has ended, from either side.
	closed chan struct{}
}

func serveRaw(t *testing.T, answer string, hangUp bool) *rawServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	s := &rawServer{url: "http://" + listener.Addr().String(), closed: make(chan struct{}, 16)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.accepted.Add(1)
			go func() {
				for in, more := bufio.NewReader(conn), true; more; more = !hangUp {
					request, err := http.ReadRequest(in)
					if err != nil {
						break
					}
					_, _ = io.Copy(io.Discard, request.Body)
					fmt.Fprint(conn, answer)
				}
				conn.Close()
				s.closed <- struct{}{}
			}()
		}
	}()
	return s
}

func (s *rawServer) awaitClose(t *testing.T) {
	t.Helper()
	select {
	case <-s.closed:
	case <-time.After(time.Minute):
		t.Fatal("the connection is still open")
	}
}

const (
	okLine   = "HTTP/1.1 200 OK\r\n"
	okAnswer = okLine + "Content-Length: 0\r\n\r\n"
)

func TestConnectionIsReusedOnlyAfterAWholeAnswer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer, err string
		reused      bool
	}{
		"no body":           {answer: "HTTP/1.1 204 No Content\r\n\r\n", reused: true},
		"a body":            {answer: okLine + "Content-Length: 9000\r\n\r\n" + strings.Repeat("x", 9000), reused: true},
		"chunks":            {answer: okLine + "Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nA: b\r\n\r\n", reused: true},
		"hints first":       {answer: "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n", err: "HTTP 500", reused: true},
		"told to close":     {answer: okLine + "Connection: close\r\nContent-Length: 0\r\n\r\n"},
		"HTTP/1.0":          {answer: "HTTP/1.0 200 OK\r\n\r\nok"},
		"a body that stops": {answer: okLine + "Content-Length: 5\r\n\r\nok"},
		"a huge body":       {answer: okLine + "Content-Length: 900000\r\n\r\n" + strings.Repeat("x", 900000)},
		"huge headers":      {answer: okLine + "A: " + strings.Repeat("x", 2<<20) + "\r\n\r\n", err: "over the limit of 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, func(t *testing.T, payload string) {
				const calls = 4
				app := serveRaw(t, c.answer, false)
				deliver := jobFrom(t, app.url, "deliver: {url: URL}").Deliver
				for range calls {
					if err := deliver.Deliver(t.Context(), task("k", payload)); c.err == "" {
						must(t, err)
					} else {
						wantError(t, err, c.err)
					}
				}
				if n := app.accepted.Load(); n < calls != c.reused {
					t.Errorf("%d calls used %d connections", calls, n)
				}
			})
		})
	}
}

func TestServerThatClosesMayFinishItsAnswer(t *testing.T) {
	bothWays(t, func(t *testing.T, payload string) {
		hungUp := make(chan bool, 1)
		app := serve(t, func(_ int, w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "close")
			w.(http.Flusher).Flush()
			time.Sleep(20 * time.Millisecond)
			hungUp <- r.Context().Err() != nil
		})
		began := time.Now()
		must(t, jobFrom(t, app.URL, "deliver: {url: URL}").Deliver.Deliver(t.Context(), task("k", payload)))
		// On a stalled machine the patience of 250 ms may rightly run out.
		if took := time.Since(began); <-hungUp && took < 250*time.Millisecond {
			t.Errorf("the caller hung up after %v", took)
		}
	})
}

func TestAnswerToNoRequestIsNotTakenForTheNext(t *testing.T) {
	app := serveRaw(t, "HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"+okAnswer, false)
	deliver := jobFrom(t, app.url, "deliver: {url: URL}").Deliver
	for range 2 {
		wantError(t, deliver.Deliver(t.Context(), task("k", "{}")), "HTTP 500")
	}
}

func TestConnectionThatTheServerClosedCostsNoAttempt(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, payload string) {
		app := serveRaw(t, okAnswer, true)
		deliver := jobFrom(t, app.url, "deliver: {url: URL}").Deliver
		for range 2 {
			must(t, deliver.Deliver(t.Context(), task("k", payload)))
			app.awaitClose(t)
			time.Sleep(500 * time.Millisecond) // for the news to arrive
		}
	})
}

func TestIdleConnectionIsClosed(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, payload string) {
		app := serveRaw(t, okAnswer, false)
		must(t, jobFrom(t, app.url, "deliver: {url: URL}").Deliver.Deliver(t.Context(), task("k", payload)))
		app.awaitClose(t)
	})
}

func TestDeliveryEndsWithItsContext(t *testing.T) {
	bothWays(t, func(t *testing.T, payload string) {
		silent := serveRaw(t, "", false)
		wantError(t, jobFrom(t, silent.url, "deliver: {url: URL, timeout: 50ms}").Deliver.Deliver(t.Context(), task("k", payload)), "time-out waiting for")

		ctx, cancel := context.WithCancel(t.Context())
		app := serve(t, func(n int, _ http.ResponseWriter, r *http.Request) {
			if n == 2 {
				cancel()
				<-r.Context().Done()
			}
		})
		deliver := jobFrom(t, app.URL, "deliver: {url: URL}").Deliver
		must(t, deliver.Deliver(ctx, task("k", payload)))
		wantError(t, deliver.Deliver(ctx, task("k", payload)), "stopped waiting for")
		must(t, deliver.Deliver(t.Context(), task("k", payload)))
		wantError(t, deliver.Deliver(ctx, task("k", payload)), "stopped waiting for")
		if n := len(app.requests()); n != 3 {
			t.Errorf("%d requests were sent, and the fourth call had ended before it began", n)
		}
	})
}

func TestAddressCarriesCredentialsAndHostIsReplaced(t *testing.T) {
	bothWays(t, func(t *testing.T, payload string) {
		app := serve(t, nil)
		must(t, jobFrom(t, "http://me:p%40ss@"+app.host(), "deliver: {url: URL, headers: {Host: shop.example}}").Deliver.Deliver(t.Context(), task("k", payload)))
		r := app.last()
		if user, password, _ := r.BasicAuth(); user != "me" || password != "p@ss" || r.Host != "shop.example" || r.body != payload ||
			r.Header.Get("Afresh-Attributes") != "e30=" {
			t.Errorf("got %s and %v", r.Host, r.Header)
		}
	})
}
