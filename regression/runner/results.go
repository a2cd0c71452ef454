package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// report prints the output of each wrong result, the table, and the totals.
func report(w io.Writer, cases []string, subjects []*subject) (failed int) {
	var rows strings.Builder
	rows.WriteString("Case")
	for _, s := range subjects {
		rows.WriteString("\t" + s.title)
	}
	rows.WriteString("\tSymptom\n")
	passed := 0
	for _, name := range cases {
		symptom := ""
		rows.WriteString(name)
		for _, s := range subjects {
			r := s.results[name]
			cell := r.Outcome.Describe(name)
			switch {
			case !slices.Contains(s.cases, name):
				cell = "-"
			case r.Outcome == s.want:
				passed++
			default:
				failed++
				fmt.Fprintf(w, "\n%s on %s: %s, want %s\n%s", name, s.title, cell, s.want.Describe(name), r.Output)
				cell = "FAIL: " + cell
			}
			if r.Symptom != "" {
				symptom = r.Symptom
			}
			rows.WriteString("\t" + cell)
		}
		rows.WriteString("\t" + symptom + "\n")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s", &rows)
	table.Flush()
	fmt.Fprintf(w, "\n%d passed, %d failed\n", passed, failed)
	return failed
}
