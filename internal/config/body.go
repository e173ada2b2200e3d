package config

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/afresh-retry/afresh/internal/target"
)

func (v *value) body(contentType string) *target.Body {
	parse := func(text target.Text) (*target.Body, error) { return target.ParseBody(text, contentType) }
	if v == nil || v.is(yaml.ScalarNode) {
		return convertText(v, parse)
	}
	if _, alone := v.placeholder(); !alone && contentType != "" && !strings.Contains(strings.ToLower(contentType), "json") {
		v.fault("a mapping or list is sent as JSON: for this Content-Type, write the body as text in quotes")
	}
	body, err := parse(v.asJSON())
	if err != nil {
		v.fault("%v", err)
	}
	return body
}

// placeholder recognises an unquoted {key}, which YAML reads as a mapping.
func (v *value) placeholder() (string, bool) {
	if !v.is(yaml.MappingNode) || len(v.node.Content) != 2 || v.node.Style&yaml.FlowStyle == 0 {
		return "", false
	}
	after := v.node.Content[1]
	return "{" + v.node.Content[0].Value + "}", after.Tag == "!!null" && after.Value == ""
}

// asJSON writes a body that is given in YAML as JSON text.
func (v *value) asJSON() target.Text {
	if name, ok := v.placeholder(); ok {
		return target.Text{{Text: name}}
	}
	var members []target.Text
	enclose := func(open, end string) target.Text {
		text := target.Text{{Text: open}}
		for i, member := range members {
			if i > 0 {
				text = append(text, target.Piece{Text: ","})
			}
			text = append(text, member...)
		}
		return append(text, target.Piece{Text: end})
	}
	switch {
	case v.is(yaml.MappingNode):
		for _, entry := range v.entries() {
			members = append(members, slices.Concat(target.QuoteJSON(target.Text{{Text: entry.key}}), target.Text{{Text: ":"}}, entry.asJSON()))
		}
		return enclose("{", "}")
	case v.is(yaml.SequenceNode):
		for _, item := range v.items() {
			members = append(members, item.asJSON())
		}
		return enclose("[", "]")
	case v.isNull():
		return target.Text{{Text: "null"}}
	case v.node.Tag == "!!bool":
		return target.Text{{Text: strings.ToLower(v.node.Value)}}
	case (v.node.Tag == "!!int" || v.node.Tag == "!!float") && json.Valid([]byte(v.node.Value)):
		return target.Text{{Text: v.node.Value}}
	}
	text, _ := v.expand()
	return target.QuoteJSON(text)
}
