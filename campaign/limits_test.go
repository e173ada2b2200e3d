//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

// capped is afresh with 512 MiB for its data, so that reading endless input to its end would kill it.
func capped(t *testing.T, config string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", `ulimit -d 524288 && exec "$0" "$@"`, rig.Binary(t)}, args...)...)
	// Each thread's stack counts as data.
	cmd.Dir, cmd.Env = t.TempDir(), append(rig.Env(), "GOMAXPROCS=2")
	if err := os.WriteFile(filepath.Join(cmd.Dir, "afresh.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func serveCapped(t *testing.T, config string) *api.Client {
	port := rig.FreePort(t)
	rig.Start(t, capped(t, config, "run", "--listen", rig.Addr(port))).AwaitPort(port)
	return &api.Client{URL: "http://" + rig.Addr(port), Transport: &http.Transport{DisableKeepAlives: true}}
}

// endless reads as one byte, again and again.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

const idleJob = "jobs: {work: {}}"

func TestCommandsRefuseWhatIsOverALimit(t *testing.T) {
	t.Parallel()
	steps := func(schedule string) string {
		return `jobs: {work: {schedule: "` + schedule + `", deliver: {exec: ["true"]}}}`
	}
	aliases := "x0: &x0 [1s, 1s]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("x%d: &x%[1]d [*x%d, *x%[2]d]\n", i+1, i)
	}
	for name, c := range map[string]struct{ config, command, says string }{
		"endless payload":  {idleJob, "add work", "4194304"},
		"endless line":     {idleJob, "add work --file -", "4194304"},
		"key":              {idleJob, "add work x --key " + strings.Repeat("k", afresh.MaxKey+1), "512"},
		"attributes":       {idleJob, "add work x --attribute a=" + strings.Repeat("v", afresh.MaxAttributes), "65536"},
		"delay":            {idleJob, "add work x --delay 3651d", "3650d"},
		"steps":            {steps("1s x10000, 1s"), "run", "10000"},
		"a count":          {steps("1s x99999999999"), "run", "10000"},
		"many counts":      {steps(strings.Repeat("1s x10000,", 90_000) + "1s"), "run", "10000"},
		"a wait":           {steps("3651d"), "run", "3650d"},
		"endless config":   {"", "run --config /dev/stdin", "1 MiB"},
		"nested config":    {"jobs: " + strings.Repeat("[", 1000) + strings.Repeat("]", 1000), "run", "64"},
		"aliases of alias": {aliases + "jobs: {work: {schedule: *x40}}", "run", "alias"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := capped(t, c.config, strings.Fields(c.command)...)
			cmd.Stdin = endless('x')
			p := rig.Start(t, cmd)
			_ = p.Wait() // the exit code tells
			// The runtime also exits with 2, when it is out of memory, but says far more.
			if code, said := cmd.ProcessState.ExitCode(), p.Output(); code != 2 && code != 3 || !strings.Contains(said, c.says) || len(said) > 600 {
				t.Errorf("exit code %d, want a short refusal that says %q", code, c.says)
			}
		})
	}
}

func TestAPIRefusesWhatIsOverALimit(t *testing.T) {
	t.Parallel()
	client := serveCapped(t, idleJob)
	const chunked = "Transfer-Encoding: chunked\r\n\r\n7fffffffffff\r\n"
	post := func(path, rest string) string {
		return "POST /v1/jobs/work/" + path + " HTTP/1.1\r\nHost: localhost\r\n" + rest
	}
	sized := func(body string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body) }
	fullAttribute := "attribute=a%3D" + strings.Repeat("v", afresh.MaxAttributes-len("aString"))
	for name, c := range map[string]struct {
		request string
		more    io.Reader
		status  int
		says    string
	}{
		"all at its limit": {
			post("tasks?key="+strings.Repeat("k", afresh.MaxKey)+"&delay=3650d&"+fullAttribute, sized(strings.Repeat("x", afresh.MaxPayload))), nil, 201, "created",
		},
		"payload":         {post("tasks", sized(strings.Repeat("x", afresh.MaxPayload+1))), nil, 413, "4194304"},
		"promised body":   {post("tasks", "Content-Length: 1000000000000\r\n\r\n"), nil, 413, "4194304"},
		"endless payload": {post("tasks", chunked), endless('x'), 413, "4194304"},
		"key":             {post("tasks?key="+strings.Repeat("k", afresh.MaxKey+1), sized("x")), nil, 413, "512"},
		"attributes":      {post("tasks?"+fullAttribute+"v", sized("x")), nil, 413, "65536"},
		"delay":           {post("tasks?delay=3651d", sized("x")), nil, 400, "3650d"},
		"endless batch":   {post("batch", chunked), endless('\n'), 413, "67108864"},
		"lines":           {post("batch", sized(strings.Repeat("1\n", api.MaxBatchLines+1))), nil, 413, "100000"},
		"endless resolve": {post("tasks/a/resolve", chunked), endless(' '), 413, "16777216"},
		"nested resolve":  {post("tasks/a/resolve", sized(`{"answer":`+strings.Repeat("[", 1<<20))), nil, 400, "send JSON such as"},
		"endless header":  {post("tasks", "X-Long: "), endless('x'), 431, "Too Large"},
		"page":            {"GET /v1/jobs/work/tasks?limit=10001 HTTP/1.1\r\nHost: localhost\r\n\r\n", nil, 400, "10000"},
	} {
		conn := dial(t, client)
		go func() {
			// The server hangs up on what it refuses.
			if _, err := io.WriteString(conn, c.request); err == nil && c.more != nil {
				_, _ = io.Copy(conn, c.more)
			}
		}()
		if status, said := answer(t, conn); status != c.status || !strings.Contains(said, c.says) {
			t.Errorf("%s: got %d %.300s, want %d and %q", name, status, said, c.status, c.says)
		}
	}
	if job, err := client.Job(t.Context(), "work", false); err != nil || job.Counts != (api.Counts{Waiting: 1}) {
		t.Errorf("got %+v and %v, want only the task that was within the limits", job.Counts, err)
	}
}

func TestClientsThatNeverFinishAreCutOff(t *testing.T) {
	t.Parallel()
	client := serveCapped(t, idleJob)
	const head = "POST /v1/jobs/work/tasks HTTP/1.1\r\nHost: localhost\r\n"
	var stalled []net.Conn
	for range 100 {
		// Together they promise more than the worker's memory.
		for _, sent := range []string{head, head + "Content-Length: 4194304\r\n\r\nhalf", strings.Replace(head, "tasks", "batch", 1) + "Content-Length: 67108864\r\n\r\n1\n"} {
			conn := dial(t, client)
			if _, err := io.WriteString(conn, sent); err != nil {
				t.Fatal(err)
			}
			stalled = append(stalled, conn)
		}
	}
	if _, err := client.Add(t.Context(), "work", []byte("whole"), api.AddOptions{}); err != nil {
		t.Fatalf("add beside the stalled clients: %v", err)
	}
	for _, conn := range stalled {
		if _, err := io.Copy(io.Discard, conn); err != nil {
			t.Fatalf("the server did not hang up: %v", err)
		}
	}
	if job, err := client.Job(t.Context(), "work", false); err != nil || job.Counts != (api.Counts{Waiting: 1}) {
		t.Errorf("got %+v and %v, want only the whole task", job.Counts, err)
	}
}

func dial(t *testing.T, client *api.Client) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(client.URL, "http://"))
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(rig.Patience))
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func answer(t *testing.T, conn net.Conn) (status int, body string) {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatalf("read the answer: %v", err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the server may hang up first
	return response.StatusCode, string(text)
}

func TestPartnersThatNeverFinishGiveNoAnswer(t *testing.T) {
	t.Parallel()
	partner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/flood":
			_, _ = io.Copy(w, endless(' '))
		case "/headers":
			w.Header().Set("X-Long", strings.Repeat("x", 2<<20))
		case "/nested":
			fmt.Fprint(w, strings.Repeat("[", 1<<20))
		case "/trickle":
			for r.Context().Err() == nil {
				fmt.Fprint(w, " ")
				w.(http.Flusher).Flush()
				time.Sleep(100 * time.Millisecond)
			}
		default:
			<-r.Context().Done()
		}
	}))
	t.Cleanup(partner.Close)
	url := func(path string) string { return "url: " + partner.URL + path }
	polls := map[string]struct{ target, says string }{
		"silent":         {url("/silent") + ", timeout: 1s", "time-out"},
		"trickle":        {url("/trickle") + ", timeout: 1s", "time-out"},
		"flood":          {url("/flood"), "limit of 4 MiB"},
		"headers":        {url("/headers"), "1 MiB"},
		"nested":         {url("/nested"), "not JSON"},
		"silent-command": {"exec: [sleep, 1000], timeout: 1s", "time-out"},
		"loud-command":   {`exec: ["yes"]`, "limit of 4 MiB"},
	}
	config := "jobs:\n"
	for name, p := range polls {
		config += fmt.Sprintf("  %s: {schedule: 1ms, unanswered: 0, poll: {%s, success: json.paid == true}}\n", name, p.target)
	}
	client := serveCapped(t, config)
	for name, p := range polls {
		if _, err := client.Add(t.Context(), name, nil, api.AddOptions{Key: "a"}); err != nil {
			t.Fatal(err)
		}
		var task api.Task
		rig.Eventually(t, name+" to be a dead letter", func() bool {
			var err error
			if task, err = client.Get(t.Context(), name, "a"); err != nil {
				t.Fatal(err)
			}
			return task.State == afresh.Dead
		})
		if !strings.Contains(task.Error, "no answer") || !strings.Contains(task.Error, p.says) {
			t.Errorf("%s: the error is %q, want no answer and %q", name, task.Error, p.says)
		}
	}
}
