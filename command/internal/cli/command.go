// Package cli is the framework of the command line. It declares commands and their
// flags, dispatches to them, and gives each a Call with the API client, input and
// output.
package cli

import (
	"strings"
)

// A Command describes one command, or a group of them. Its package lists it in Commands.
type Command struct {
	Name     string   // with its groups: "job run"
	Aliases  []string // whole names too: "run"
	Synopsis string   // one line, for lists of commands
	Help     string   // paragraphs; they are wrapped when shown

	// Args is the usage of the arguments, from which their number is checked:
	// "<job>" is required, "[<task>]" is optional, and "..." repeats.
	Args     string
	Complete Completer // completes the arguments

	// Local is set when the command talks to no agent. It then has neither
	// the general flags nor an API client.
	Local bool

	// PassThrough is set when all that follows the first argument is another
	// program's command line, whose flags must not be parsed.
	PassThrough bool

	// ErrorCode is the exit code for errors that carry none; 0 means 1.
	ErrorCode int

	// OfferPage runs after the command has succeeded, to open or link its page
	// in the web UI. Such a command declares the -ui flag.
	OfferPage func(c *Call, args []string)

	New func() Runner // nil for a group
}

// A Runner implements a command. A new one holds the flag values of each invocation.
type Runner interface {
	Flags(f *FlagSet)
	Run(c *Call, args []string) error
}

// Group describes a name that only holds other commands.
func Group(name, synopsis string) *Command {
	return &Command{Name: name, Synopsis: synopsis, Local: true}
}

// Names returns the command's name and its aliases.
func (cmd *Command) Names() []string { return append([]string{cmd.Name}, cmd.Aliases...) }

// checkArgs compares the arguments with the command's usage.
func (cmd *Command) checkArgs(args []string) error {
	usage := strings.Fields(cmd.Args)
	required := 0
	for _, arg := range usage {
		if !strings.HasPrefix(arg, "[") {
			required++
		}
	}
	switch {
	case len(args) >= required && (len(args) <= len(usage) || strings.Contains(cmd.Args, "...")):
		return nil
	case len(usage) == 0:
		return Usagef("This command takes no arguments")
	case len(usage) == 1 && required == 1 && !strings.Contains(cmd.Args, "..."):
		return Usagef("This command takes one argument: %s", cmd.Args)
	default:
		return Usagef("This command takes these arguments: %s", cmd.Args)
	}
}
