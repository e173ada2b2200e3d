//go:build unix

package e2e

import (
	"archive/zip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A samTemplate is the parts of a template in deploy/ that tests act on. A reference reads as the name that it refers to.
type samTemplate struct {
	Resources map[string]struct {
		Properties samProperties `yaml:"Properties"`
	} `yaml:"Resources"`
}

type samProperties struct {
	Retention     string `yaml:"MessageRetentionPeriod"`
	Visibility    string `yaml:"VisibilityTimeout"`
	Timeout       int    `yaml:"Timeout"`
	RecursiveLoop string `yaml:"RecursiveLoop"`
	FilterPattern string `yaml:"FilterPattern"`
	Environment   struct {
		Variables map[string]yaml.Node `yaml:"Variables"`
	} `yaml:"Environment"`
	Events map[string]struct {
		Type       string `yaml:"Type"`
		Properties struct {
			ResponseTypes []string `yaml:"FunctionResponseTypes"`
		} `yaml:"Properties"`
	} `yaml:"Events"`
	Policies []struct {
		Document struct {
			Statements []struct {
				Effect    string   `yaml:"Effect"`
				Actions   []string `yaml:"Action"`
				Resources []string `yaml:"Resource"`
			} `yaml:"Statement"`
		} `yaml:"PolicyDocument"`
	} `yaml:"Policies"`
	KeySchema            []map[string]string `yaml:"KeySchema"`
	AttributeDefinitions []map[string]string `yaml:"AttributeDefinitions"`
	TimeToLive           struct {
		Attribute string `yaml:"AttributeName"`
		Enabled   bool   `yaml:"Enabled"`
	} `yaml:"TimeToLiveSpecification"`
}

func deployFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), "deploy", filepath.Join(path...)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readTemplate(t *testing.T, name string) (template samTemplate) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(deployFile(t, name, "template.yaml")), &template); err != nil {
		t.Fatal(err)
	}
	return template
}

func (s samTemplate) function() samProperties { return s.Resources["Function"].Properties }

var secretReference = regexp.MustCompile(`^\{\{resolve:secretsmanager:\$\{(\w+)\}\}\}$`)

// variables returns the function's environment, given what each parameter and resource stands for.
func (s samTemplate) variables(t *testing.T, refs map[string]string) map[string]string {
	t.Helper()
	variables := map[string]string{}
	for name, node := range s.function().Environment.Variables {
		if variables[name] = node.Value; node.Tag != "!!str" {
			variables[name] = refs[secretReference.ReplaceAllString(node.Value, "$1")]
		}
		if variables[name] == "" {
			t.Fatalf("the test has no value for %s", node.Value)
		}
	}
	return variables
}

// allows reports whether the function's role may call an action on the queue, table or topic of that name.
func (s samTemplate) allows(refs map[string]string, action, resource string) bool {
	for _, policy := range s.Resources["Role"].Properties.Policies {
		for _, statement := range policy.Document.Statements {
			if statement.Effect == "Allow" && slices.Contains(statement.Actions, action) && slices.ContainsFunc(statement.Resources, func(ref string) bool {
				return resourceName(refs[strings.TrimSuffix(ref, ".Arn")]) == resource
			}) {
				return true
			}
		}
	}
	return false
}

func resourceName(urlOrARN string) string { return urlOrARN[strings.LastIndexAny(urlOrARN, "/:")+1:] }

func TestTemplatesPassCfnLint(t *testing.T) {
	t.Parallel()
	templates, _ := filepath.Glob(filepath.Join(rig.Root(), "deploy", "*", "template.yaml"))
	equal(t, "templates", len(templates), 3)
	lint := exec.Command(rig.Tool(t, "cfn-lint/bin/python"),
		append([]string{"-c", "from cfnlint.runner import main; main()", "--include-checks", "I", "--"}, templates...)...)
	if err := rig.Start(t, lint).Wait(); err != nil {
		t.Errorf("cfn-lint: %v", err)
	}
}

// This tests the packing. A stand-in takes the place of go, as two cross-compilations take minutes.
func TestDeployBuildPacksTheFunction(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "zip")
	s := newSite(t, "", "VERSION=v1.2.3")
	s.write("my jobs.yaml", "the config")
	s.write("go", `#!/bin/sh
echo "$CGO_ENABLED $GOOS $GOARCH $*" >>"$(dirname "$0")/builds"
while [ "$1" != -o ]; do shift; done
echo program >"$2"
`)
	if err := os.Chmod(filepath.Join(s.dir, "go"), 0o700); err != nil {
		t.Fatal(err)
	}
	build := func(dist string, args ...string) (string, error) {
		cmd := exec.Command(filepath.Join(rig.Root(), "deploy", "build"), args...)
		cmd.Dir, cmd.Env = s.dir, append(slices.Clone(s.env), "PATH="+s.dir+":"+os.Getenv("PATH"), "DIST="+dist)
		p := rig.Start(t, cmd)
		err := p.Wait()
		return p.Output(), err
	}
	holds := func(name, want string) {
		t.Helper()
		archive, err := zip.OpenReader(filepath.Join(s.dir, name))
		if err != nil {
			t.Fatal(err)
		}
		defer archive.Close()
		var files []string
		for _, f := range archive.File {
			files = append(files, f.Name+" "+f.Mode().String())
		}
		slices.Sort(files)
		equal(t, name, strings.Join(files, ", "), want)
	}

	for _, run := range [][]string{{"", "x86_64", "my jobs.yaml"}, {"out"}} {
		if output, err := build(run[0], run[1:]...); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	holds("function.zip", "afresh.yaml -rw-r--r--, bootstrap -rwxr-xr-x")
	holds("out/afresh_v1.2.3_lambda_arm64.zip", "bootstrap -rwxr-xr-x")
	holds("out/afresh_v1.2.3_lambda_x86_64.zip", "bootstrap -rwxr-xr-x")
	builds, _ := os.ReadFile(filepath.Join(s.dir, "builds"))
	contains(t, string(builds), "0 linux amd64 build", "0 linux arm64 build", "internal/cli.version=v1.2.3")

	for says, args := range map[string][]string{
		"not an architecture": {"my jobs.yaml"}, "no file 'nowhere.yaml'": {"arm64", "nowhere.yaml"}, "two files named go": {"arm64", "go", "go", "go"},
	} {
		output, err := build("", args...)
		equal(t, "refused", err != nil, true)
		contains(t, output, says, "usage:")
	}
}
