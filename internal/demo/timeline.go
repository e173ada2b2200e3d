package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/afresh-retry/afresh/internal/cli/screen"
)

const (
	margin      = "   "
	chartLength = 48 // columns
)

// A mark is the sign for one kind of event.
type mark struct {
	glyph string
	style screen.Style
}

var (
	markStart    = mark{"├", screen.Faint}
	markPending  = mark{"○", screen.Yellow}
	markNoAnswer = mark{"?", screen.Yellow}
	markSuccess  = mark{"●", screen.Green}
	markError    = mark{"×", screen.Red}
	markWebhook  = mark{"◆", screen.Cyan}
)

// A timeline prints events as they happen, and draws them in a chart with one lane for each name.
// A terminal shows the chart as it grows.
type timeline struct {
	out   *screen.Screen
	began time.Time
	// span is how long the scene should take. The chart stretches if it takes longer.
	span      time.Duration
	nameWidth int

	mu    sync.Mutex
	lanes []*lane
}

type lane struct {
	name   string
	events []event
	ending screen.Line // empty while the lane is open
}

type event struct {
	mark
	at time.Duration
}

func newTimeline(out *screen.Screen, span time.Duration, names ...string) *timeline {
	t := &timeline{out: out, began: time.Now(), span: span}
	for _, name := range names {
		t.lanes = append(t.lanes, &lane{name: name, events: []event{{mark: markStart}}})
		t.nameWidth = max(t.nameWidth, len(name))
	}
	return t
}

func (t *timeline) lane(name string) *lane {
	return t.lanes[slices.IndexFunc(t.lanes, func(l *lane) bool { return l.name == name })]
}

// note prints an event and marks it in its lane.
func (t *timeline) note(name string, m mark, what, detail string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.lane(name)
	l.events = append(l.events, event{m, time.Since(t.began)})
	t.print(name, m.style.Of(m.glyph), screen.Plain.Sprintf(" %-10s ", what), screen.Faint.Of(detail))
}

// end closes a lane. It also prints the event, if there is one.
func (t *timeline) end(name string, ending screen.Line, event ...screen.Span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lane(name).ending = ending; len(event) > 0 {
		t.print(name, event...)
	}
}

func (t *timeline) print(name string, event ...screen.Span) {
	start := screen.Line{screen.Faint.Sprintf("%s%4.1fs  ", margin, time.Since(t.began).Seconds()), screen.Plain.Sprintf("%-*s  ", t.nameWidth, name)}
	t.out.Print(append(start, event...)...)
	t.out.Pin(t.chart()...)
}

// watch redraws the chart until every lane has ended, and then prints it for good.
func (t *timeline) watch(ctx context.Context) error {
	for frames := time.Tick(40 * time.Millisecond); !t.draw(); {
		select {
		case <-frames:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *timeline) draw() (finished bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(t.lanes, func(l *lane) bool { return len(l.ending) == 0 }) {
		t.out.Pin(t.chart()...)
		return false
	}
	for _, line := range t.chart() {
		t.out.Print(line...)
	}
	return true
}

func (t *timeline) chart() []screen.Line {
	span := t.span
	for _, l := range t.lanes {
		span = max(span, l.events[len(l.events)-1].at.Truncate(time.Second))
	}
	column := func(at time.Duration) int { return min(int(at*chartLength/span), chartLength) }

	var axis strings.Builder
	for at := time.Duration(0); at <= span; at += time.Second {
		if gap := column(at) - axis.Len(); gap > 0 || at == 0 {
			fmt.Fprintf(&axis, "%*s%ds", gap, "", at/time.Second)
		}
	}
	lines := []screen.Line{nil, {screen.Faint.Sprintf("%s%*s  %s", margin, t.nameWidth, "", axis.String())}}
	for _, l := range t.lanes {
		line, drawn := screen.Line{screen.Plain.Sprintf("%s%-*s  ", margin, t.nameWidth, l.name)}, 0
		extend := func(to int) {
			line = append(line, screen.Faint.Of(strings.Repeat("─", max(to-drawn, 0))))
			drawn = max(to, drawn)
		}
		for _, e := range l.events {
			extend(column(e.at))
			line, drawn = append(line, e.style.Of(e.glyph)), drawn+1
		}
		if len(l.ending) == 0 {
			extend(column(time.Since(t.began)))
		} else {
			line = append(append(line, screen.Plain.Of(" ")), l.ending...)
		}
		lines = append(lines, line)
	}
	return lines
}
