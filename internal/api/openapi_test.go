package api_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/afresh-retry/afresh/internal/api"
)

type object = map[string]any

var description = sync.OnceValue(func() (root object) {
	if err := yaml.Unmarshal(must(os.ReadFile("openapi.yaml")), &root); err != nil {
		panic(err)
	}
	return root
})

var schemas = sync.OnceValue(func() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("openapi.yaml", description()); err != nil {
		panic(err)
	}
	return compiler
})

var compiling sync.Mutex

// A node is a place in the description.
type node struct {
	value   object
	pointer string
}

// at goes down through names, and follows references on the way.
func (n node) at(names ...string) node {
	for _, name := range names {
		value, _ := n.value[name].(object)
		n = node{value, n.pointer + "/" + strings.ReplaceAll(name, "/", "~1")}.followed()
	}
	return n
}

func (n node) followed() node {
	if ref, ok := n.value["$ref"].(string); ok {
		return root().at(strings.Split(ref, "/")[1:]...)
	}
	return n
}

func root() node { return node{value: description()} }

func operationOf(r *http.Request) node {
	for path := range root().at("paths").value {
		if regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "[^/]+") + "$").MatchString(r.URL.EscapedPath()) {
			return root().at("paths", path, strings.ToLower(r.Method))
		}
	}
	return node{}
}

type recorder struct {
	http.ResponseWriter
	status int
	body   bytes.Buffer
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(b []byte) (int, error) {
	return io.MultiWriter(&r.body, r.ResponseWriter).Write(b)
}

// heldToDescription fails the test at any answer whose status, type or body the description does not allow.
func heldToDescription(t *testing.T, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &recorder{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(answer, r)
		operation := operationOf(r)
		if operation.value == nil {
			return
		}
		response := operation.at("responses", strconv.Itoa(answer.status))
		if response.value == nil && answer.status >= http.StatusBadRequest {
			response = operation.at("responses", "default")
		}
		kind, _, _ := strings.Cut(w.Header().Get("Content-Type"), ";")
		content := response.at("content", kind)
		if content.value == nil {
			t.Errorf("%s %s: the description has no %d of %s", r.Method, r.URL, answer.status, kind)
		}
		if content.value["schema"] == nil {
			return
		}
		pointer := strings.NewReplacer("{", "%7B", "}", "%7D").Replace(content.pointer)
		compiling.Lock()
		schema := schemas().MustCompile("openapi.yaml#" + pointer + "/schema")
		compiling.Unlock()
		for line := range bytes.Lines(answer.body.Bytes()) {
			if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(line)))); err != nil {
				t.Errorf("%s %s: %v", r.Method, r.URL, err)
			}
		}
	})
}

func TestDescriptionHasEveryRouteAndParameter(t *testing.T) {
	described := map[string][]string{}
	for path := range root().at("paths").value {
		item := root().at("paths", path)
		shared, _ := item.value["parameters"].([]any)
		for method := range item.value {
			if method == "parameters" {
				continue
			}
			var names []string
			own, _ := item.at(method).value["parameters"].([]any)
			for _, parameter := range slices.Concat(shared, own) {
				if p := (node{value: parameter.(object)}).followed().value; p["in"] == "query" {
					names = append(names, p["name"].(string))
				}
			}
			described[strings.ToUpper(method)+" "+path] = slices.Sorted(slices.Values(names))
		}
	}
	routes := api.Routes()
	for route, names := range routes {
		routes[route] = slices.Sorted(slices.Values(names))
	}
	equal(t, "routes", described, routes)
}

func TestDescriptionHasEveryField(t *testing.T) {
	for _, value := range []any{
		api.Error{}, api.Health{}, api.Added{}, api.Batch{}, api.Line{}, api.Task{}, api.Run{}, api.Event{}, api.Attribute{},
		api.Page{}, api.Groups{}, api.Group{}, api.Resolution{}, api.Selection{}, api.Progress{}, api.Paused{},
		api.Jobs{}, api.Job{}, api.Counts{}, api.Expiry{}, api.Charts{}, api.Chart{},
	} {
		kind := reflect.TypeOf(value)
		var fields []string
		for field := range kind.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fields = append(fields, name)
		}
		slices.Sort(fields)
		equal(t, kind.Name(), slices.Sorted(maps.Keys(root().at("components", "schemas", kind.Name(), "properties").value)), fields)
	}
}

func TestDescriptionIsServed(t *testing.T) {
	serveJobs(t).expect(200, "openapi: 3.1.0", "GET /openapi.yaml", "")
}
