package target

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// maxURL is far beyond what servers take.
const maxURL = 64 << 10

// A URL is an address with placeholders in its path or query.
type URL struct {
	template     template
	scheme, host string
}

var (
	// originPattern matches all that decides where a request goes, and the character that ends it.
	originPattern = regexp.MustCompile(`^[^/?#]*//[^/?#]*[/?]`)
	// One such character makes net/url encode the whole path afresh, which would turn a key's %2F into a slash.
	unsafeInURL = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^\w.~!$&'()*+,;=:@/?\[\]-]`)
)

// ParseURL checks an address. Its errors do not quote it, as it may hold a secret.
func ParseURL(text Text) (URL, error) {
	t, err := parseTemplate(text)
	if err != nil {
		return URL{}, err
	}
	if err := t.place(placeInURL); err != nil {
		return URL{}, err
	}
	sample := t.sample("x")
	if strings.Contains(sample, "#") {
		return URL{}, errors.New("what follows # is never sent: remove it, or write %23")
	}
	if strings.ContainsFunc(sample, unicode.IsControl) {
		return URL{}, errors.New("it holds a line break or another control character: remove that")
	}
	origin, seen := len(originPattern.FindString(sample+"/")), 0
	for i, p := range t {
		if !p.Verbatim && strings.Count(p.Text, "{") != strings.Count(p.Text, "}") {
			return URL{}, errors.New("a brace has no partner: write {key} or {payload.field}, or %7B and %7D for braces")
		}
		start := min(max(origin-seen, 0), len(p.Text))
		t[i].Text, seen = p.Text[:start]+unsafeInURL.ReplaceAllStringFunc(p.Text[start:], percentEncode), seen+len(p.Text)
	}
	parsed, err := url.Parse(t.sample("x"))
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return URL{}, errors.New("this is not an HTTP address: write http://host/path or https://host/path")
	}
	if _, err := strconv.ParseUint("0"+parsed.Port(), 10, 16); err != nil {
		return URL{}, errors.New("the port is too high: use 1 to 65535")
	}
	if hasDotSegment(t.sample("x")) {
		return URL{}, errors.New(`the path has a step "." or "..": write it without`)
	}
	return URL{t, parsed.Scheme, parsed.Host}, nil
}

func percentEncode(text string) string {
	if len(text) == len("%2F") && text[0] == '%' {
		return text
	}
	return escapeComponent(text)
}

// escapeComponent leaves nothing that means something in a path or a query.
func escapeComponent(text string) string {
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}

func placeInURL(before string) (func(any) (string, error), error) {
	if !strings.Contains(before, "//") {
		return nil, errors.New("has no scheme before it: start the address with http:// or https://")
	}
	if !originPattern.MatchString(before) {
		return nil, errors.New("would let a task choose the host: put placeholders in the path or the query")
	}
	if strings.Contains(before, "?") {
		return inQuery, nil
	}
	return inPath, nil
}

func inQuery(value any) (string, error) {
	text, err := plainText(value)
	return escapeComponent(text), err
}

func inPath(value any) (string, error) {
	text, err := inQuery(value)
	if err == nil && text == "" {
		err = errors.New("it is empty, which would name another path")
	}
	return text, err
}

func (u URL) fill(v *values) (string, error) {
	address, err := u.template.fill(v)
	switch {
	case err != nil:
		return "", err
	case len(address) > maxURL:
		return "", fmt.Errorf("cannot fill the URL: the limit is %d bytes", maxURL)
	case hasDotSegment(address):
		// No escape helps: servers read %2E as a dot.
		return "", errors.New(`cannot fill the URL: "." or ".." would name another path`)
	}
	return address, nil
}

func hasDotSegment(address string) bool {
	path, _, _ := strings.Cut(address, "?")
	return strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../")
}
