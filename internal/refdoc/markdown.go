package refdoc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Markdown writes the page. Each entry is a row of its names and its cells, under the column titles in header.
func (p *Page) Markdown(header []string, cells func(*Entry) []string) string {
	parts := []string{p.Intro}
	var contents []string
	for _, s := range p.Sections {
		contents = append(contents, Link(s.Title))
	}
	parts = append(parts, "On this page:\n"+strings.Join(contents, ",\n")+".")
	for _, s := range p.Sections {
		parts = append(parts, "## "+s.Title, s.Text)
		if s.Example != "" {
			parts = append(parts, "```hcl\n"+s.Example+"\n```")
		}
		var rows [][]string
		for _, e := range s.Entries {
			rows = append(rows, append([]string{"`" + strings.Join(e.Names, "`, `") + "`"}, cells(e)...))
		}
		parts = append(parts, Table(header, rows), p.neighbours(s))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n") + "\n"
}

// KeysMarkdown is Markdown for a page about the keys of a file.
func (p *Page) KeysMarkdown() string {
	return p.Markdown([]string{"Name", "Type", "Default", "Meaning"}, func(e *Entry) []string { return []string{e.Type, e.Default, e.Text} })
}

// Neighbours returns the blocks with sections of their own in which a block may stand, and those that it may hold.
func (p *Page) Neighbours(block string) (outer, inner []string) {
	for _, path := range slices.Sorted(maps.Keys(p.Facts)) {
		fact, parent := p.Facts[path], path[:max(0, strings.LastIndex(path, "."))]
		if p.Section(fact.Block) == nil || p.Section(parent) == nil {
			continue
		}
		if fact.Block == block {
			outer = append(outer, parent)
		} else if parent == block {
			inner = append(inner, fact.Block)
		}
	}
	slices.Sort(inner)
	return slices.Compact(outer), slices.Compact(inner)
}

func (p *Page) neighbours(s *Section) string {
	if len(s.Blocks) != 1 {
		return ""
	}
	var sentences []string
	add := func(start string, blocks []string) {
		for i, block := range blocks {
			blocks[i] = fmt.Sprintf("[`%s`](#%s)", block, Anchor(p.Section(block).Title))
		}
		if len(blocks) > 0 {
			sentences = append(sentences, start+strings.Join(blocks, ", ")+".")
		}
	}
	outer, inner := p.Neighbours(s.Blocks[0])
	add("It may stand in: ", outer)
	add("It may hold these blocks: ", inner)
	return strings.Join(sentences, "\n")
}

// Table writes a Markdown table, or nothing if there are no rows.
func Table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	lines := []string{"| " + strings.Join(header, " | ") + " |", strings.Repeat("|---", len(header)) + "|"}
	for _, row := range rows {
		line := "|"
		for _, cell := range row {
			line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// Link links to a heading of the same page.
func Link(heading string) string { return "[" + heading + "](#" + Anchor(heading) + ")" }

// Anchor is the name that GitHub gives to a heading.
func Anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}
