package screen

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// A Style is how text looks on a terminal that shows colour.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// A Span is text in one style, which is safe to print. [Style.Of] makes one.
type Span struct {
	text  string
	style Style
}

// A Line is spans side by side.
type Line []Span

// Of returns text in this style. Control characters and invalid bytes are written as escapes, such as \x1b.
func (s Style) Of(text string) Span {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return Span{text, s}
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if steers(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return Span{safe.String(), s}
}

// Sprintf is [Style.Of] for formatted text.
func (s Style) Sprintf(format string, args ...any) Span { return s.Of(fmt.Sprintf(format, args...)) }

// steers reports whether r can move the cursor, change the terminal or reorder the text around it.
func steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func columns(r rune) int {
	switch {
	case r < utf8.RuneSelf:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func (s Span) width() (n int) {
	for _, r := range s.text {
		n += columns(r)
	}
	return n
}

// cut shortens a line to a number of columns, and marks the place.
func (l Line) cut(limit int) Line {
	total := 0
	for _, span := range l {
		total += span.width()
	}
	if total <= limit {
		return l
	}
	for i, span := range l {
		for at, r := range span.text {
			if limit -= columns(r); limit < 1 {
				return append(l[:i:i], Span{span.text[:at] + "…", span.style})
			}
		}
	}
	return l
}
