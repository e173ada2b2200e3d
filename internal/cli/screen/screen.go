// Package screen writes for people: tables, colour and progress on a terminal, and plain text anywhere else.
// Text that passes through it cannot steer the terminal.
package screen

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A Screen is one output stream. It is not safe for concurrent use.
type Screen struct {
	out    io.Writer
	width  int // 0 unless out is a terminal
	colour bool
	pinned int // lines that the next write replaces
	err    error
}

// New returns a screen that writes to out.
func New(out io.Writer) *Screen {
	s := &Screen{out: out}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(f) {
		width, _, _ := term.GetSize(int(f.Fd()))
		s.width, s.colour = cmp.Or(width, 80), os.Getenv("NO_COLOR") == ""
	}
	return s
}

// Terminal reports whether the screen is one that can be redrawn.
func (s *Screen) Terminal() bool { return s.width > 0 }

// Width is the terminal's number of columns, or 0 if the screen is no terminal.
func (s *Screen) Width() int { return s.width }

// Err returns the first error in writing, so that output which is cut short is not taken for whole.
func (s *Screen) Err() error { return s.err }

// Print writes one line.
func (s *Screen) Print(line ...Span) { s.write(s.render(line) + "\n") }

// Printf writes one line without a style.
func (s *Screen) Printf(format string, args ...any) { s.Print(Plain.Of(fmt.Sprintf(format, args...))) }

// Text writes text of several lines, each after the indent.
func (s *Screen) Text(indent, text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		s.Print(Plain.Of(strings.TrimRight(indent+strings.ReplaceAll(line, "\t", "    "), " ")))
	}
}

// Pin shows lines on a terminal until the next write replaces them. Anywhere else it does nothing.
func (s *Screen) Pin(lines ...Line) {
	if !s.Terminal() {
		return
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(s.render(line.cut(s.width-1)) + "\n") // a line that wrapped could not be erased
	}
	s.write(text.String())
	s.pinned = len(lines)
}

func (s *Screen) write(text string) {
	if s.pinned > 0 {
		text = fmt.Sprintf("\x1b[%dA\r\x1b[J%s", s.pinned, text)
		s.pinned = 0
	}
	if _, err := io.WriteString(s.out, text); s.err == nil {
		s.err = err
	}
}

func (s *Screen) render(line Line) string {
	var text strings.Builder
	for _, span := range line {
		if s.colour && span.style != Plain && span.text != "" {
			text.WriteString("\x1b[" + string(span.style) + "m" + span.text + "\x1b[0m")
		} else {
			text.WriteString(span.text)
		}
	}
	return text.String()
}
