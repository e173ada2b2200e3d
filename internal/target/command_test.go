//go:build unix

package target_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/target"
)

// script is an exec setting that runs shell code with arguments.
func script(code string, arguments ...string) string {
	list, _ := json.Marshal(append([]string{"sh", "-c", code, "sh"}, arguments...))
	return "exec: " + string(list)
}

func TestCommandGetsTheTaskAsText(t *testing.T) {
	code := `printf '%s|' "$1" "$2" "$AFRESH_JOB" "$AFRESH_KEY" "$AFRESH_ATTEMPT" "$AFRESH_ATTRIBUTES"; cat`
	poll := jobFrom(t, "", "poll: {success: 'true', "+script(code, "{key}", "--id={payload.id}")+"}").Poll
	key := awkward + " $(echo no) `echo no` *"
	answer, err := poll.Check(t.Context(), task(key, `{"id":-5}`))
	if want := key + "|--id=-5|pay|" + key + `|1|e30=|{"id":-5}`; err != nil || answer.Text != want {
		t.Errorf("got %q, %v", answer.Text, err)
	}
	wantError(t, poll.Accepts(task("--help", `{"id":1}`)), "would be read as an option")
	wantError(t, poll.Accepts(task("k", `{"id":"\u0000"}`)), "NUL")
	must(t, jobFrom(t, "", "deliver: {"+script("true", "--", "{key}")+"}").Deliver.Accepts(task("--help", "")))
}

func TestTaskCannotChooseWhatRuns(t *testing.T) {
	for line, allowed := range map[string]bool{
		"{key}": false, "./bin/{key}": false, "sh|-c|echo {key}": false, "/bin/bash|-o|pipefail|-c|a=1 {key}": false,
		"php|{key}.php": false, "php|-d|a=1|-r|{key}": false, "env|A=1|{key}": false, "timeout|5|python3.12|-u|{key}": false,
		"ssh|host|echo|{key}": false, "run.BAT|{key}": false,
		"php|handle.php|{key}": true, "sh|-c|echo \"$0\"|{key}": true, "env|A=1|./check|{key}": true, "grep|-c|{key}": true,
		"php|bin/console|app:check|-c|{key}": true,
	} {
		var words []target.Text
		for word := range strings.SplitSeq(line, "|") {
			words = append(words, target.Text{{Text: word}})
		}
		if _, err := target.ParseCommand(words, "."); (err == nil) != allowed {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestExitStatusSteersADelivery(t *testing.T) {
	for code, want := range map[string]string{
		"exit 0": "success ", "exit 65": "permanent exit status 65 from sh", "exit 1": "error exit status 1 from sh",
	} {
		// The payload is larger than a pipe, and is never read.
		err := jobFrom(t, "", "deliver: {"+script(code)+"}").Deliver.Deliver(t.Context(), task("k", strings.Repeat("x", 1<<20)))
		if info, _ := steering(t, err); string(info.Attempts[0].Result)+" "+info.Attempts[0].Note != want {
			t.Errorf("%s: got %+v", code, info.Attempts[0])
		}
	}
}

func TestFaultyCommandIsNoAnswer(t *testing.T) {
	for setting, want := range map[string]string{
		script(`echo '{"status":"Declined"}'; exit 65`): "exit status 65 from sh",
		script("echo Warning: oops"):                    "the output of sh: the answer is not JSON",
		script("yes"):                                   "over the limit of 4 MiB",
		script("sleep 600") + ", timeout: 50ms":         "time-out waiting for sh",
		"exec: [./absent]":                              "cannot run absent: no such file",
	} {
		_, err := jobFrom(t, "", "poll: {success: json.ok, failure: json.status == 'Declined', "+setting+"}").Poll.Check(t.Context(), task("k", ""))
		wantError(t, err, want)
	}
}

func TestCutOffKillsTheCommandsChildren(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	deliver := jobFrom(t, "", "deliver: {"+script(`sleep 3600 >"$1" & wait`, pipe)+"}").Deliver
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- deliver.Deliver(ctx, task("k", "")) }()

	// The pipe opens when the child has started, and ends when it has died.
	child, err := os.Open(pipe)
	must(t, err)
	defer child.Close()
	cancel()
	_, err = io.ReadAll(child)
	must(t, err)
	wantError(t, <-done, "stopped waiting for sh")
}

func sign(key string) string {
	mac := hmac.New(sha256.New, []byte("shared secret"))
	mac.Write([]byte(key))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// TestMain lets the test binary be the command that signs a request.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "sign" {
		os.Exit(m.Run())
	}
	response, err := http.Get(os.Args[2] + "?signature=" + sign(os.Getenv("AFRESH_KEY")))
	if err != nil {
		os.Exit(1)
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
}

func TestSignedRequestByCommand(t *testing.T) {
	t.Parallel()
	partner := serve(t, func(n int, w http.ResponseWriter, r *http.Request) {
		if r.FormValue("signature") == sign("k") {
			fmt.Fprint(w, []string{`{"status":"Pending"}`, `{"error":"busy"}`, `{"status":"Declined"}`}[n-1])
		}
	})
	self, err := os.Executable()
	must(t, err)
	info, failures := finalState(t, jobFrom(t, partner.URL, fmt.Sprintf("poll:\n  exec: [%q, sign, URL]\n  %s", self, strings.ReplaceAll(plain, "\n", "\n  "))).Poll)
	if info.Outcome != (afresh.Outcome{Verdict: afresh.Failed, Reason: afresh.Answered, Answer: `{"status":"Declined"}`}) || failures != 1 {
		t.Errorf("got %+v", info)
	}
}
