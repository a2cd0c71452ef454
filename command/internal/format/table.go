// Package format turns values into the text that the command line prints.
// Scripts parse that text, so its layout is upstream's.
package format

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// None stands in an empty cell.
const None = "<none>"

// A Table is rows of cells in aligned columns.
type Table struct {
	// Blank leaves empty cells empty, where they would read None.
	Blank bool

	rows   [][]string
	hidden []string
}

// NewTable starts a table with its headings, given as "ID|Name|Status".
func NewTable(headings string) *Table {
	return &Table{rows: [][]string{strings.Split(headings, "|")}}
}

// ShowIf leaves the columns with these headings out unless show is true. Rows
// still give a cell for them.
func (t *Table) ShowIf(show bool, headings ...string) {
	if !show {
		t.hidden = append(t.hidden, headings...)
	}
}

// Row adds a row, whose cells print as they do with fmt.Sprint.
func (t *Table) Row(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = Text(fmt.Sprint(cell))
	}
	t.rows = append(t.rows, row)
}

// Empty reports whether the table has only its headings.
func (t *Table) Empty() bool { return len(t.rows) == 1 }

// String lays the table out, without a final newline.
func (t *Table) String() string { return t.layOut(t.rows) }

// Body is String without the headings.
func (t *Table) Body() string { return t.layOut(t.rows[1:]) }

func (t *Table) layOut(all [][]string) string {
	rows := make([][]string, len(all))
	for n, row := range all {
		for i, cell := range row {
			if !slices.Contains(t.hidden, t.rows[0][i]) {
				rows[n] = append(rows[n], cell)
			}
		}
	}
	if t.Blank {
		return align(rows, "  ", "")
	}
	return align(rows, "  ", None)
}

// Pairs are aligned "key = value" lines.
type Pairs [][]string

// Add adds a line, whose value prints as it does with fmt.Sprint.
func (p *Pairs) Add(key string, value any) {
	*p = append(*p, []string{Text(key), Text(fmt.Sprint(value))})
}

// AddIfSet adds a line unless its value is empty.
func (p *Pairs) AddIfSet(key, value string) {
	if value != "" {
		p.Add(key, value)
	}
}

// String lays the lines out, without a final newline.
func (p Pairs) String() string { return align(p, " = ", None) }

func align(rows [][]string, gap, empty string) string {
	var widths []int
	cellText := func(cell string) string {
		if cell == "" {
			return empty
		}
		return cell
	}
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(cellText(cell)))
		}
	}
	var b strings.Builder
	for n, row := range rows {
		if n > 0 {
			b.WriteByte('\n')
		}
		for i, cell := range row {
			if i < len(row)-1 {
				fmt.Fprintf(&b, "%-*s%s", widths[i], cellText(cell), gap)
			} else {
				b.WriteString(cellText(cell))
			}
		}
	}
	return b.String()
}

// Text makes one line of text that came from a job or a task. It spells out
// control characters, which could otherwise forge rows or drive the terminal.
func Text(s string) string {
	s = strings.TrimSpace(s)
	if !strings.ContainsFunc(s, unicode.IsControl) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unicode.IsControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// ShortID returns the first part of a UUID.
func ShortID(id string) string { return id[:min(len(id), 8)] }
