package command

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mitchellh/go-wordwrap"
	"github.com/shoenig/test"

	"github.com/drover/drover/agent/config/cmdline"
	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
)

const commandsIntro = `# Command reference

One program, ~nomad~, is the agent and the command line. This page lists every command with its flags, in the words that
~nomad COMMAND -help~ prints. [The command line](cli.md) explains what they share, such as exit codes and short IDs.

~~~sh
nomad job status -namespace=shop -verbose web
~~~

Flags come before the arguments. A flag with a value shows its type or form, as in ~-address=<url>~. One without is a switch, which
~-flag=false~ turns off. An argument in square brackets may be left out, and one with ~...~ may be repeated.`

// allCommands has "agent" too, and is sorted.
func allCommands() []*cli.Command {
	_, about, _ := strings.Cut(cmdline.Help(), "\n\n")
	about, _, _ = strings.Cut(about, "\n\n")
	agent := &cli.Command{Name: "agent", Synopsis: agentCommand{}.Synopsis(), Help: about, Local: true}
	all := append(commands(), agent)
	slices.SortFunc(all, func(a, b *cli.Command) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func flagsOf(cmd *cli.Command) []cli.FlagUsage {
	flags := cmd.FlagUsages()
	if cmd.Name == "agent" {
		for _, m := range regexp.MustCompile(`\n  -([\w-]+)=?(.*)\n    (.*)`).FindAllStringSubmatch(cmdline.Help(), -1) {
			flags = append(flags, cli.FlagUsage{Name: m[1], Placeholder: m[2], Help: m[3]})
		}
	}
	return flags
}

func TestReferencePage(t *testing.T) {
	var contents [][]string
	var sections []string
	var general []cli.FlagUsage
	for _, cmd := range allCommands() {
		test.NotEq(t, "", cmd.Synopsis, test.Sprintf("%s has no synopsis", cmd.Name))
		for _, f := range flagsOf(cmd) {
			test.NotEq(t, "", f.Help, test.Sprintf("%s -%s has no help", cmd.Name, f.Name))
			if f.General && cmd.Name == "status" {
				general = append(general, f)
			}
		}
		level := "### "
		if !strings.Contains(cmd.Name, " ") {
			level, contents = "## ", append(contents, []string{refdoc.Link(cmd.Name), cmd.Synopsis})
		}
		sections = slices.Concat(sections, []string{level + cmd.Name}, describeCommand(cmd))
	}
	parts := slices.Concat([]string{
		strings.ReplaceAll(commandsIntro, "~", "`"), refdoc.Table([]string{"Command", "What it is for"}, contents),
		"## General flags", "Every command that talks to an agent takes these.", flagTable(general),
	}, sections)
	page := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n") + "\n"
	doctest.Generated(t, "commands.md", "the help texts in command/", page)
}

// describeCommand returns paragraphs.
func describeCommand(cmd *cli.Command) []string {
	parts := []string{asMarkdown(cmd.Synopsis) + "."}
	if cmd.New == nil && cmd.Name != "agent" {
		var rows [][]string
		for _, sub := range allCommands() {
			if rest, below := strings.CutPrefix(sub.Name, cmd.Name+" "); below && !strings.Contains(rest, " ") {
				rows = append(rows, []string{refdoc.Link(sub.Name), asMarkdown(sub.Synopsis)})
			}
		}
		return append(parts, refdoc.Table([]string{"Command", "What it does"}, rows))
	}
	flags, usage := flagsOf(cmd), "nomad "+cmd.Name
	if len(flags) > 0 {
		usage += " [flags]"
	}
	parts = append(parts, "```text\n"+strings.TrimSpace(usage+" "+cmd.Args)+"\n```")
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmd.Help), "\n\n") {
		// As in the help, an indented paragraph keeps its lines.
		if strings.HasPrefix(paragraph, " ") {
			parts = append(parts, "```text\n"+paragraph+"\n```")
		} else {
			parts = append(parts, wordwrap.WrapString(asMarkdown(paragraph), 128))
		}
	}
	var notes []string
	if len(cmd.Aliases) > 0 {
		notes = append(notes, "It is also called `nomad "+strings.Join(cmd.Aliases, "` and `nomad ")+"`.")
	}
	if !cmd.Local {
		notes = append(notes, "It takes the [general flags](#general-flags).")
	}
	return append(parts, strings.Join(notes, " "), flagTable(slices.DeleteFunc(flags, func(f cli.FlagUsage) bool { return f.General })))
}

func flagTable(flags []cli.FlagUsage) string {
	var rows [][]string
	for _, f := range flags {
		// A default that is not a plain value ends the help.
		help, initial, _ := strings.Cut(asMarkdown(f.Help), " Default: ")
		initial, more, _ := strings.Cut(initial, ". ")
		switch {
		case initial != "":
		case !slices.Contains([]string{"", "false", "0", "0s"}, f.Default):
			initial = "`" + f.Default + "`"
		case f.Placeholder == "":
			initial = "off"
		default:
			initial = "not set"
		}
		usage := strings.TrimSuffix("-"+f.Name+"="+f.Placeholder, "=")
		rows = append(rows, []string{"`" + usage + "`", strings.TrimSuffix(initial, "."), strings.TrimSpace(help + " " + more)})
	}
	return refdoc.Table([]string{"Flag", "Default", "Meaning"}, rows)
}

// asMarkdown joins the lines of a help text, and keeps its signs from being read as markup.
func asMarkdown(text string) string {
	return strings.NewReplacer("<", `\<`, "*", `\*`).Replace(strings.Join(strings.Fields(text), " "))
}
