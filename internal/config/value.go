package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A value is a node of the file, and where it stands. A nil *value is a setting that is absent:
// its methods return zero values, as they do after they have reported a fault.
type value struct {
	*reader
	node *yaml.Node
	line int
	key  string
	path string // such as jobs.payments.poll
	// faulty keeps one mistake from being reported in several ways.
	faulty bool
}

// settings are the values of a mapping, by key.
type settings map[string]*value

func (v *value) position() Position { return Position{v.file, v.line} }

func (v *value) fault(format string, args ...any) {
	if v != nil && !v.faulty {
		v.faulty = true
		v.also(format, args...)
	}
}

// also reports a fault that stands apart from any other of this value.
func (v *value) also(format string, args ...any) {
	v.faultAt(v.line, "%s%s", strings.TrimPrefix(v.path+": ", ": "), fmt.Sprintf(format, args...))
}

// A key that is followed by anything else may have run into its value, which may be a secret.
var printableKey = regexp.MustCompile(`^[\pL\pN_.-]{0,80}`)

func (v *value) child(key string, line int, node *yaml.Node) *value {
	name := printableKey.FindString(key)
	if name != key {
		name += "…"
	}
	if name != "" && v.path != "" {
		name = "." + name
	}
	return &value{reader: v.reader, node: cmp.Or(node.Alias, node), line: line, key: key, path: v.path + name}
}

func (v *value) is(kind yaml.Kind) bool { return v != nil && v.node.Kind == kind }

func (v *value) isNull() bool { return v.node.Tag == "!!null" }

// tagged reports a value that starts with "!". YAML takes that for a tag, and drops it from an expression.
func (v *value) tagged() bool {
	isText := v.node.Tag == "!!str" && v.node.Style&yaml.TaggedStyle != 0
	if isText || !v.bangs[[2]int{v.node.Line, v.node.Column}] {
		return false
	}
	v.fault("YAML reads a value that starts with ! as a tag: put the value in quotes")
	return true
}

// entries returns a mapping's values in order, then those that "<<" merges in.
func (v *value) entries() []*value {
	if v == nil {
		return nil
	}
	if !v.is(yaml.MappingNode) {
		v.fault("write settings here, each as `name: value` with a space after the colon, on indented lines or in { }")
		return nil
	}
	var own, merged []*value
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := cmp.Or(pair[0].Alias, pair[0])
		entry := v.child(key.Value, pair[0].Line, pair[1])
		switch first, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			entry.fault("a key must be plain text: put quotes round a value that starts with { or [")
		case key.Tag == "!!merge":
			for _, source := range v.child("", entry.line, pair[1]).items() {
				merged = append(merged, source.entries()...)
			}
		case repeated:
			entry.fault("this key is already on line %d: keep one of the two", first)
		default:
			lines[key.Value], own = entry.line, append(own, entry)
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.key]; !overridden {
			lines[entry.key], own = entry.line, append(own, entry)
		}
	}
	return own
}

// names is entries for keys that must differ in more than letter case.
func (v *value) names() []*value {
	lines := map[string]int{}
	return slices.DeleteFunc(v.entries(), func(entry *value) bool {
		first, repeated := lines[strings.ToLower(entry.key)]
		if lines[strings.ToLower(entry.key)] = entry.line; repeated {
			entry.fault("line %d has this name in other letter case: keep one of the two", first)
		}
		return repeated
	})
}

// settings reads a mapping with known keys. Keys that start with "x-" are free, to hold anchors.
func (v *value) settings(known []string) settings {
	found := settings{}
	for _, entry := range v.entries() {
		switch {
		case slices.Contains(known, entry.key):
			found[entry.key] = entry
		case v.path == "" && strings.HasPrefix(entry.key, "x-"):
		case entry.isNull() && v.node.Style&yaml.FlowStyle != 0:
			v.fault("inside { }, a comma ends a value and a colon needs a space after it: add the space, or put the value in quotes")
		default:
			entry.fault("unknown key: %s", unknownKey(entry.key, known))
			v.faulty = true // so what seems to be missing is probably this one
		}
	}
	return found
}

func (v *value) require(s settings, key, fix string) *value {
	if s[key] == nil && !v.faulty {
		v.also("%s is missing: %s", key, fix)
	}
	return s[key]
}

// items returns a list's values. Any other value is a list of one.
func (v *value) items() []*value {
	if v == nil {
		return nil
	}
	if !v.is(yaml.SequenceNode) {
		return []*value{v}
	}
	items := make([]*value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = v.child("", node.Line, node)
	}
	return items
}

func (v *value) nonEmpty() *value {
	if v != nil && (v.isNull() || v.node.Kind != yaml.ScalarNode && len(v.node.Content) == 0) {
		v.fault("it is empty: list at least one")
	}
	return v
}
