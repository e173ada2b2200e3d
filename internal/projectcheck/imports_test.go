package projectcheck

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/afresh-retry/afresh"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Dir = root
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

// A user of one back end must not link another's libraries.
func TestPublicPackagesKeepToTheirImports(t *testing.T) {
	const aws, smithy = "github.com/aws/aws-sdk-go-v2", "github.com/aws/smithy-go"
	const awsconn = module + "/internal/awsconn"
	everywhere := []string{"golang.org/x/", module + "/internal/wire", module + "/internal/batch", module + "/internal/stack"}
	allowed := map[string][]string{
		"":                        nil,
		"/afreshtest":             nil,
		"/afreshtest/conformance": {module + "/afreshtest"},
		"/local":                  {"github.com/cockroachdb/pebble"},
		"/sqsqueue":               {aws + "/aws", aws + "/service/sqs", smithy, awsconn},
		"/dynamoledger":           {aws + "/aws", aws + "/service/dynamodb", smithy, awsconn},
		"/rabbitqueue":            {"github.com/rabbitmq/amqp091-go"},
		"/snsretry":               {aws + "/aws", aws + "/service/sns", smithy, awsconn},
		"/lambdaretry":            {aws, smithy, "github.com/aws/aws-lambda-go", module + "/sqsqueue"},
		"/afreshprom":             {"github.com/prometheus/client_golang"},
		"/afreshotel":             {"go.opentelemetry.io/otel"},
	}
	for _, pkg := range goList(t, "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...") {
		name := strings.TrimPrefix(pkg, module)
		if strings.HasPrefix(name, "/internal/") || name == "/e2e" {
			continue
		}
		prefixes, listed := allowed[name]
		if !listed {
			t.Errorf("%s is public, and has no list of allowed imports", pkg)
		}
		for _, imported := range goList(t, "-f", `{{join .Imports " "}}`, pkg) {
			host, _, _ := strings.Cut(imported, "/")
			permits := func(prefix string) bool { return strings.HasPrefix(imported, prefix) }
			if strings.Contains(host, ".") && imported != module && !slices.ContainsFunc(slices.Concat(everywhere, prefixes), permits) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}
