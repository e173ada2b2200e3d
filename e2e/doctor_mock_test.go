//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh/internal/doctor"
)

// diagnoses runs doctor. Each of want is the start of "LEVEL CHECK SUBJECT", one for each finding that is not OK, in order.
func (s *site) diagnoses(code int, args []string, want ...string) string {
	s.t.Helper()
	r := s.try("", append([]string{"doctor", "--json"}, args...)...)
	var report struct{ Findings []doctor.Finding }
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || len(report.Findings) == 0 {
		s.t.Fatalf("doctor gave no findings: %v\n%s%s", err, r.stdout, r.stderr)
	}
	var got, texts []string
	for _, f := range report.Findings {
		if f.Level != doctor.OK {
			got, texts = append(got, fmt.Sprint(f.Level, " ", f.Check, " ", f.Subject)), append(texts, f.Message, f.Fix)
		}
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) || r.code != code || slices.Contains(texts, "") {
		s.t.Errorf("doctor: exit code %d, want %d with %q\n%s%s", r.code, code, want, r.stdout, r.stderr)
	}
	equal(s.t, "a secret in doctor's output", strings.Contains(r.stdout+r.stderr, "s3cret"), false)
	return strings.Join(texts, "\n")
}

// An account is a mock of the calls to Lambda and IAM that doctor makes, for one function.
type account struct {
	timeout   int
	loop      string
	variables map[string]string
	triggers  []mapping
	// allows is the role's policy.
	allows func(action, resource string) bool
	// refuses is the end of a path, at which the caller is denied.
	refuses string
}

type mapping struct {
	EventSourceArn, State          string
	FunctionResponseTypes          []string
	MaximumBatchingWindowInSeconds int
	FilterCriteria                 map[string][]map[string]string
}

// account returns what CloudFormation would make of the stack's template.
func (s *stack) account() *account {
	function := s.template.function()
	a := &account{timeout: function.Timeout, loop: function.RecursiveLoop, variables: s.template.variables(s.t, s.refs)}
	a.allows = func(action, resource string) bool { return s.template.allows(s.refs, action, resourceName(resource)) }
	if tasks, ok := function.Events["Tasks"]; ok {
		a.triggers = []mapping{{EventSourceArn: s.arn("Queue"), State: "Enabled", FunctionResponseTypes: tasks.Properties.ResponseTypes}}
	}
	return a
}

// serve returns the variables that lead a program to the mock.
func (a *account) serve(t *testing.T) []string {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{version}/functions/{name}/configuration", func(w http.ResponseWriter, r *http.Request) {
		if name, _, _ := strings.Cut(r.PathValue("name"), ":"); name != "worker" {
			refuseCall(w, http.StatusNotFound, "ResourceNotFoundException")
			return
		}
		variables, _ := json.Marshal(a.variables)
		fmt.Fprintf(w, `{"FunctionName": "worker", "Timeout": %d, "Role": "arn:aws:iam::123456789012:role/worker", "Environment": {"Variables": %s}}`, a.timeout, variables)
	})
	routes.HandleFunc("GET /{version}/functions/worker/recursion-config", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"RecursiveLoop": %q}`, a.loop)
	})
	routes.HandleFunc("GET /{version}/event-source-mappings", func(w http.ResponseWriter, r *http.Request) {
		var page struct {
			EventSourceMappings []mapping
			NextMarker          string `json:",omitempty"`
		}
		// Each page has one.
		if n, _ := strconv.Atoi(r.FormValue("Marker")); n < len(a.triggers) {
			page.EventSourceMappings, page.NextMarker = a.triggers[n:n+1], strconv.Itoa(n+1)
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	routes.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		equal(t, "the call to IAM", r.PostFormValue("Action"), "SimulatePrincipalPolicy")
		a.simulate(w, r.PostForm)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.refuses != "" && strings.HasSuffix(r.URL.Path, a.refuses) {
			refuseCall(w, http.StatusForbidden, "AccessDeniedException")
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return []string{"AWS_ENDPOINT_URL_LAMBDA=" + server.URL, "AWS_ENDPOINT_URL_IAM=" + server.URL}
}

func (a *account) simulate(w http.ResponseWriter, form url.Values) {
	role := resourceName(form.Get("PolicySourceArn"))
	if role == "nobody" {
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, "<ErrorResponse><Error><Code>NoSuchEntity</Code></Error></ErrorResponse>")
		return
	}
	fmt.Fprint(w, "<SimulatePrincipalPolicyResponse><SimulatePrincipalPolicyResult><EvaluationResults>")
	for i := 1; form.Has("ActionNames.member." + strconv.Itoa(i)); i++ {
		action, decision, needs := form.Get("ActionNames.member."+strconv.Itoa(i)), "implicitDeny", ""
		if role == "conditional" {
			needs = "<MissingContextValues><member>aws:SourceVpc</member></MissingContextValues>"
		} else if a.allows(action, form.Get("ResourceArns.member.1")) {
			decision = "allowed"
		}
		fmt.Fprintf(w, "<member><EvalActionName>%s</EvalActionName><EvalDecision>%s</EvalDecision>%s</member>", action, decision, needs)
	}
	fmt.Fprint(w, "</EvaluationResults></SimulatePrincipalPolicyResult></SimulatePrincipalPolicyResponse>")
}

func refuseCall(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Amzn-Errortype", code)
	w.WriteHeader(status)
	fmt.Fprint(w, "{}")
}
