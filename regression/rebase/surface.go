package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// surface is the names that a binary offers.
type surface struct {
	release  string
	commands flagsByCommand // groups and aliases too
	fields   []string       // of a job, as sorted paths: TaskGroups.Tasks.Name

	// unsupported are the flags that Drover knows only to warn or refuse. They are not recorded.
	unsupported flagsByCommand
}

// flagsByCommand holds sorted flags, with their dash, under a command's whole name.
type flagsByCommand map[string][]string

const surfaceHeader = "# The names in an upstream release. Written by make rebase: see docs/internals/following-upstream.md.\n"

func (s surface) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%srelease %s\n", surfaceHeader, s.release)
	for _, name := range slices.Sorted(maps.Keys(s.commands)) {
		fmt.Fprintln(&text, "command", strings.Join(append([]string{name}, s.commands[name]...), " "))
	}
	for _, path := range s.fields {
		fmt.Fprintln(&text, "field", path)
	}
	return text.String()
}

func parseSurface(text string) (surface, error) {
	s := surface{commands: flagsByCommand{}}
	for number, words := range records(text) {
		kind, rest := words[0], words[1:]
		switch flags := firstFlag(rest); {
		case kind == "release" && len(rest) == 1 && s.release == "":
			s.release = rest[0]
		case kind == "command" && flags > 0:
			s.commands[strings.Join(rest[:flags], " ")] = sortedSet(rest[flags:])
		case kind == "field" && len(rest) == 1:
			s.fields = append(s.fields, rest[0])
		default:
			return surface{}, fmt.Errorf("line %d: want a command, a field or the one release, not %q", number, strings.Join(words, " "))
		}
	}
	if s.release == "" {
		return surface{}, errors.New("it names no release")
	}
	s.fields = sortedSet(s.fields)
	return s, nil
}

func firstFlag(words []string) int {
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		return i
	}
	return len(words)
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// gap is what one surface has and another lacks. A group or a block stands for all that is in it.
type gap struct {
	commands, fields   []string
	flags, unsupported flagsByCommand
}

func (s surface) without(other surface) gap {
	g := gap{
		commands: outermost(slices.Sorted(maps.Keys(s.commands)), slices.Collect(maps.Keys(other.commands)), " "),
		fields:   outermost(s.fields, other.fields, "."),
		flags:    flagsByCommand{}, unsupported: flagsByCommand{},
	}
	for name, flags := range s.commands {
		known, shared := other.commands[name]
		for _, flag := range flags {
			switch {
			case slices.Contains(other.unsupported[name], flag):
				g.unsupported[name] = append(g.unsupported[name], flag)
			case shared && !slices.Contains(known, flag):
				g.flags[name] = append(g.flags[name], flag)
			}
		}
	}
	return g
}

// outermost lists the sorted paths that others lacks, less those below one that is listed.
func outermost(paths, others []string, separator string) (lacking []string) {
	for _, path := range paths {
		holds := func(outer string) bool { return strings.HasPrefix(path, outer+separator) }
		if !slices.Contains(others, path) && !slices.ContainsFunc(lacking, holds) {
			lacking = append(lacking, path)
		}
	}
	return lacking
}

// flagRow is some commands, and the flags that each of them has.
type flagRow struct{ commands, flags []string }

// rows puts commands with the same flags together, as a command and its alias are.
func (f flagsByCommand) rows() (rows []flagRow) {
	// An alias has fewer words than its command, and so comes second.
	names := slices.SortedFunc(maps.Keys(f), func(a, b string) int {
		return cmp.Or(min(1, strings.Count(b, " "))-min(1, strings.Count(a, " ")), cmp.Compare(a, b))
	})
	for _, name := range names {
		i := slices.IndexFunc(rows, func(row flagRow) bool { return slices.Equal(row.flags, f[name]) })
		if i < 0 {
			i, rows = len(rows), append(rows, flagRow{flags: f[name]})
		}
		rows[i].commands = append(rows[i].commands, name)
	}
	return rows
}

// list is the gap as a Markdown list, which also reads well on a terminal.
func (g gap) list() string {
	var text strings.Builder
	fmt.Fprintf(&text, "- Commands: %s\n", codes(g.commands))
	listFlags(&text, "Flags", g.flags)
	if len(g.unsupported) > 0 {
		listFlags(&text, "Flags that are known, and draw a warning or an error", g.unsupported)
	}
	fmt.Fprintf(&text, "- Job fields: %s\n", codes(g.fields))
	return text.String()
}

func listFlags(text *strings.Builder, title string, flags flagsByCommand) {
	if len(flags) == 0 {
		fmt.Fprintf(text, "- %s: none\n", title)
		return
	}
	fmt.Fprintf(text, "- %s:\n", title)
	for _, row := range flags.rows() {
		fmt.Fprintf(text, "  - %s: %s\n", codes(row.commands), codes(row.flags))
	}
}

func codes(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return "`" + strings.Join(names, "`, `") + "`"
}
