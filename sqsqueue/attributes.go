package sqsqueue

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/afresh-retry/afresh"
)

// This file holds SQS's rules for bodies and attributes.

const (
	maxAttributes    = 10
	maxAttributeName = 256 // also of a type
	maxDigits        = 38
)

var (
	attributeName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	reservedName  = regexp.MustCompile(`^(?i:aws|amazon)\.`)
	// anyNumber's group is the digits. Its exponents stop at 87, so 38 digits stay within SQS's range.
	anyNumber   = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(?:[eE][+-]?0*(?:[1-7]?\d|8[0-7]))?$`)
	plainNumber = regexp.MustCompile(`^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9])$`)
)

// legalText reports whether text is UTF-8 and has only the characters that SQS allows.
func legalText(text string) bool {
	for _, r := range text {
		if r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF {
			return false
		}
	}
	return utf8.ValidString(text)
}

func legalAttributes(attributes afresh.Attributes) bool {
	for name, a := range attributes {
		if !legalAttribute(name, a) {
			return false
		}
	}
	return len(attributes) <= maxAttributes
}

func legalAttribute(name string, a afresh.Attribute) bool {
	kind, label, labelled := strings.Cut(a.Type, ".")
	if len(name) > maxAttributeName || !attributeName.MatchString(name) || reservedName.MatchString(name) ||
		len(a.Type) > maxAttributeName || labelled && (label == "" || !legalText(label)) || a.Value == "" {
		return false
	}
	switch kind {
	case "String":
		return legalText(a.Value)
	case "Number":
		match := anyNumber.FindStringSubmatch(a.Value)
		return match != nil && len(match[1])-strings.Count(match[1], ".") <= maxDigits
	default:
		return kind == "Binary"
	}
}

// rewritten reports whether SQS might deliver a legal attribute in another form, as it does 007 and 1.50.
func rewritten(a afresh.Attribute) bool {
	return strings.HasPrefix(a.Type, "Number") && !plainNumber.MatchString(a.Value)
}

type sqsAttributes = map[string]types.MessageAttributeValue

func toSQS(attributes afresh.Attributes) sqsAttributes { return convert(attributes, sqsValue) }

func fromSQS(values sqsAttributes) afresh.Attributes { return convert(values, attributeOf) }

func convert[From, To any](from map[string]From, each func(From) To) map[string]To {
	if len(from) == 0 {
		return nil
	}
	to := make(map[string]To, len(from))
	for name, value := range from {
		to[name] = each(value)
	}
	return to
}

func sqsValue(a afresh.Attribute) types.MessageAttributeValue {
	if strings.HasPrefix(a.Type, "Binary") {
		return types.MessageAttributeValue{DataType: &a.Type, BinaryValue: []byte(a.Value)}
	}
	return types.MessageAttributeValue{DataType: &a.Type, StringValue: &a.Value}
}

func attributeOf(value types.MessageAttributeValue) afresh.Attribute {
	a := afresh.Attribute{Type: aws.ToString(value.DataType), Value: aws.ToString(value.StringValue)}
	if strings.HasPrefix(a.Type, "Binary") {
		a.Value = string(value.BinaryValue)
	}
	return a
}
