package target

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// A Header is a request's header, with placeholders in its value.
type Header struct {
	// Name is in canonical form.
	Name  string
	value template
}

var headerNamePattern = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// ParseHeader checks a header. Its errors do not quote the value, as it may be a secret.
func ParseHeader(name string, value Text) (Header, error) {
	if !headerNamePattern.MatchString(name) {
		return Header{}, errors.New(`this is not a header's name: write "Name: value", with a space after the colon`)
	}
	t, err := parseTemplate(value)
	if err != nil {
		return Header{}, err
	}
	t.placeAll(inHeader)
	switch name = http.CanonicalHeaderKey(name); {
	case name == "Content-Length", name == "Transfer-Encoding", name == "Accept-Encoding", strings.HasPrefix(name, "Afresh-"):
		return Header{}, errors.New("afresh sets this header itself: remove it")
	case (name == "Host" || name == "Content-Type") && !t.fixed():
		return Header{}, errors.New("a task may not choose this header: remove the placeholder")
	case strings.ContainsFunc(t.sample(""), breaksHeader):
		return Header{}, errors.New("the value holds a line break or another control character, perhaps at the end of a variable: remove that")
	}
	return Header{name, t}, nil
}

func breaksHeader(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

func inHeader(value any) (string, error) {
	text, err := plainText(value)
	if strings.ContainsFunc(text, breaksHeader) || strings.Trim(text, " \t") != text {
		return "", errors.New("a header cannot carry a control character, or a space at either end")
	}
	if len(text) > maxURL {
		return "", fmt.Errorf("the limit for a header is %d bytes", maxURL)
	}
	return text, err
}
