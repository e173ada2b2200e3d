package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/afresh-retry/afresh/internal/cli/screen"
)

// printSuite gives each figure of each row a line. Ratios are to the first row, which is afresh.
func printSuite(w io.Writer, s suite, outcomes []outcome, took time.Duration) {
	fmt.Fprintf(w, "\n## %s\n\n%s Took %s.\n\n", s.name, s.about, took.Round(time.Second))
	fmt.Fprintln(w, "| System | Figure | Median | Range | Samples | Ratio to afresh |\n|---|---|--:|--:|--:|--:|")
	for _, o := range outcomes {
		if o.err != nil {
			fmt.Fprintf(w, "| %s | **failed** | | | | |\n", o.name)
			continue
		}
		for _, figure := range o.figures() {
			values := o.values(figure)
			spread, relative := "", ""
			if len(values) > 1 {
				spread = number(values[0]) + " to " + number(values[len(values)-1])
			}
			if base := outcomes[0].values(figure); outcomes[0].err == nil && len(base) > 0 {
				relative = ratio(median(values), median(base))
			}
			fmt.Fprintf(w, "| %s | %s | %s | %s | %d | %s |\n", o.name, figure, number(median(values)), spread, len(values), relative)
		}
	}
}

func (o outcome) figures() (names []string) {
	for _, s := range o.samples {
		if !slices.Contains(names, s.Figure) {
			names = append(names, s.Figure)
		}
	}
	return names
}

// values returns a figure's samples in ascending order.
func (o outcome) values(figure string) (values []float64) {
	for _, s := range o.samples {
		if s.Figure == figure {
			values = append(values, s.Value)
		}
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// number writes a whole number from 100 up, and three digits below that.
func number(v float64) string {
	if v >= 100 {
		return screen.Number(int(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

// ratio also writes a small ratio the other way up, which says how many times larger afresh's figure is.
func ratio(value, base float64) string {
	switch {
	case value == 0 || base == 0:
		return ""
	case value < base/2:
		return fmt.Sprintf("%.2f (1/%s)", value/base, number(base/value))
	}
	return fmt.Sprintf("%.2f", value/base)
}
