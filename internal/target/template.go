package target

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// Text is a value of the config, in the pieces from which it was put together.
type Text []Piece

// A Piece is part of a Text.
type Piece struct {
	Text string
	// Verbatim marks text that holds no placeholder whatever it looks like, such as a variable's value.
	Verbatim bool
}

func (t Text) String() string {
	var b strings.Builder
	for _, piece := range t {
		b.WriteString(piece.Text)
	}
	return b.String()
}

// A template is text with placeholders.
type template []part

// A part is a placeholder if it has a name, and otherwise a Piece.
type part struct {
	Piece
	name string   // "key", "payload" or "payload.a.b"
	path []string // the fields after "payload"
	// escape writes a value for the place where this placeholder stands.
	escape func(value any) (string, error)
}

var (
	// Only a name in braces is a placeholder, so the braces of JSON need no escape.
	placeholderPattern = regexp.MustCompile(`\\?\{(?:[A-Za-z_][\pL\pN_.\[\]@$-]*|\{ *\.?(?:key|payload)\b[^{}]*\}| *(?:key|payload(?:\.[^{}\s]*)?) *)\}`)
	namePattern        = regexp.MustCompile(`^(?:key|payload(?:\.[^.\[\]\s]+|\[\d+\])*)$`)
)

func parseTemplate(text Text) (template, error) {
	var t template
	for _, piece := range text {
		rest := piece.Text
		for !piece.Verbatim {
			span := placeholderPattern.FindStringIndex(rest)
			if span == nil {
				break
			}
			found, err := parsePlaceholder(rest[span[0]:span[1]])
			if err != nil {
				return nil, err
			}
			t, rest = append(t.with(Piece{Text: rest[:span[0]]}), found), rest[span[1]:]
		}
		t = t.with(Piece{rest, piece.Verbatim})
	}
	return t, nil
}

func (t template) with(piece Piece) template {
	if piece.Text == "" {
		return t
	}
	return append(t, part{Piece: piece})
}

func parsePlaceholder(text string) (part, error) {
	if literal, escaped := strings.CutPrefix(text, `\`); escaped {
		return part{Piece: Piece{Text: literal}}, nil
	}
	name := text[1 : len(text)-1]
	if !namePattern.MatchString(name) {
		return part{}, fmt.Errorf(`%.60s is not a placeholder: write {key}, {payload} or {payload.field}, or put \ before it to keep it as text`, text)
	}
	path := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	return part{name: name, path: path[1:]}, nil
}

// place gives each placeholder its escape, which choose picks from the fixed text before it.
func (t template) place(choose func(before string) (func(any) (string, error), error)) error {
	var before strings.Builder
	for i, p := range t {
		if p.name == "" {
			before.WriteString(p.Text)
			continue
		}
		var err error
		if t[i].escape, err = choose(before.String()); err != nil {
			return fmt.Errorf("{%s} %w", p.name, err)
		}
	}
	return nil
}

// placeAll is place where the escape does not depend on the text.
func (t template) placeAll(escape func(any) (string, error)) {
	for i := range t {
		t[i].escape = escape
	}
}

// sample is the text with a stand-in for each placeholder, to check its shape.
func (t template) sample(standIn string) string {
	var b strings.Builder
	for _, p := range t {
		if b.WriteString(p.Text); p.name != "" {
			b.WriteString(standIn)
		}
	}
	return b.String()
}

func (t template) fixed() bool { return t.sample("") == t.sample("x") }

func (t template) fill(v *values) (string, error) {
	var b strings.Builder
	for _, p := range t {
		text := p.Text
		if p.name != "" {
			value, err := v.lookUp(p)
			if err == nil {
				text, err = p.escape(value)
			}
			if err != nil {
				return "", fmt.Errorf("cannot fill {%s}: %w", p.name, err)
			}
		}
		b.WriteString(text)
	}
	return b.String(), nil
}

// values are what one task offers to placeholders.
type values struct {
	key     string
	payload []byte
	decoded func() (any, error)
}

// wholePayload is the value of {payload}: the bytes themselves.
type wholePayload string

func newValues(task Task) *values {
	return &values{task.Key, task.Payload, sync.OnceValues(func() (any, error) { return decodeJSON(task.Payload) })}
}

func (v *values) lookUp(p part) (any, error) {
	switch p.name {
	case "key":
		return v.key, nil
	case "payload":
		return wholePayload(v.payload), nil
	}
	value, err := v.decoded()
	if err != nil {
		return nil, errors.New("the payload is not JSON")
	}
	for _, step := range p.path {
		var index any = step
		if _, isList := value.([]any); isList {
			if n, err := strconv.Atoi(step); err == nil {
				index = n
			}
		}
		var found bool
		if value, found = child(value, index); !found {
			return nil, errors.New("the payload has no such field")
		}
	}
	return value, nil
}

// decodeJSON keeps each number as it is written.
func decodeJSON(text []byte) (value any, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !json.Valid(text) {
		return nil, errors.New("not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// plainText is the text of a string, number or boolean.
func plainText(value any) (string, error) {
	switch value.(type) {
	case string, wholePayload, json.Number, bool:
		return fmt.Sprint(value), nil
	default:
		return "", fmt.Errorf("it is %s, and this place takes text or a number", kindOf(value))
	}
}

// unicodeText is plainText for a place that cannot carry other bytes.
func unicodeText(value any) (string, error) {
	text, err := plainText(value)
	if !utf8.ValidString(text) {
		return "", errors.New("it is not UTF-8 text")
	}
	return text, err
}
