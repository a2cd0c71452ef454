package cmdline

import (
	"fmt"
	"slices"
	"strings"
)

// FlagNames lists the flags that have an effect, each with its dash.
func FlagNames() []string {
	var names []string
	for _, group := range flagGroups {
		for _, f := range group.flags {
			names = append(names, "-"+f.name)
		}
	}
	return names
}

// Help is the help text of `nomad agent`.
func Help() string {
	var help strings.Builder
	help.WriteString(`Usage: nomad agent [options]

  Runs a server, a client or both, until it is interrupted. Settings come from
  the -config files in the order given, and flags go on top of those.
`)
	for _, group := range flagGroups {
		fmt.Fprintf(&help, "\n%s:\n", group.title)
		for _, f := range group.flags {
			usage := "-" + f.name
			if f.arg != "" {
				usage += "=<" + f.arg + ">"
			}
			fmt.Fprintf(&help, "\n  %s\n    %s\n", usage, f.help)
		}
	}
	help.WriteString("\nAccepted with a warning:\n")
	for _, name := range devVariants {
		fmt.Fprintf(&help, "\n  -%s\n    Not supported: it acts as -dev.\n", name)
	}
	for _, name := range slices.Sorted(slices.Values(slices.Concat(noEffectSwitches, noEffectFlags))) {
		fmt.Fprintf(&help, "\n  -%s\n    Not supported: it has no effect.\n", name)
	}
	return strings.TrimSuffix(help.String(), "\n")
}
