package api

import (
	"io"
	"net/http"
	"sync"
)

// InProcess returns a client that calls a handler without a socket. The handler must have no token.
// Each call returns only after the handler has, so its jobs may then be closed.
func InProcess(handler http.Handler) *Client {
	return &Client{URL: "http://localhost", Transport: direct{handler}}
}

type direct struct{ handler http.Handler }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	reader, writer := io.Pipe()
	p := &pipe{PipeReader: reader, writer: writer, header: http.Header{}, status: make(chan int, 1)}
	p.serving.Go(func() {
		d.handler.ServeHTTP(p, r)
		p.WriteHeader(http.StatusOK)
		writer.Close()
	})
	return &http.Response{StatusCode: <-p.status, Body: p, Request: r}, nil
}

// A pipe is the handler's ResponseWriter and the response's Body.
type pipe struct {
	*io.PipeReader
	writer  *io.PipeWriter
	header  http.Header
	status  chan int
	once    sync.Once
	serving sync.WaitGroup
}

func (p *pipe) Header() http.Header { return p.header }

func (p *pipe) WriteHeader(status int) { p.once.Do(func() { p.status <- status }) }

func (p *pipe) Write(b []byte) (int, error) {
	p.WriteHeader(http.StatusOK)
	return p.writer.Write(b)
}

func (p *pipe) Close() error {
	defer p.serving.Wait()
	return p.PipeReader.Close()
}
