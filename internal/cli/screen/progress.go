package screen

import (
	"strconv"
	"strings"
	"time"
)

// Progress is a bar that a terminal shows while work lasts.
type Progress struct {
	screen       *Screen
	label        string
	began, drawn time.Time
}

// Progress starts a bar. Work that ends within a moment never shows it.
func (s *Screen) Progress(label string) *Progress {
	return &Progress{screen: s, label: label, began: time.Now(), drawn: time.Now()}
}

// Show reports a count so far, and the share of the work that it stands for. A negative share is an unknown one.
func (p *Progress) Show(count int, share float64) {
	const length = 24
	if !p.screen.Terminal() || time.Since(p.drawn) < 100*time.Millisecond {
		return
	}
	p.drawn = time.Now()
	line := Line{Plain.Of(p.label + " ")}
	if share >= 0 {
		share = min(share, 1)
		full := int(share * length)
		line = append(line, Cyan.Of(strings.Repeat("━", full)), Faint.Of(strings.Repeat("─", length-full)), Plain.Sprintf(" %3.0f%%  ", 100*share))
	}
	rate := float64(count) / time.Since(p.began).Seconds()
	p.screen.Pin(append(line, Plain.Of(Number(count)), Faint.Of("  "+Number(int(rate))+"/s")))
}

// End removes the bar.
func (p *Progress) End() { p.screen.Pin() }

// Number writes a count with commas between its thousands.
func Number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Count writes a number and a noun, which is plural unless there is one.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}
