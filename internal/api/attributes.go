package api

import (
	"encoding/base64"
	"strings"

	"github.com/afresh-retry/afresh"
)

// attributesHeader is as a delivery has it, so that a receiver can pass it on: the base64 of attributes
// in an SNS envelope's JSON, where Binary values are in base64 too.
const attributesHeader = "Afresh-Attributes"

func isBinary(a afresh.Attribute) bool { return strings.HasPrefix(a.Type, "Binary") }

func toHeader(attributes afresh.Attributes) string {
	encoded := make(afresh.Attributes, len(attributes))
	for name, a := range attributes {
		if isBinary(a) {
			a.Value = base64.StdEncoding.EncodeToString([]byte(a.Value))
		}
		encoded[name] = a
	}
	return base64.StdEncoding.EncodeToString(encode(encoded))
}

func fromHeader(header string) (attributes afresh.Attributes, err error) {
	text, err := base64.StdEncoding.DecodeString(header)
	if err == nil {
		err = decodeStrictly(text, &attributes)
	}
	if err != nil {
		return nil, refusal(CodeInvalid, `cannot use %s: %v: send the base64 of JSON such as {"tenant": {"Type": "String", "Value": "acme"}}`, attributesHeader, err)
	}
	for name, a := range attributes {
		if isBinary(a) {
			value, err := base64.StdEncoding.DecodeString(a.Value)
			if err != nil {
				return nil, refusal(CodeInvalid, "attribute %.40q is Binary: give its Value in base64", name)
			}
			attributes[name] = afresh.Attribute{Type: a.Type, Value: string(value)}
		}
	}
	return attributes, nil
}

// parseAttributes joins the header's typed attributes and the query's NAME=VALUE strings.
func parseAttributes(header string, pairs []string) (attributes afresh.Attributes, err error) {
	if header != "" {
		if attributes, err = fromHeader(header); err != nil {
			return nil, err
		}
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, refusal(CodeInvalid, "attribute %.40q has no value: write attribute=NAME=VALUE", name)
		}
		if _, twice := attributes[name]; twice {
			return nil, refusal(CodeInvalid, "attribute %.40q is there twice: give it once", name)
		}
		if attributes == nil {
			attributes = afresh.Attributes{}
		}
		attributes[name] = afresh.Attribute{Value: value}
	}
	return attributes, nil
}

func showAttributes(attributes afresh.Attributes) map[string]Attribute {
	shown := make(map[string]Attribute, len(attributes))
	for name, a := range attributes {
		text, raw := textOrBytes([]byte(a.Value))
		shown[name] = Attribute{Type: a.Type, Value: text, ValueBase64: raw}
	}
	return shown
}
