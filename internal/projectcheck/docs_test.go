package projectcheck

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh/internal/config"
)

const root = "../.."

// sources returns the project's files with an extension, by path.
func sources(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case filepath.Ext(path) != extension:
			return nil
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), extension, err)
	}
	return files
}

func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\r?\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestGoSnippetsAreExcerptsOfCompiledCode(t *testing.T) {
	var code strings.Builder
	for _, text := range sources(t, ".go") {
		code.WriteString(words(text))
	}
	for path, page := range sources(t, ".md") {
		for _, snippet := range blocks(page, "go") {
			if !strings.Contains(code.String(), words(snippet)) {
				t.Errorf("%s has Go that no file has:\n%s", path, snippet)
			}
		}
	}
}

func TestConfigSnippetsLoad(t *testing.T) {
	variable := regexp.MustCompile(`\$\{(\w+)\}`)
	for path, page := range sources(t, ".md") {
		for _, snippet := range blocks(page, "yaml") {
			if !strings.Contains("\n"+snippet, "\njobs:") {
				continue
			}
			for _, name := range variable.FindAllStringSubmatch(snippet, -1) {
				t.Setenv(name[1], "a-value-of-twenty-or-more-letters")
			}
			if _, err := config.Parse(path, []byte(snippet)); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestLinksLeadToFiles(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for path, page := range sources(t, ".md") {
		for _, target := range link.FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```").ReplaceAllString(page, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), target[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
