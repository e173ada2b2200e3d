package api_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/service"
)

// guarded returns a request for each route that holds or changes data.
func guarded() (lines []string) {
	for route := range api.Routes() {
		if route != "GET /healthz" && route != "GET /openapi.yaml" {
			lines = append(lines, strings.NewReplacer("{job}", "orders", "{key}", "a").Replace(route))
		}
	}
	return lines
}

func TestTokenGuardsAllData(t *testing.T) {
	s := serve(t, api.Options{Token: "sesame"})
	for _, line := range append(guarded(), "GET /v1/jobs/unknown") {
		for _, credentials := range []string{"", "Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame", "sesame"} {
			s.expect(401, "Authorization: Bearer", line, "", "Authorization", credentials)
		}
	}
	s.expect(200, `"waiting":0`, "GET /v1/jobs", "", "Authorization", "bearer sesame", "Host", "afresh.example")
	s.expect(200, "<title>afresh</title>", "GET /", "")
	s.Token = ""
	equal(t, "health without the token", s.Health(t.Context()), nil)
}

func TestWithoutATokenTheHostMustBeLoopback(t *testing.T) {
	s := serveJobs(t)
	for _, line := range guarded() {
		for _, host := range []string{"other.example:7420", "localhost.other.example", "127.0.0.1.other.example"} {
			s.expect(403, "set token", line, "", "Host", host)
		}
	}
	for _, host := range []string{"localhost:7420", "LOCALHOST", "127.0.0.1:1", "[::1]:7420"} {
		s.expect(200, `"waiting":0`, "GET /v1/jobs", "", "Host", host)
	}
	s.expect(200, "ok", "GET /healthz", "", "Host", "other.example")
}

func TestAnotherOriginIsRefused(t *testing.T) {
	s := serveJobs(t)
	for _, line := range guarded() {
		s.expect(403, "another origin", line, "", "Sec-Fetch-Site", "cross-site")
		s.expect(403, "another origin", line, "", "Sec-Fetch-Site", "same-site")
		s.expect(403, "another origin", line, "", "Origin", "http://other.example")
	}
	s.expect(201, "", "POST /v1/jobs/orders/tasks", "", "Sec-Fetch-Site", "same-origin", "Origin", s.URL)
}

// pipes is a listener without a socket, so that a fake clock can pass its time limits.
type pipes chan net.Conn

func (p pipes) Addr() net.Addr { return new(net.TCPAddr) }
func (p pipes) Close() error   { close(p); return nil }

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestSlowClientsAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, listener := newJob(t, afreshtest.NewQueue("orders"), retry{}), make(pipes)
		server := api.NewServer(api.New(api.Options{Jobs: []*service.Job{job}}), nil)
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		const start = "POST /v1/jobs/orders/tasks HTTP/1.1\r\nHost: localhost\r\n"
		for unfinished, limit := range map[string]time.Duration{start: 10 * time.Second, start + "Content-Length: 9\r\n\r\nhalf": time.Minute} {
			client, served := net.Pipe()
			listener <- served
			began := time.Now()
			must(io.WriteString(client, unfinished))
			must(io.ReadAll(client))
			equal(t, "cut off after", time.Since(began).Truncate(time.Second), limit)
		}
		equal(t, "tasks stored", must(job.Status(t.Context())).Waiting, 0)
	})
}
