package config

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/afresh-retry/afresh/internal/target"
)

var (
	variablePattern   = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)(:-[^}]*)?\})?`)
	dollarPlaceholder = regexp.MustCompile(`^\$\{(?:key\}|payload[}.\[])`)
	// A command gets these for each task, so they are not there when the config is read.
	taskVariable     = regexp.MustCompile(`^AFRESH_(?:JOB|KEY|ATTEMPT|ATTRIBUTES|IDEMPOTENCY_KEY|VERDICT|REASON)$`)
	curlyQuotedValue = regexp.MustCompile(`^[“”„‘’].*[“”‘’]$`)
)

// expand returns a scalar with its variables filled in. That happens after parsing, and their values are
// marked verbatim, so that none can add YAML or a placeholder.
func (v *value) expand() (text target.Text, ok bool) {
	switch {
	case v == nil || v.tagged():
	case v.is(yaml.MappingNode):
		v.fault(`this must be text: put quotes round a value that starts with { or holds ": "`)
	case v.is(yaml.SequenceNode):
		v.fault("this must be one value, not a list: put quotes round a value that starts with [")
	case v.isNull():
		v.fault("it has no value: give one, or remove it")
	case v.node.Style == 0 && curlyQuotedValue.MatchString(v.node.Value):
		v.fault(`the value is in curly quotes: use straight ones, " or '`)
	default:
		return v.substitute(v.node.Value)
	}
	return nil, false
}

func (v *value) substitute(source string) (text target.Text, ok bool) {
	var unset []string
	for {
		span := variablePattern.FindStringSubmatchIndex(source)
		if span == nil {
			break
		}
		if dollarPlaceholder.MatchString(source[span[0]:]) {
			v.fault("${ starts a variable: a placeholder has no $, as in {key} or {payload.field}")
			return nil, false
		}
		filling := "${"
		if span[2] >= 0 {
			name := source[span[2]:span[3]]
			if taskVariable.MatchString(name) && strings.HasSuffix(v.path, ".exec") {
				v.fault("${%s} would be filled in once, at the start: for each task's own, write $%[1]s in a script, or use a placeholder", name)
				return nil, false
			}
			if filling = os.Getenv(name); filling == "" && span[4] >= 0 {
				filling = source[span[4]+len(":-") : span[5]]
			} else if filling == "" {
				unset = append(unset, name)
			}
		} else if source[span[0]:span[1]] == "${" {
			v.fault("${ starts a variable: write ${NAME} or ${NAME:-default}, or $${ for the characters themselves")
			return nil, false
		}
		text = append(text, target.Piece{Text: source[:span[0]]}, target.Piece{Text: filling, Verbatim: true})
		source = source[span[1]:]
	}
	for _, name := range slices.Compact(unset) {
		v.unset, v.faulty = v.unset+1, true
		v.also("${%s} is not set, or is empty: export %[1]s, or write ${%[1]s:-default}", name)
	}
	return append(text, target.Piece{Text: source}), len(unset) == 0
}

// convertText parses a value that may hold placeholders.
func convertText[T any](v *value, parse func(target.Text) (T, error)) (result T) {
	text, ok := v.expand()
	if !ok {
		return result
	}
	result, err := parse(text)
	if err != nil && slices.ContainsFunc(text, func(p target.Piece) bool { return p.Verbatim }) {
		// The message may quote a variable's value, which may be a secret.
		v.fault("%s", hideVariables(err.Error(), text))
	} else if err != nil {
		v.fault("%v", err)
	}
	return result
}

var quotedPattern = regexp.MustCompile(`^(?:schedule step )?"(?:[^"\\]|\\.)*"(?:: "(?:[^"\\]|\\.)*")?`)

func hideVariables(message string, text target.Text) string {
	message = quotedPattern.ReplaceAllString(message, "the value, with its variables filled in,")
	for _, piece := range text {
		if piece.Verbatim && len(piece.Text) > 3 && strings.Contains(message, piece.Text) {
			message = strings.ReplaceAll(message, piece.Text, "…")
		}
	}
	return message
}

// convert parses a value that must not be empty.
func convert[T any](v *value, parse func(string) (T, error)) T {
	return convertText(v, func(text target.Text) (none T, err error) {
		trimmed := strings.TrimSpace(text.String())
		if trimmed == "" {
			return none, errors.New("it is empty: give a value, or remove it")
		}
		return parse(trimmed)
	})
}

func (v *value) text() string {
	return convert(v, func(text string) (string, error) { return text, nil })
}
