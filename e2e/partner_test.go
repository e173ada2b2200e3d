//go:build unix

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A partner is the other side of every job. It records each request, and by default answers 200.
type partner struct {
	url string

	mu     sync.Mutex
	visits map[string]map[string][]visit // by purpose and key
	reply  func(visit) (status int, body string)
}

type visit struct {
	// purpose is deliver, enquire, paid or unpaid.
	purpose, key string
	// nth counts the visits with this purpose and key, from 1.
	nth    int
	at     time.Time
	header http.Header
	body   string
	// ctx ends when the worker hangs up.
	ctx context.Context
}

func newPartner(t *testing.T) *partner {
	p := &partner{visits: map[string]map[string][]visit{}}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *partner) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	var callback struct{ Key string }
	_ = json.Unmarshal(body, &callback) // a delivery has its key in a header
	purpose, key, _ := strings.Cut(r.URL.Path[1:], "/")
	v := visit{purpose: purpose, key: cmp.Or(key, callback.Key, r.Header.Get("Afresh-Key")), at: time.Now(), header: r.Header, body: string(body), ctx: r.Context()}

	p.mu.Lock()
	if p.visits[purpose] == nil {
		p.visits[purpose] = map[string][]visit{}
	}
	v.nth = len(p.visits[purpose][v.key]) + 1
	p.visits[purpose][v.key] = append(p.visits[purpose][v.key], v)
	reply := p.reply
	p.mu.Unlock()

	if reply != nil {
		status, text := reply(v)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, text)
	}
}

func (p *partner) answers(reply func(visit) (status int, body string)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reply = reply
}

func (p *partner) always(status int, body string) {
	p.answers(func(visit) (int, string) { return status, body })
}

func (p *partner) saw(purpose, key string) []visit {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.visits[purpose][key])
}

// keys counts the keys that have come with a purpose.
func (p *partner) keys(purpose string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.visits[purpose])
}

func says(status string) (int, string) { return http.StatusOK, `{"status":"` + status + `"}` }

// neverEarly checks that each visit came at least its wait after the one before, or after start.
func neverEarly(t *testing.T, start time.Time, visits []visit, waits ...time.Duration) {
	t.Helper()
	if len(visits) != len(waits) {
		t.Fatalf("there were %d visits, want %d", len(visits), len(waits))
	}
	for i, v := range visits {
		if waited := v.at.Sub(start); waited < waits[i] {
			t.Errorf("%s: visit %d came after %v, before its %v were up", v.key, v.nth, waited, waits[i])
		}
		start = v.at
	}
}
