package rig

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// Region is the AWS region of every emulator.
const Region = "us-east-1"

// An Emulator is one test's door to an AWS emulator. It holds each request to the real service's limits:
// a violation gets AWS's answer, and fails the test.
//
// Calls, faults and violations are the test's own. Queues, topics and tables are shared by all the
// tests of a binary, so take their names from [Name].
type Emulator struct {
	// URL is the endpoint.
	URL string
	// Direct is the server's own endpoint, for benchmarks. Nothing is checked, counted or injected there.
	Direct string

	server      *server
	front, back *http.Transport // to the proxy, and from it

	mu         sync.Mutex
	calls      []Call
	violations []string
	inject     func(Call) Fault
}

func newEmulator(t TB, s *server) *Emulator {
	e := &Emulator{Direct: s.url, server: s, front: newTransport(), back: newTransport()}
	proxy := httptest.NewServer(http.HandlerFunc(e.serve))
	e.URL = proxy.URL
	t.Cleanup(func() {
		proxy.Config.Close() // proxy.Close would wait for long polls
		e.front.CloseIdleConnections()
		e.back.CloseIdleConnections()
		for _, v := range slices.Compact(e.TakeViolations()) {
			t.Errorf("AWS would refuse %s", v)
		}
	})
	return e
}

// Pid is the id of the server's process.
func (e *Emulator) Pid() int { return e.server.pid }

// Config returns the settings for an SDK client.
func (e *Emulator) Config() aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(e.URL),
		Credentials:  credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:   &http.Client{Transport: e.front},
	}
}

// Env returns a whole environment for a child process, in which AWS is this emulator.
func (e *Emulator) Env() []string { return environment(e.URL) }

// Setenv makes this emulator the AWS of the test's own process. The test cannot be parallel.
func (e *Emulator) Setenv(t interface{ Setenv(key, value string) }) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); leadsElsewhere(entry) {
			t.Setenv(name, "")
		}
	}
	for _, entry := range awsSettings(e.URL) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// Env returns a whole environment for a child process, in which AWS is a port that cannot be open.
func Env() []string { return environment("http://" + Addr(0)) }

func environment(endpoint string) []string {
	return append(slices.DeleteFunc(os.Environ(), leadsElsewhere), awsSettings(endpoint)...)
}

func leadsElsewhere(entry string) bool { return strings.HasPrefix(entry, "AWS_") }

func awsSettings(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_REGION=" + Region,
		"AWS_DEFAULT_REGION=" + Region,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Calls returns the requests so far, in order of arrival, whatever became of them.
func (e *Emulator) Calls() []Call {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.calls)
}

// Counts returns the number of requests so far by action, such as "SendMessageBatch".
func (e *Emulator) Counts() map[string]int {
	counts := map[string]int{}
	for _, c := range e.Calls() {
		counts[c.Action]++
	}
	return counts
}

// Reset forgets the requests so far.
func (e *Emulator) Reset() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = nil
}

// TakeViolations returns the violations so far, which then do not fail the test.
func (e *Emulator) TakeViolations() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	taken := e.violations
	e.violations = nil
	return taken
}

// Inject lets hook choose the fate of each valid request. It is called concurrently, and may block.
// A nil hook ends the faults. The SDK tries most failed calls three times.
func (e *Emulator) Inject(hook func(Call) Fault) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inject = hook
}
