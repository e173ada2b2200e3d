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
				spread = number(slices.Min(values)) + " to " + number(slices.Max(values))
			}
			if base := outcomes[0].values(figure); outcomes[0].err == nil {
				relative = ratio(values, base)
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

// values returns a figure's samples in the order of the runs.
func (o outcome) values(figure string) (values []float64) {
	for _, s := range o.samples {
		if s.Figure == figure {
			values = append(values, s.Value)
		}
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// number writes a whole number from 100 up, and three digits below that.
func number(v float64) string {
	if v >= 100 {
		return screen.Number(int(math.Round(v)))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

// ratio is the median of each run's own ratio, because a shared machine's speed drifts from one run to the next.
// A small one is also written the other way up, which says how many times larger afresh's figure is.
func ratio(values, base []float64) string {
	var ratios []float64
	for run := range min(len(values), len(base)) {
		if values[run] == 0 || base[run] == 0 {
			return ""
		}
		ratios = append(ratios, values[run]/base[run])
	}
	if len(ratios) == 0 {
		return ""
	}
	r := median(ratios)
	if r < 0.9 {
		return fmt.Sprintf("%.2f (1/%s)", r, number(1/r))
	}
	return fmt.Sprintf("%.2f", r)
}
