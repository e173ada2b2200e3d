//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/local"
)

func (s *site) controlFile() string { return filepath.Join(s.dir, "afresh-data", "control.json") }

// holdStore takes the store's lock, as a slow command would.
func (s *site) holdStore() (release func()) {
	store, err := local.Open(filepath.Join(s.dir, "afresh-data"), nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return func() {
		if err := store.Close(); err != nil {
			s.t.Fatal(err)
		}
	}
}

func TestCommandsAndRunStartAllAtOnce(t *testing.T) {
	t.Parallel()
	const commands = 12
	s := embedded(t, "schedule: 1h", polls)
	release := s.holdStore()
	run := rig.Start(t, s.command("run"))
	var adds []*rig.Process
	for i := range commands {
		adds = append(adds, rig.Start(t, s.command("add", "work", "--key", fmt.Sprint(i), "{}")))
	}
	run.AwaitOutput("waiting for the embedded store")
	release()
	for _, add := range adds {
		if err := add.Wait(); err != nil {
			t.Errorf("afresh add: %v", err)
		}
	}
	run.AwaitOutput("msg=started")
	equal(t, "counts", s.counts(), api.Counts{Waiting: commands})
	s.refuses(1, words("run"), fmt.Sprintf("(process %d) already holds", run.Pid()))
}

func TestStaleControlFileMisdirectsNothing(t *testing.T) {
	t.Parallel()
	s := embedded(t, "schedule: 1h", polls)
	s.start().Kill()
	info, err := os.Stat(s.controlFile())
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "mode", info.Mode().Perm(), 0o600)

	read := func(s *site) (control map[string]json.RawMessage) {
		text, _ := os.ReadFile(s.controlFile())
		if err := json.Unmarshal(text, &control); err != nil {
			t.Fatal(err)
		}
		return control
	}
	// Another afresh, with a job of the same name, now has the port: for its API, or for its own commands.
	other := embedded(t, "schedule: 1h", polls)
	w := other.start()
	for _, address := range []string{`"` + strings.TrimPrefix(w.URL, "http://") + `"`, string(read(other)["address"])} {
		stale := read(s)
		stale["address"] = json.RawMessage(address)
		text, _ := json.Marshal(stale)
		s.write("afresh-data/control.json", string(text))

		release := s.holdStore()
		add := rig.Start(t, s.command("add", "work", "{}"))
		add.AwaitOutput("waiting for the embedded store")
		release()
		if err := add.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "counts", s.counts(), api.Counts{Waiting: 2})
	equal(t, "the other's counts", other.counts(), api.Counts{})

	w.stop()
	if _, err := os.Stat(other.controlFile()); !os.IsNotExist(err) {
		t.Errorf("after a clean stop, the control file: %v", err)
	}
}

func TestJobThatTheRunDoesNotKnow(t *testing.T) {
	t.Parallel()
	s := embedded(t, "schedule: 1h", polls)
	s.start()
	s.write("afresh.yaml", oneJob("schedule: 1h", polls)+"  new: {schedule: 1s, "+delivers+"}\n")
	s.refuses(3, words("add new {}"), "does not know job new", "restart it")
	s.do("add", "work", "{}")
}

func TestTokenAndServer(t *testing.T) {
	t.Parallel()
	const token = "a-token-of-some-length"
	s := newSite(t, "token: ${TOKEN}\n"+oneJob("schedule: 1h", polls), "TOKEN="+token)
	w := s.start()
	s.do("add", "work", "{}")

	elsewhere := newSite(t, "token: ${TOKEN}\n"+oneJob("schedule: 1h", polls), "TOKEN="+token)
	equal(t, "counts", decoded[api.Job](elsewhere, "status", "work", "--server", w.URL).Counts, api.Counts{Waiting: 1})
	elsewhere.env = append(elsewhere.env, "TOKEN=another-token-of-some-length")
	elsewhere.refuses(3, []string{"pause", "work", "--server", w.URL}, "token")
	if strings.Contains(w.Output(), token) {
		t.Error("the token was logged")
	}
}

func TestRunServesAndLogs(t *testing.T) {
	t.Parallel()
	s := embedded(t, "schedule: 1h", delivers)
	s.do("add", "work", "--key", "one", "a secret payload")
	p := rig.Start(t, s.command("run", "--log-format", "json", "--log-level", "debug"))
	p.AwaitOutput(`"key":"one"`)
	var url string
	for line := range strings.Lines(p.Output()) {
		var entry struct{ Msg, Listen string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || strings.Contains(line, "secret") {
			t.Errorf("logged %q", line)
		}
		url += entry.Listen
	}
	contains(t, fetch(t, url+"/healthz"), "ok")
	contains(t, fetch(t, url+"/metrics"), "afresh_", `"work"`)
	contains(t, fetch(t, url+"/"), "<html")

	second := embedded(t, "schedule: 1h", delivers)
	second.refuses(1, []string{"run", "--listen", strings.TrimPrefix(url, "http://")}, "address already in use", "--listen")
	contains(t, second.start().Output(), "afresh is running 1 job. Dashboard and API: http://127.0.0.1:")
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s, %v", url, response.Status, err)
	}
	return string(body)
}
