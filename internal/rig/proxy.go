package rig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"
)

// A Fault is what goes wrong with a request. The zero Fault is nothing.
type Fault struct {
	// Delay holds the request back before anything else happens to it.
	Delay time.Duration
	// Throttle answers with the service's throttling error. The server does not act.
	Throttle bool
	// Status answers with that HTTP status and Code. The server does not act.
	Status int
	// FailEntries are the ids of batch entries that fail with Code, inside a 200. The server acts on the others.
	FailEntries []string
	// Code is the error code for Status or FailEntries. The default is InternalError.
	Code string
	// SenderFault blames the caller for FailEntries.
	SenderFault bool
	// DropReply closes the connection after the server has acted.
	DropReply bool
}

func (f Fault) code() string { return cmp.Or(f.Code, "InternalError") }

// newTransport drops idle connections well before Node's five seconds, so that no request races a close.
func newTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 2 * time.Second, DisableCompression: true}
}

func (e *Emulator) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	call, refused := parseCall(r, body)
	if refused == nil {
		refused = e.server.rules.check(call)
	}
	hook := e.record(call, refused)
	if refused != nil {
		writeError(w, call, http.StatusBadRequest, refused.code, refused.reason)
		return
	}
	var fault Fault
	if hook != nil {
		fault = hook(call)
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-r.Context().Done():
			return
		}
	}
	switch {
	case fault.Throttle:
		codes := map[string]string{"sqs": "RequestThrottled", "sns": "Throttled"}
		writeError(w, call, http.StatusBadRequest, cmp.Or(codes[call.Service], "ThrottlingException"), "injected throttle")
	case fault.Status != 0:
		writeError(w, call, fault.Status, fault.code(), "injected failure")
	default:
		if err := e.relay(w, r, call, fault); err != nil {
			writeError(w, call, http.StatusBadGateway, "EmulatorFailure", err.Error())
		}
	}
}

// record notes a call, and returns the hook that is in force for it.
func (e *Emulator) record(c Call, refused *refusal) func(Call) Fault {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls, c)
	if refused != nil {
		e.violations = append(e.violations, fmt.Sprintf("%s %s on %q: %s: %s", c.Service, c.Action, c.Resource, refused.code, refused.reason))
	}
	return e.inject
}

// relay lets the server act on a call, and passes its reply back.
func (e *Emulator) relay(w http.ResponseWriter, r *http.Request, c Call, f Fault) error {
	body, failed, err := withoutEntries(c, f.FailEntries)
	if err != nil {
		return err
	}
	status, reply := http.StatusOK, emptyBatchReply(c)
	if len(failed) == 0 || len(failed) < len(c.Entries) {
		if status, reply, err = e.forward(w.Header(), r, c, body); err != nil {
			return err
		}
	}
	if status == http.StatusOK {
		e.server.rules.learn(c, reply)
		if reply, err = withFailures(c, reply, failed, f); err != nil {
			return err
		}
	}
	if f.DropReply {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
	_, _ = w.Write(reply) // the client may have left
	return nil
}

// forward sends r to the server with the given body, and copies the reply's headers into header.
func (e *Emulator) forward(header http.Header, r *http.Request, c Call, body []byte) (status int, reply []byte, err error) {
	ctx := r.Context()
	if c.Action == e.server.lacks {
		return http.StatusOK, []byte("{}"), nil
	}
	if c.Service != "" && c.Service == e.server.oneAtATime {
		ctx = context.WithoutCancel(ctx) // the server would carry on
		e.server.turn.Lock()
		defer e.server.turn.Unlock()
	}
	out, err := http.NewRequestWithContext(ctx, r.Method, e.Direct+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	out.Header, out.Host = r.Header.Clone(), r.Host // so that queue URLs lead back here
	out.Header.Del("Accept-Encoding")
	out.Header.Del("Expect")
	resp, err := e.back.RoundTrip(out)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	if reply, err = io.ReadAll(resp.Body); err != nil {
		return 0, nil, err
	}
	maps.Copy(header, resp.Header)
	header.Del("Content-Length")
	header.Del("Connection")
	return resp.StatusCode, reply, nil
}
