package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits of a document, with each alias counted as what it stands for.
const (
	maxNodes    = 200_000
	maxExpanded = 8 * MaxSize
	maxDepth    = 64
	maxJobs     = 1000
	maxReported = 30
)

// A reader goes through one file, and goes on after a fault so that one run finds them all.
type reader struct {
	file, dir string
	managing  bool
	lines     []string
	bangs     map[[2]int]bool // the line and column of each "!"
	faults    []fault
	// unset counts the uses of variables that are not set.
	unset int
}

type fault struct {
	line int
	text string
}

func (r *reader) faultAt(line int, format string, args ...any) {
	r.faults = append(r.faults, fault{line, fmt.Sprintf(format, args...)})
}

func (r *reader) report() error {
	slices.SortStableFunc(r.faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for i, f := range r.faults {
		if i == maxReported {
			errs = append(errs, fmt.Errorf("%s: and %d more faults", r.file, len(r.faults)-i))
			break
		}
		errs = append(errs, fmt.Errorf("%s: %s", Position{r.file, f.line}, f.text))
	}
	return errors.Join(errs...)
}

// document returns the root of the file's YAML, or nil after a fault.
func (r *reader) document(text []byte) *yaml.Node {
	if len(text) > MaxSize {
		r.faultAt(0, "the file is over the limit of %d MiB", MaxSize>>20)
		return nil
	}
	text, _, _ = transform.Bytes(textunicode.BOMOverride(transform.Nop), text) // neither step can fail
	r.lines = strings.Split(lineBreaks.Replace(string(text)), "\n")
	if r.checkCharacters(); len(r.faults) > 0 {
		return nil
	}

	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			r.faultAt(0, "the file has no settings: list jobs under `jobs:`, as `afresh init` does")
			return nil
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			r.syntaxFault(err)
			return nil
		case document.Content[0].Tag == "!!null":
		case root != nil:
			r.faultAt(document.Line, "a second document starts here: remove the ---, and list every job under one `jobs:`")
			return nil
		default:
			if root = document.Content[0]; !(&budget{maxNodes, maxExpanded}).covers(root, 0) {
				r.faultAt(0, "with its aliases written out, the file is over the limit of %d values, %d MiB or %d levels",
					maxNodes, maxExpanded>>20, maxDepth)
				return nil
			}
		}
	}
}

// lineBreaks are all that the parser counts as one.
var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// checkCharacters finds what the parser would misread, or refuse without a line.
func (r *reader) checkCharacters() {
	r.bangs = map[[2]int]bool{}
	for i, line := range r.lines {
		for j, c := range []rune(line) {
			if c == '!' {
				r.bangs[[2]int{i + 1, j + 1}] = true
			}
		}
		indent := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]
		switch {
		case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
			r.faultAt(i+1, "this is not UTF-8 text: save the file as UTF-8")
			return
		case strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			r.faultAt(i+1, "the line holds a control character: remove it")
		case strings.HasPrefix(line, "```"):
			r.faultAt(i+1, "this is a Markdown fence, not YAML: remove the line")
		case strings.Trim(indent, " \t") != "" || strings.Contains(line, ":\u00a0"):
			r.faultAt(i+1, "the line has a no-break space, as text from a web page may: use plain spaces")
		}
	}
}

var (
	syntaxPattern = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	anchorPattern = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	crampedColon  = regexp.MustCompile(`^ *[\w-]+:[^\s/]`)
	// A brace in an unquoted value, inside { } or [ ].
	braceInFlow = regexp.MustCompile(`[{\[,]\s*(?:[\w-]+:\s+)?[^\s"'{\[,][^"'{\[,]*[^\s"'{\[,:] ?\{`)
)

func (r *reader) syntaxFault(err error) {
	parts := syntaxPattern.FindStringSubmatch(err.Error())
	if parts == nil {
		r.faultAt(0, "this is not valid YAML")
		return
	}
	line, _ := strconv.Atoi(parts[1])
	problem, fix := parts[2], `check the indentation here and just below, and put quotes round a value that holds ": " or starts with punctuation`
	if anchor := anchorPattern.FindStringSubmatch(problem); anchor != nil { // it may be a password
		line = 1 + slices.IndexFunc(r.lines, func(l string) bool { return strings.Contains(l, "*"+anchor[1]) })
		problem, fix = "* refers to an unknown anchor", "define it above with &, or put the value in quotes"
	}
	// The parser names the line where a mapping or list began, or the one before it.
	line = max(line, 1)
	if problem == "did not find expected key" {
		line = cmp.Or(r.firstLineWith(problem), line)
	}
	// A key that runs into its value is read as text, and the fault shows at the next key.
	for i := max(line-2, 0); i < min(line, len(r.lines)); i++ {
		if crampedColon.MatchString(r.lines[i]) {
			line, fix = i+1, "put a space after the colon"
			break
		}
	}
	for i := line - 1; i < min(line+2, len(r.lines)); i++ {
		if strings.HasPrefix(strings.TrimLeft(r.lines[i], " "), "\t") {
			line, fix = i+1, "indent with spaces, not tabs"
			break
		}
		if strings.Contains(problem, "expected ','") && braceInFlow.MatchString(r.lines[i]) {
			line, fix = i+1, "inside { } or [ ], put quotes round a value that holds a placeholder or a variable"
			break
		}
	}
	r.faultAt(line, "this is not valid YAML (%s): %s", problem, fix)
}

// firstLineWith returns the line at which the first document, if cut off there, has this problem, or 0.
func (r *reader) firstLineWith(problem string) int {
	line := sort.Search(len(r.lines)+1, func(n int) bool {
		err := yaml.Unmarshal([]byte(strings.Join(r.lines[:n], "\n")), new(yaml.Node))
		return err != nil && strings.HasSuffix(err.Error(), problem)
	})
	if line > len(r.lines) {
		return 0
	}
	return line
}

// A budget is what is left of a document's limits.
type budget struct{ nodes, bytes int }

func (b *budget) covers(node *yaml.Node, depth int) bool {
	b.nodes, b.bytes = b.nodes-1, b.bytes-len(node.Value)
	if b.nodes < 0 || b.bytes < 0 || depth > maxDepth || node.Alias != nil && !b.covers(node.Alias, depth+1) {
		return false
	}
	return !slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return !b.covers(child, depth+1) })
}
