package config

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/target"
	"github.com/afresh-retry/afresh/snsretry"
)

// handlers reads the job's handler and callbacks.
func (v *value) handlers(job *Job, s settings) {
	// read forgives a command that only manages tasks for the variables that one handler lacks.
	read := func(key string, keys []string, parse func(*value, settings)) {
		if s[key] == nil {
			return
		}
		if strings.HasPrefix(s[key].node.Value, "http") {
			s[key].fault(`an address goes under url: write %s: {url: "http://host/path"}`, key)
		}
		faults, unset := len(v.faults), v.unset
		if parse(s[key], s[key].settings(keys)); v.managing && v.unset > unset && v.unset-unset == len(v.faults)-faults {
			v.faults, job.Incomplete = v.faults[:faults], true
		}
	}
	complete := func(h *value, parts settings, isPoll bool) *target.Target {
		unset := v.unset
		t := h.target(parts, isPoll)
		if limit := job.Options.Timeout; limit > 0 && t.Timeout > limit {
			parts["timeout"].fault("the job's timeout, %s, would end the call first: raise that, or remove it", afresh.FormatDuration(limit))
		}
		if v.unset > unset {
			return nil
		}
		return t
	}
	read("deliver", deliverKeys, func(h *value, parts settings) { job.Deliver = complete(h, parts, false) })
	read("on_success", callbackKeys, func(h *value, parts settings) { job.OnSuccess = complete(h, parts, false) })
	read("on_failure", callbackKeys, func(h *value, parts settings) { job.OnFailure = complete(h, parts, false) })
	read("poll", pollKeys, func(h *value, parts settings) {
		success := h.require(parts, "success", "say which answer means yes, as in `success: json.status == \"Success\"`")
		job.Poll = &target.Poll{
			Success: convert(success, target.ParseCondition),
			Failure: convert(parts["failure"], target.ParseCondition),
			Pending: convert(parts["pending"], target.ParseCondition),
			Target:  complete(h, parts, true),
		}
	})
	read("republish", republishKeys, func(h *value, parts settings) {
		for _, topic := range h.require(parts, "topics", "list the ARNs that may be published to").nonEmpty().items() {
			job.Topics = append(job.Topics, convert(topic, func(arn string) (string, error) { return arn, snsretry.CheckTopic(arn) }))
		}
	})
	fitTargets(job)
}

// fitTargets sizes each pool of connections for the job, and gives the job time for its slowest target.
func fitTargets(job *Job) {
	const defaultConcurrency, defaultTimeout = 32, time.Minute
	limit := cmp.Or(job.Options.Timeout, defaultTimeout)
	for _, t := range job.Targets() {
		if t.Timeout = cmp.Or(t.Timeout, limit); t.Timeout > max(limit, job.Options.Timeout) {
			job.Options.Timeout = t.Timeout
		}
		if t.Request != nil {
			t.Request.Connections = cmp.Or(job.Options.Concurrency, defaultConcurrency)
		}
	}
}

func (v *value) target(s settings, isPoll bool) *target.Target {
	t := &target.Target{Timeout: s["timeout"].duration()}
	if s["exec"] == nil {
		t.Request = v.request(s, isPoll)
		return t
	}
	s["url"].fault("there is an exec too: keep one of the two")
	for _, key := range append([]string{"body"}, requestKeys...) {
		s[key].fault("this goes with url, and a command would not use it: remove it")
	}
	t.Command = s["exec"].command()
	return t
}

func (v *value) command() *target.Command {
	if !v.is(yaml.SequenceNode) {
		v.fault(`write a list, such as [php, handle.php]; for a shell, [sh, -c, "..."]`)
		return nil
	}
	var words []target.Text
	for _, item := range v.items() {
		word, ok := item.expand()
		words, v.faulty = append(words, word), v.faulty || !ok
	}
	command, err := target.ParseCommand(words, v.dir)
	if err != nil {
		v.fault("%v", err)
	}
	return command
}

func (v *value) request(s settings, isPoll bool) *target.Request {
	address := v.require(s, "url", "name a url, or a command with exec")
	r := &target.Request{Method: http.MethodPost, URL: convertText(address, parseURL), OAuth2: s["oauth2"].oauth2()}
	if s["method"] != nil {
		r.Method = convert(s["method"], parseMethod)
	} else if isPoll && s["body"] == nil {
		r.Method = http.MethodGet
	}
	var contentType string
	for _, entry := range s["headers"].names() {
		header := convertText(entry, func(text target.Text) (target.Header, error) {
			if strings.EqualFold(entry.key, "Content-Type") {
				contentType = text.String()
			}
			return target.ParseHeader(entry.key, text)
		})
		if header.Name == "Authorization" && s["oauth2"] != nil {
			entry.fault("oauth2 sets this header: keep one of the two")
		}
		r.Headers = append(r.Headers, header)
	}
	r.Body = s["body"].body(contentType)
	return r
}

// parseURL takes off the spaces and the line break that a block of YAML leaves round an address.
func parseURL(text target.Text) (target.URL, error) {
	text[0].Text = strings.TrimLeft(text[0].Text, " \n")
	text[len(text)-1].Text = strings.TrimRight(text[len(text)-1].Text, " \n")
	return target.ParseURL(text)
}

func parseMethod(text string) (string, error) {
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodHead}
	if method := strings.ToUpper(text); slices.Contains(methods, method) {
		return method, nil
	}
	return "", errors.New("unknown method: " + suggest(text, methods))
}

func (v *value) oauth2() *target.OAuth2 {
	if v == nil {
		return nil
	}
	s := v.settings(oauth2Keys)
	credentials := &clientcredentials.Config{
		ClientID:       v.require(s, "client_id", "add the one that the partner gave you").text(),
		ClientSecret:   v.require(s, "client_secret", "add it, as in `client_secret: ${PARTNER_SECRET}`").text(),
		EndpointParams: url.Values{},
	}
	for _, scope := range s["scopes"].items() {
		credentials.Scopes = append(credentials.Scopes, scope.text())
	}
	for _, param := range s["params"].entries() {
		if credentials.EndpointParams.Set(param.key, param.text()); param.key == "scope" {
			param.fault("list it under scopes")
		}
	}
	return convert(v.require(s, "token_url", "add the address that gives tokens"), func(address string) (*target.OAuth2, error) {
		credentials.TokenURL = address
		return target.NewOAuth2(credentials)
	})
}
