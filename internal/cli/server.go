package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/config"
)

// listen opens the API's address. For [config.ListenOff] it returns nil.
func listen(address, token string) (net.Listener, error) {
	if strings.EqualFold(address, config.ListenOff) {
		return nil, nil
	}
	resolved, err := permittedAddress(address, token)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w\nPick another address with --listen: 127.0.0.1:0 takes any free port, and off serves nothing", err)
	}
	return listener, nil
}

// permittedAddress reads an address, where a bare port is one on loopback. Any other interface needs a token.
func permittedAddress(address, token string) (*net.TCPAddr, error) {
	if _, err := strconv.Atoi(address); err == nil {
		address = "127.0.0.1:" + address
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || address == "" {
		return nil, withCode(exitInput, fmt.Errorf("cannot listen on %q: write HOST:PORT, such as 127.0.0.1:7420, or off", address))
	}
	if token == "" && !resolved.IP.IsLoopback() {
		return nil, withCode(exitConfig, fmt.Errorf("other hosts can reach %s, so it needs a token in the config: or else listen on 127.0.0.1:%d", address, resolved.Port))
	}
	return resolved, nil
}

// serveHTTP serves a listener until stop is called, which gives requests a few seconds to end.
func serveHTTP(listener net.Listener, handler http.Handler, logger *slog.Logger) (stop func()) {
	const grace = 3 * time.Second
	server := api.NewServer(handler, logger)
	requests, cutOff := context.WithCancel(context.Background())
	server.BaseContext = func(net.Listener) context.Context { return requests }
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return func() {
		defer cutOff()
		// A long call, such as a replay, is told to stop while there is still time for it to answer.
		defer time.AfterFunc(grace, cutOff).Stop()
		ctx, cancel := context.WithTimeout(context.Background(), 2*grace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	}
}
