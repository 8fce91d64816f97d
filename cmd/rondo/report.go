package main

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A report builds human-readable output. It escapes all text with escapeUnprintable.
type report struct {
	style
	text strings.Builder
}

func (s style) renderReport(describe func(*report)) string {
	r := &report{style: s}
	describe(r)
	return r.text.String()
}

func (r *report) writeLine(format string, args ...any) {
	r.text.WriteString(escapeUnprintable(fmt.Sprintf(format, args...)) + "\n")
}

func (r *report) writeStyledLine(attribute textAttribute, format string, args ...any) {
	r.text.WriteString(r.applyAttribute(attribute, escapeUnprintable(fmt.Sprintf(format, args...))) + "\n")
}

// startParagraph writes a blank line, unless the report is empty.
func (r *report) startParagraph() {
	if r.text.Len() > 0 {
		r.text.WriteByte('\n')
	}
}

func (r *report) writeHeading(format string, args ...any) {
	r.startParagraph()
	r.writeStyledLine(bold, format, args...)
}

// A row is the cells of one line of a table.
type row []any

// writeTable writes aligned rows under a header of column names.
func (r *report) writeTable(columns row, rows []row) {
	for i, line := range alignRows(append([]row{columns}, rows...)) {
		if i == 0 {
			r.writeStyledLine(faint, "%s", line)
		} else {
			r.writeLine("%s", line)
		}
	}
}

// writeFields writes aligned rows, each a name and its value.
func (r *report) writeFields(rows ...row) {
	for _, line := range alignRows(rows) {
		r.writeLine("%s", line)
	}
}

// alignRows pads the cells into columns. All rows must have the same length.
func alignRows(rows []row) []string {
	const gap = 2
	lines := make([]string, len(rows))
	for column := range rows[0] {
		width := 0
		for i, cells := range rows {
			lines[i] += escapeUnprintable(fmt.Sprint(cells[column]))
			width = max(width, utf8.RuneCountInString(lines[i]))
		}
		for i := range lines {
			lines[i] = fmt.Sprintf("%-*s", width+gap, lines[i])
		}
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}
