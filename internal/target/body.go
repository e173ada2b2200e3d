package target

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// A Body is a request's body, with placeholders.
type Body struct {
	template template
	// contentType is empty for a body that is the payload itself.
	contentType string
}

var formPattern = regexp.MustCompile(`^[\w.%\[\]-]+=`)

// ParseBody checks a body. Its content type decides how placeholders are escaped. If that is empty, the text tells.
func ParseBody(text Text, contentType string) (*Body, error) {
	t, err := parseTemplate(text)
	if err != nil {
		return nil, err
	}
	if len(t) == 1 && t[0].name == "payload" {
		t.placeAll(plainText)
		return &Body{template: t}, nil
	}
	b := &Body{t, cmp.Or(contentType, typeOfTemplate(t))}
	mediaType, _, _ := strings.Cut(strings.ToLower(b.contentType), ";")
	switch {
	case strings.Contains(mediaType, "json"):
		err = placeInJSON(t)
	case strings.Contains(mediaType, "xml"), strings.Contains(mediaType, "html"):
		err = t.place(placeInXML)
	case strings.Contains(mediaType, "x-www-form-urlencoded"):
		t.placeAll(inQuery)
	case strings.TrimSpace(mediaType) == "text/plain" || t.fixed():
		t.placeAll(plainText)
	default:
		err = errors.New("placeholders cannot be escaped for this Content-Type: use JSON, XML, a form or text/plain, or build the request with exec")
	}
	return b, err
}

func typeOfTemplate(t template) string {
	switch sample := strings.TrimSpace(t.sample("x")); {
	case strings.HasPrefix(sample, "{"), strings.HasPrefix(sample, "["), len(t) == 1 && len(t[0].path) > 0:
		return "application/json"
	case strings.HasPrefix(sample, "<"):
		return "application/xml"
	case formPattern.MatchString(sample):
		return "application/x-www-form-urlencoded"
	default:
		return "text/plain; charset=utf-8"
	}
}

func typeOfPayload(payload []byte) string {
	switch {
	case !utf8.Valid(payload):
		return "application/octet-stream"
	case json.Valid(payload):
		return "application/json"
	default:
		return "text/plain; charset=utf-8"
	}
}

func placeInJSON(t template) error {
	var inString, escaped bool
	for i, p := range t {
		switch {
		case p.name != "" && inString:
			t[i].escape = inJSONString
		case p.name != "":
			t[i].escape = asJSONValue
		case p.Verbatim && inString:
			t[i].Text = escapeJSON(p.Text)
		default:
			for _, c := range []byte(p.Text) {
				inString = inString != (c == '"' && !escaped)
				escaped = c == '\\' && !escaped
			}
		}
	}
	// This stand-in is valid as a value and inside a string, but not as part of a number or an escape.
	if !json.Valid([]byte(t.sample("[]"))) {
		return errors.New(`it is not valid JSON: check its quotes and commas, as in {"id": "{key}", "amount": {payload.amount}}`)
	}
	return nil
}

// QuoteJSON makes a JSON string of text, for [ParseBody], and leaves its placeholders as they are.
func QuoteJSON(text Text) Text {
	quoted := Text{{Text: `"`}}
	for _, piece := range text {
		if !piece.Verbatim {
			placeholders := append(placeholderPattern.FindAllString(piece.Text, -1), "")
			between := placeholderPattern.Split(piece.Text, -1)
			piece.Text = ""
			for i, fixed := range between {
				piece.Text += escapeJSON(fixed) + placeholders[i]
			}
		}
		quoted = append(quoted, piece)
	}
	return append(quoted, Piece{Text: `"`})
}

func escapeJSON(text string) string {
	quoted := toJSON(text)
	return string(quoted[1 : len(quoted)-1])
}

func inJSONString(value any) (string, error) {
	text, err := unicodeText(value)
	return escapeJSON(text), err
}

func asJSONValue(value any) (string, error) {
	whole, ok := value.(wholePayload)
	if !ok {
		return string(toJSON(value)), nil
	}
	if !json.Valid([]byte(whole)) {
		return "", errors.New("the payload is not JSON")
	}
	return string(whole), nil
}

// xmlDataPattern matches the start of a document that ends in character data or in a quoted attribute.
var xmlDataPattern = regexp.MustCompile(`(?s)^(?:[^<]|<!\[CDATA\[.*?\]\]>|<!--.*?-->|<[^!](?:[^>"']|"[^"]*"|'[^']*')*>|<![A-Z][^>]*>)*` +
	`(?:<[^!](?:[^>"']|"[^"]*"|'[^']*')*(?:"[^"]*|'[^']*))?$`)

func placeInXML(before string) (func(any) (string, error), error) {
	if !xmlDataPattern.MatchString(before) || strings.LastIndex(before, "<![CDATA[") > strings.LastIndex(before, "]]>") {
		return nil, errors.New("cannot be escaped in a tag, a comment or CDATA: put it in an element's text or a quoted attribute")
	}
	return inXML, nil
}

func inXML(value any) (string, error) {
	text, err := unicodeText(value)
	if err != nil {
		return "", err
	}
	var escaped strings.Builder
	if err := xml.EscapeText(&escaped, []byte(text)); err != nil {
		return "", fmt.Errorf("escape for XML: %w", err)
	}
	// EscapeText replaces what XML cannot hold.
	if strings.Count(escaped.String(), "\ufffd") != strings.Count(text, "\ufffd") {
		return "", errors.New("it holds a character that XML does not allow")
	}
	return escaped.String(), nil
}
