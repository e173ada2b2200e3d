package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/afresh-retry/afresh/internal/workload"
)

// A leanLoad is a daemon whose producers and target use fasthttp. They share the cores with the binary,
// and this way leave more of them to what is being measured.
type leanLoad struct {
	*daemon
	producers fasthttp.Client
}

func (l *leanLoad) Start(ctx context.Context, s workload.Spec, t *workload.Tally) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	target := &fasthttp.Server{Handler: func(c *fasthttp.RequestCtx) {
		attempt, err := strconv.Atoi(string(c.Request.Header.Peek("Afresh-Attempt")))
		if t.Fail(err); t.Attempt(c.PostBody(), attempt) != nil {
			c.SetStatusCode(http.StatusInternalServerError)
		}
	}}
	go func() { t.Fail(target.Serve(listener)) }()
	l.t.Cleanup(func() { l.t.check(target.Shutdown()) })
	l.start(l.t.configureFor(s, "http://"+listener.Addr().String()))
	return nil
}

func (l *leanLoad) Add(_ context.Context, key string, payload []byte) error {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.Header.SetMethod(http.MethodPost)
	request.SetRequestURI(l.client.URL + "/v1/jobs/" + jobName + "/tasks")
	request.SetBodyRaw(payload)
	if key != "" {
		request.URI().QueryArgs().Set("key", key)
	}
	if err := l.producers.Do(request, response); err != nil || response.StatusCode() == http.StatusCreated {
		return err
	}
	return fmt.Errorf("add: HTTP %d: %s", response.StatusCode(), response.Body())
}

func (l *leanLoad) Stop() error {
	l.producers.CloseIdleConnections()
	return l.daemon.Stop()
}
