package target_test

import (
	"encoding/json"
	"encoding/xml"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/target"
)

const awkward = `a/b?c&d="e" <f> é#%2F+'\;{key}`

// FuzzPlaceholders checks that a value arrives as itself in every place, or is refused before anything is sent.
func FuzzPlaceholders(f *testing.F) {
	for _, seed := range []string{awkward, ".", "..", "../x", "", " ", "a\r\nX: y", "\x00", "@host", `","admin":"1`, "]]>", "\ufffe"} {
		f.Add(seed)
	}
	partner := answering(f, 200, `{"status":"Success"}`)
	type decoded struct {
		A string `xml:"a,attr"`
		B string `xml:"b"`
	}
	places := map[string]func(request) []string{
		`url: "URL/é x/{payload.v}/end"`: func(r request) []string {
			middle := strings.TrimSuffix(strings.TrimPrefix(r.RequestURI, "/%C3%A9%20x/"), "/end")
			value, _ := url.PathUnescape(strings.NewReplacer("/", "!", "?", "!").Replace(middle))
			return []string{value}
		},
		`url: "URL?a={payload.v}&b=1"`:                 func(r request) []string { return r.URL.Query()["a"] },
		`url: URL, headers: {X-Id: "id={payload.v};"}`: func(r request) []string { v := r.Header.Get("X-Id"); return []string{v[3 : len(v)-1]} },
		`url: URL, body: "a={payload.v}&b=1"`:          func(r request) []string { form, _ := url.ParseQuery(r.body); return form["a"] },
		`url: URL, body: '{"A":"{payload.v}","B":{payload.v}}'`: func(r request) []string {
			var d decoded
			_ = json.Unmarshal([]byte(r.body), &d)
			return []string{d.A, d.B}
		},
		`url: URL, body: '<r a="{payload.v}"><b>{payload.v}</b></r>'`: func(r request) []string {
			var d decoded
			_ = xml.Unmarshal([]byte(r.body), &d)
			return []string{d.A, d.B}
		},
	}
	polls := map[string]*target.Poll{}
	for place := range places {
		polls[place] = jobFrom(f, partner.URL, "poll: {success: 'true', "+place+"}").Poll
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) {
			t.Skip()
		}
		payload, _ := json.Marshal(map[string]string{"v": value})
		for place, read := range places {
			partner.seen = nil
			refusal := polls[place].Accepts(task("k", string(payload)))
			_, err := polls[place].Check(t.Context(), task("k", string(payload)))
			if refusal != nil {
				if err == nil || len(partner.requests()) > 0 || value == awkward {
					t.Errorf("%s: %q was refused (%v), and the call gave %v", place, value, refusal, err)
				}
				continue
			}
			must(t, err)
			if got := read(partner.last()); len(got) == 0 || got[0] != value || got[len(got)-1] != value {
				t.Errorf("%s: %q arrived as %q", place, value, got)
			}
		}
	})
}

// FuzzTemplates checks that no address lets a task choose the host, and that no text breaks a parser.
func FuzzTemplates(f *testing.F) {
	for _, seed := range []string{"http://h/{key}", "http://h{key}", "http://u:{key}@h/", "{key}//h/", `{"a":"\{key}"}`, "<a {key}>", "http://h?{payload.a[0]}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		text := target.Text{{Text: source}}
		if body, err := target.ParseBody(text, ""); err == nil {
			_ = (&target.Target{Request: &target.Request{Body: body}}).Accepts(task("k", `{"a":[1]}`))
		}
		_, _ = target.ParseCondition(source)
		if _, err := target.ParseURL(text); err != nil {
			return
		}
		origin, _, _ := strings.Cut(strings.SplitN(source+"/", "/", 4)[2], "?")
		if strings.Contains(origin, "{key}") {
			t.Errorf("%q was accepted", source)
		}
	})
}

func TestKeyStaysText(t *testing.T) {
	app := serve(t, nil)
	deliver := jobFrom(t, app.URL, `deliver: {url: "URL/{key}?k={key}", headers: {X-Id: "{key}"}, body: {id: "{key}"}}`).Deliver
	must(t, deliver.Deliver(t.Context(), task(awkward, "")))
	r := app.last()
	var body struct{ ID string }
	must(t, json.Unmarshal([]byte(r.body), &body))
	for _, got := range []string{r.URL.Path[1:], r.URL.Query().Get("k"), r.Header.Get("X-Id"), r.Header.Get("Afresh-Key"), body.ID} {
		if got != awkward || strings.Count(r.RequestURI, "/") != 1 {
			t.Errorf("the key arrived as %q, at %s", got, r.RequestURI)
		}
	}
}

func TestBodies(t *testing.T) {
	t.Setenv("TRICKY", `"{key}" \`)
	const payload = `{"n":12345678901234567890, "price":1.50, "items":[{"id":"x y"}], "none":null}`
	app := serve(t, nil)
	for _, c := range [][3]string{
		{`'{"n":{payload.n},"p":"{payload.price}","i":{payload.items},"z":{payload.none}}'`, `{"n":12345678901234567890,"p":"1.50","i":[{"id":"x y"}],"z":null}`, "application/json"},
		{`{n: {payload.n}, id: "{payload.items[0].id}", l: [1.50, True, null, 007, 'q"']}`, `{"n":12345678901234567890,"id":"x y","l":[1.50,true,null,"007","q\""]}`, "application/json"},
		{`{payload}`, payload, "application/json"},
		{`'{"all":{payload}}'`, `{"all":` + payload + `}`, "application/json"},
		{`'{"v":"${TRICKY}","q":"\"{key}"}'`, `{"v":"\"{key}\" \\","q":"\"k"}`, "application/json"},
		{`{v: "${TRICKY}", query: 'tx \{status}'}`, `{"v":"\"{key}\" \\","query":"tx {status}"}`, "application/json"},
		{`'id={payload.items.0.id}'`, `id=x%20y`, "application/x-www-form-urlencoded"},
		{`'ask {key} \{key} $${HOME} ${TRICKY}'`, `ask k {key} ${HOME} "{key}" \`, "text/plain; charset=utf-8"},
	} {
		must(t, jobFrom(t, app.URL, "deliver: {url: URL, body: "+c[0]+"}").Deliver.Deliver(t.Context(), task("k", payload)))
		if r := app.last(); r.body != c[1] || r.Header.Get("Content-Type") != c[2] {
			t.Errorf("%s gave %s as %s", c[0], r.body, r.Header.Get("Content-Type"))
		}
	}
}

func TestUnfillableTaskIsRejected(t *testing.T) {
	app := serve(t, nil)
	deliver := jobFrom(t, app.URL, `deliver: {url: "URL/tx/{payload.id}"}`).Deliver
	for payload, want := range map[string]string{
		`{}`: "no such field", `oops`: "not JSON", `{"id":null}`: "it is null", `{"id":[1]}`: "it is a list",
		`{"id":""}`: "it is empty", `{"id":"."}`: "another path", `{"id":".."}`: "another path",
	} {
		wantError(t, deliver.Accepts(task("k", payload)), want)
		if info, _ := steering(t, deliver.Deliver(t.Context(), task("k", payload))); info.Attempts[0].Result != afresh.ResultRejected {
			t.Errorf("%s: got %+v", payload, info.Attempts)
		}
	}
	if len(app.requests()) > 0 {
		t.Error("a request was sent")
	}
}
