// Package refdoc joins what the code says about each name (that it exists, its type, its default) with a file that
// describes it, and writes the result as a page of the manual. "make docs" rewrites all such pages.
//
// A file of descriptions is Markdown with three additions:
//
//	== update                        Starts a section about the block "update".
//	== Retries [a.retry, b.retry]    The same with a title, for several blocks or for none.
//	    update { canary = 1 }        An indented line belongs to the section's example.
//	- canary: How many ...           Describes a name of those blocks. Further lines are indented by two.
//	- a, b <size> {measured}: ...    Describes several, and gives a type and a default that the code cannot.
package refdoc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Fact is what the code says about a name.
type Fact struct {
	Type, Default string
	// Block is set for a block: it is the name under which its keys are listed.
	Block string
	// Text is set if the code itself describes the name, which is then in no section.
	Text string
}

// Facts are keyed by a block's name, a dot, and the name in that block.
type Facts map[string]Fact

// A Page is a file of descriptions, with the facts filled in.
type Page struct {
	Intro    string
	Sections []*Section
	Facts    Facts
}

// A Section describes one block, or names that several blocks share.
type Section struct {
	Title, Text, Example string
	Blocks               []string
	Entries              []*Entry
}

// An Entry describes one name, or several that mean the same.
type Entry struct {
	Names               []string
	Type, Default, Text string
}

// Read parses descriptions. Its error lists each fact that is not described, and each description without a fact.
func Read(descriptions string, facts Facts) (*Page, error) {
	page, errs := parse(descriptions)
	page.Facts = facts
	described := map[string]bool{}
	for _, s := range page.Sections {
		for _, e := range s.Entries {
			errs = append(errs, s.fill(e, facts, described)...)
		}
	}
	blocks := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(facts)) {
		fact := facts[path]
		blocks[fact.Block] = true
		if !described[path] && fact.Text == "" && (fact.Block == "" || page.Section(fact.Block) == nil) {
			errs = append(errs, fmt.Errorf("%s has no description", path))
		}
	}
	for _, s := range page.Sections {
		for _, block := range s.Blocks {
			if !blocks[block] {
				errs = append(errs, fmt.Errorf("the block %s is described, but does not exist", block))
			} else if page.Section(block).Example == "" {
				errs = append(errs, fmt.Errorf("the block %s has no example", block))
			}
		}
	}
	return page, errors.Join(errs...)
}

func parse(descriptions string) (page *Page, errs []error) {
	heading := regexp.MustCompile(`^== (.+?)( \[(.*)\])?$`)
	entry := regexp.MustCompile(`^- (.+?)(?: <(.+?)>)?(?: \{(.+?)\})?: (.+)$`)
	intro := new(Section)
	page, s := new(Page), intro
	for line := range strings.SplitSeq(descriptions, "\n") {
		if m := heading.FindStringSubmatch(line); m != nil {
			s = &Section{Title: m[1], Blocks: []string{m[1]}}
			if m[2] != "" {
				s.Blocks = strings.Fields(strings.ReplaceAll(m[3], ",", " "))
			}
			page.Sections = append(page.Sections, s)
		} else if m := entry.FindStringSubmatch(line); m != nil && s != intro {
			s.Entries = append(s.Entries, &Entry{Names: strings.Split(m[1], ", "), Type: m[2], Default: m[3], Text: m[4]})
		} else if len(s.Entries) > 0 && strings.HasPrefix(line, "  ") {
			s.Entries[len(s.Entries)-1].Text += " " + strings.TrimSpace(line)
		} else if len(s.Entries) > 0 && line != "" {
			errs = append(errs, fmt.Errorf("%q follows an entry, but is not one", line))
		} else if code, indented := strings.CutPrefix(line, "    "); indented && s != intro || line == "" && s.Example != "" {
			s.Example += code + "\n"
		} else {
			s.Text += line + "\n"
		}
	}
	page.Intro = strings.TrimSpace(intro.Text)
	for _, s := range page.Sections {
		s.Text, s.Example = strings.TrimSpace(s.Text), strings.TrimSpace(s.Example)
	}
	return page, errs
}

// fill gives an entry the type and the default of its facts, and marks those as described.
func (s *Section) fill(e *Entry, facts Facts, described map[string]bool) (errs []error) {
	var types, defaults []string
	for _, path := range s.Paths(e) {
		fact, exists := facts[path]
		switch {
		case !exists:
			errs = append(errs, fmt.Errorf("%s is described, but does not exist", path))
		case described[path]:
			errs = append(errs, fmt.Errorf("%s is described twice", path))
		case fact.Block != "" && !strings.Contains(s.Example, path[strings.LastIndex(path, ".")+1:]):
			errs = append(errs, fmt.Errorf("the block %s has no example", path))
		}
		described[path] = true
		types, defaults = append(types, fact.Type), append(defaults, fact.Default)
	}
	e.Type, e.Default = cmp.Or(e.Type, inTurn(types)), cmp.Or(e.Default, inTurn(defaults))
	return errs
}

// inTurn returns the value that all names share, or else that of each.
func inTurn(values []string) string {
	if len(slices.Compact(slices.Clone(values))) == 1 {
		return values[0]
	}
	return strings.Join(values, ", ")
}

// Paths returns the keys of an entry's facts.
func (s *Section) Paths(e *Entry) []string {
	if len(s.Blocks) == 0 {
		return e.Names
	}
	var paths []string
	for _, block := range s.Blocks {
		for _, name := range e.Names {
			paths = append(paths, block+"."+name)
		}
	}
	return paths
}

// Section returns the last section about a block, which is its own if it also shares one. It may be nil.
func (p *Page) Section(block string) *Section {
	for _, s := range slices.Backward(p.Sections) {
		if slices.Contains(s.Blocks, block) {
			return s
		}
	}
	return nil
}
