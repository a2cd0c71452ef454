package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
)

const (
	sectionStart = "<!-- Written by make rebase, down to the next comment. -->\n"
	sectionEnd   = "<!-- End of what make rebase writes. -->\n"
)

// withGap rewrites the marked section of the compatibility page.
func withGap(page string, upstream, drover surface) (string, error) {
	before, rest, _ := strings.Cut(page, sectionStart)
	_, after, found := strings.Cut(rest, sectionEnd)
	if !found {
		return "", fmt.Errorf("want the line %q, and below it %q", strings.TrimSpace(sectionStart), strings.TrimSpace(sectionEnd))
	}
	section := fmt.Sprintf("\nUpstream %s has these, and Drover does not. A group or a block stands for all that is in it.\n\n%s\n",
		upstream.release, upstream.without(drover).list())
	return before + sectionStart + section + sectionEnd + after, nil
}

// fault is a row of the table of fixes.
type fault struct {
	title string
	cases []string // those that can run on upstream
}

// fixTable is the page with the table of fixes, of which only the Releases column is generated.
type fixTable struct {
	lines          []string
	first          int // the index of the first fault's line
	releasesColumn int
	faults         []fault
}

var caseName = regexp.MustCompile("`(Test\\w+)`")

// cells splits a row at each bar that is not escaped.
func cells(row string) []string {
	const escaped, standIn = `\|`, "\x00"
	parts := strings.Split(strings.Trim(strings.TrimSpace(strings.ReplaceAll(row, escaped, standIn)), "|"), "|")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(strings.TrimSpace(part), standIn, escaped)
	}
	return parts
}

func parseFixTable(page string, upstreamCases []string) (fixTable, error) {
	t := fixTable{lines: strings.Split(page, "\n")}
	top := slices.IndexFunc(t.lines, func(line string) bool { return strings.HasPrefix(line, "|") && cells(line)[0] == "Fault" })
	if top < 0 {
		return t, errors.New("no table starts with the column Fault")
	}
	columns := cells(t.lines[top])
	casesColumn := slices.Index(columns, "Cases")
	t.first, t.releasesColumn = top+2, slices.Index(columns, "Releases")
	if casesColumn < 0 || t.releasesColumn < 0 {
		return t, fmt.Errorf("line %d: the table needs the columns Cases and Releases", top+1)
	}
	for i := t.first; i < len(t.lines) && strings.HasPrefix(t.lines[i], "|"); i++ {
		row := cells(t.lines[i])
		if len(row) != len(columns) {
			return t, fmt.Errorf("line %d: the row has %d cells, and the table %d columns", i+1, len(row), len(columns))
		}
		var named []string
		for _, found := range caseName.FindAllStringSubmatch(row[casesColumn], -1) {
			named = append(named, found[1])
		}
		t.faults = append(t.faults, fault{title: row[0], cases: among(named, upstreamCases)})
	}
	return t, nil
}

func among(names, allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(allowed, name) })
}

func (t fixTable) page(seen faultResults) string {
	lines := slices.Clone(t.lines)
	for i, f := range t.faults {
		row := cells(lines[t.first+i])
		row[t.releasesColumn] = seen.cell(f.cases)
		lines[t.first+i] = strings.ReplaceAll("| "+strings.Join(row, " | ")+" |", "|  ", "| ")
	}
	return strings.Join(lines, "\n")
}

// releasesField also matches the lines that continue it. No line of a diff starts like it.
var releasesField = regexp.MustCompile(`(?m)^Releases:.*\n(?:[ \t]+\S.*\n)*`)

// withReleases rewrites the Releases field of a patch, which patch.Load has found to be there.
func withReleases(patchText, value string) string {
	const width = 96
	field := strings.ReplaceAll(wordwrap.WrapString("Releases: "+value, width), "\n", "\n  ") + "\n"
	return releasesField.ReplaceAllLiteralString(patchText, field)
}
