package screen

import "strings"

// A Column is one heading of a table.
type Column struct {
	Title string
	// Right aligns the cells for numbers.
	Right bool
}

// A Table is rows in aligned columns.
type Table struct {
	Indent string
	// Columns may be left out, for a table without headings.
	Columns []Column
	// Fit shortens the last column to the terminal's width.
	Fit  bool
	rows []Line
}

// Add appends a row, one span a cell.
func (t *Table) Add(cells ...Span) { t.rows = append(t.rows, cells) }

// Table writes a table.
func (s *Screen) Table(t Table) {
	rows := t.rows
	if len(t.Columns) > 0 {
		var headings Line
		for _, column := range t.Columns {
			headings = append(headings, Faint.Of(column.Title))
		}
		rows = append([]Line{headings}, rows...)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], cell.width())
		}
	}
	var text strings.Builder
	for _, row := range rows {
		text.WriteString(strings.TrimRight(s.render(t.layOut(row, widths, s.width)), " ") + "\n")
	}
	s.write(text.String())
}

func (t Table) layOut(row Line, widths []int, screenWidth int) Line {
	const gap, leastRoom = 2, 24
	line, used := Line{Plain.Of(t.Indent)}, len(t.Indent)
	for i, cell := range row {
		padding := strings.Repeat(" ", widths[i]-cell.width())
		switch {
		case i < len(t.Columns) && t.Columns[i].Right:
			line = append(line, Plain.Of(padding), cell, Plain.Of("  "))
		case i == len(widths)-1 && t.Fit && screenWidth > 0:
			line = append(line, Line{cell}.cut(max(screenWidth-used, leastRoom))...)
		default:
			line = append(line, cell, Plain.Of(padding+"  "))
		}
		used += widths[i] + gap
	}
	return line
}
