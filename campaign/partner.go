//go:build linux

package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/afresh-retry/afresh"
)

// The partner answers the workers' enquiries, deliveries and callbacks as each task's script says, and records them.
type partner struct {
	tasks []*task
	// over counts the tasks that expect no more calls, and calls all requests.
	over, calls atomic.Int64
}

func (p *partner) handler() http.Handler {
	mux := http.NewServeMux()
	for path, answer := range map[string]func(*task, *call, *http.Request, []byte) (status int, reply string){
		"enquire": p.enquiry, "deliver": p.delivery, "verdict": p.callback,
	} {
		mux.HandleFunc("/"+path+"/{process}/{key}", func(w http.ResponseWriter, r *http.Request) {
			c := call{began: time.Now()}
			c.process, _ = strconv.Atoi(r.PathValue("process")) // the config wrote it
			index, err := strconv.Atoi(r.PathValue("key"))
			if err != nil || index < 0 || index >= len(p.tasks) {
				http.NotFound(w, r)
				return
			}
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return // the worker died in mid-request
			}
			t := p.tasks[index]
			time.Sleep(t.think)
			t.mu.Lock()
			c.end = time.Now()
			status, reply := answer(t, &c, r, body)
			t.mu.Unlock()
			p.calls.Add(1)
			if t.patient && path != "verdict" {
				w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
			}
			w.WriteHeader(status)
			fmt.Fprint(w, reply)
		})
	}
	return mux
}

// attempt records a call, and returns the answer to it, which is empty for "not yet".
// Asked again after it has decided, the partner changes its mind, so as to tempt afresh to a second verdict.
func (p *partner) attempt(t *task, c *call) (answer afresh.State) {
	t.attempts = append(t.attempts, *c)
	switch {
	case c.number < t.decisive:
		return ""
	case t.answer == "":
		t.grounds[afresh.Failed] = true
	case t.job != retries && t.grounds[t.answer]:
		answer = opposite(t.answer)
	default:
		answer = t.answer
	}
	if t.grounds[answer] = true; t.job == retries {
		p.end(t)
	}
	return answer
}

func (p *partner) enquiry(t *task, c *call, _ *http.Request, _ []byte) (int, string) {
	c.number = len(t.attempts) + 1
	return http.StatusOK, fmt.Sprintf(`{"verdict": %q}`, p.attempt(t, c))
}

func (p *partner) delivery(t *task, c *call, r *http.Request, body []byte) (int, string) {
	c.number, _ = strconv.Atoi(r.Header.Get("Afresh-Attempt")) // 0 counts as altered
	var attributes afresh.Attributes
	text, err := base64.StdEncoding.DecodeString(r.Header.Get("Afresh-Attributes"))
	if err != nil || json.Unmarshal(text, &attributes) != nil || len(attributes) != 1 || attributes[attribute] != t.attributes()[attribute] ||
		!bytes.Equal(body, t.payload) || c.number < 1 {
		t.altered = true
	}
	switch p.attempt(t, c) {
	case afresh.Succeeded:
		return http.StatusOK, ""
	case afresh.Failed:
		return http.StatusGone, ""
	default:
		return http.StatusInternalServerError, ""
	}
}

func (p *partner) callback(t *task, c *call, _ *http.Request, body []byte) (int, string) {
	var report struct {
		Verdict afresh.State
		Text    string `json:"payload"`
		Bytes   []byte `json:"payload_base64"`
	}
	if json.Unmarshal(body, &report) != nil || report.Text+string(report.Bytes) != string(t.payload) {
		t.altered = true
	}
	c.failed = t.refused && len(t.callbacks) == 0
	t.callbacks, t.told[report.Verdict] = append(t.callbacks, *c), true
	if c.failed {
		return http.StatusInternalServerError, ""
	}
	p.end(t)
	return http.StatusOK, ""
}

func (p *partner) end(t *task) {
	if !t.over {
		t.over = true
		p.over.Add(1)
	}
}

const attribute = "origin"

func (s *script) attributes() afresh.Attributes {
	return afresh.Attributes{attribute: {Type: "String", Value: "tâche " + s.key}}
}
