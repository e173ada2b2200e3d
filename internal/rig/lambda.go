package rig

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Function is a Lambda function under AWS's Runtime Interface Emulator. Its output is the function's log.
type Function struct {
	*Process
	t   TB
	url string
}

// An Invocation is how one event ended.
type Invocation struct {
	Response []byte
	// Error is the function's error, or the emulator's word on a time-out.
	Error    string
	TimedOut bool
}

// Lambda runs the bootstrap in dir, which starts at the first invocation. env is its whole environment.
func Lambda(t TB, dir string, env []string, timeout time.Duration) *Function {
	t.Helper()
	program, port := Tool(t, "aws-lambda-rie"), FreePort(t)
	// Without both addresses, the emulator listens on every interface.
	cmd := exec.Command(program, "--runtime-interface-emulator-address", Addr(port), "--runtime-api-address", Addr(FreePort(t)), "./bootstrap")
	cmd.Dir, cmd.Env = dir, append(slices.Clone(env), "AWS_LAMBDA_FUNCTION_TIMEOUT="+strconv.Itoa(int(timeout.Seconds())))
	f := &Function{Process: Start(t, cmd), t: t, url: "http://" + Addr(port) + "/2015-03-31/functions/function/invocations"}
	f.AwaitPort(port)
	return f
}

// Invoke sends an event and waits for its end. The emulator takes one at a time.
func (f *Function) Invoke(event []byte) Invocation {
	f.t.Helper()
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Post(f.url, "application/json", bytes.NewReader(event))
	if err != nil {
		f.t.Fatalf("invoke the function: %v", err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		f.t.Fatalf("read the function's response: %v", err)
	}
	// The status is 200 also for an error or a time-out.
	var failure struct{ ErrorMessage string }
	if json.Unmarshal(body, &failure) != nil || reply.StatusCode != http.StatusOK {
		return Invocation{Error: reply.Status + ": " + string(body), TimedOut: strings.Contains(string(body), "Task timed out")}
	}
	return Invocation{Response: body, Error: failure.ErrorMessage, TimedOut: strings.Contains(failure.ErrorMessage, "Task timed out")}
}
