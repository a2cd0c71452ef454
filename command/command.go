// Package command is the command line. It reaches a cluster only through the
// api module, so it works against upstream's agents as well as Drover's.
//
// A command is a struct that holds its flag values, with a flags and a run
// method, and one call of register beside it. job_allocs.go is a short example.
package command

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/cli"
	"github.com/posener/complete"
)

// A command describes one command, or a group of them.
type command struct {
	name     string   // with its groups: "job run"
	aliases  []string // whole names too: "run"
	synopsis string   // one line, for lists of commands
	help     string   // paragraphs; they are wrapped when shown

	// args is the usage of the arguments, from which their number is checked:
	// "<job>" is required, "[<task>]" is optional, and "..." repeats.
	args     string
	complete completer // completes the arguments

	// local is set when the command talks to no agent. It then has neither
	// the general flags nor an API client.
	local bool

	// verbatim is set when all that follows the first argument is another
	// program's command line, whose flags are none of this one's business.
	verbatim bool

	// errorCode is the exit code for errors that bring none; 0 stands for 1.
	errorCode int

	newRunner func() runner // nil for a group
}

// A runner holds the flag values of one invocation.
type runner interface {
	flags(f *flagSet)
	run(c *call, args []string) error
}

// commands is filled by register and registerGroup as the package loads.
var commands []*command

// register adds a command that is run by a new T:
//
//	var _ = register[jobStop](&command{name: "job stop", ...})
func register[T any, P interface {
	*T
	runner
}](cmd *command) *command {
	cmd.newRunner = func() runner { return P(new(T)) }
	commands = append(commands, cmd)
	return cmd
}

// registerGroup adds a name that only holds other commands.
func registerGroup(name, synopsis string) *command {
	cmd := &command{name: name, synopsis: synopsis, local: true}
	commands = append(commands, cmd)
	return cmd
}

// checkArgs compares the arguments with the command's usage.
func (cmd *command) checkArgs(args []string) error {
	usage := strings.Fields(cmd.args)
	required := 0
	for _, arg := range usage {
		if !strings.HasPrefix(arg, "[") {
			required++
		}
	}
	switch {
	case len(args) >= required && (len(args) <= len(usage) || strings.Contains(cmd.args, "...")):
		return nil
	case len(usage) == 0:
		return usagef("This command takes no arguments")
	case len(usage) == 1 && required == 1 && !strings.Contains(cmd.args, "..."):
		return usagef("This command takes one argument: %s", cmd.args)
	default:
		return usagef("This command takes these arguments: %s", cmd.args)
	}
}

// An invocation adapts a command to the cli library.
type invocation struct {
	*command
	calledAs string
	call     *call
}

// verbatimInvocation finds the verbatim command that the call names, and its
// arguments. The cli library would act on a -h anywhere among them.
func verbatimInvocation(c *call) (in invocation, args []string, found bool) {
	for _, cmd := range commands {
		if !cmd.verbatim {
			continue
		}
		for _, name := range append([]string{cmd.name}, cmd.aliases...) {
			if words := strings.Fields(name); len(c.args) >= len(words) && slices.Equal(c.args[:len(words)], words) {
				return invocation{cmd, name, c}, c.args[len(words):], true
			}
		}
	}
	return in, nil, false
}

// prepare makes a runner and declares its flags.
func (in invocation) prepare() (runner, *flagSet) {
	f := newFlagSet()
	f.verbatim = in.verbatim
	if in.newRunner == nil {
		return nil, f
	}
	r := in.newRunner()
	r.flags(f)
	if !in.local {
		f.general = true
		in.call.general.flags(f)
	}
	return r, f
}

func (in invocation) Run(args []string) int {
	r, f := in.prepare()
	if r == nil {
		return cli.RunResultHelp
	}
	err := in.parseAndRun(r, f, args)
	if err == nil {
		return 0
	}
	if errors.Is(err, flag.ErrHelp) {
		in.call.println(in.Help())
		return 0
	}
	in.call.printError(err)
	exit, _ := errors.AsType[*exitError](err)
	if exit != nil && exit.usage {
		in.call.errorf("For additional help try 'nomad %s -help'", in.calledAs)
	}
	if exit != nil && exit.code != 0 {
		return exit.code
	}
	return max(in.errorCode, 1)
}

func (in invocation) parseAndRun(r runner, f *flagSet, args []string) error {
	args, err := f.parse(args)
	if err != nil {
		return err
	}
	if err := in.checkArgs(args); err != nil {
		return err
	}
	in.call.flags = f
	if !in.local {
		if err := in.call.connect(); err != nil {
			return err
		}
		defer in.call.client.Close()
	}
	if err := r.run(in.call, args); err != nil {
		return err
	}
	in.call.offerCommandPage(in.name, args)
	return nil
}

func (in invocation) Synopsis() string { return in.synopsis }

func (in invocation) Help() string {
	r, f := in.prepare()
	usage := "Usage: nomad " + in.name
	if r == nil {
		usage += " <subcommand> [options] [args]"
	}
	if len(f.declared) > 0 {
		usage += " [options]"
	}
	sections := []string{strings.TrimSpace(usage + " " + in.args)}
	for _, alias := range in.aliases {
		sections[0] += "\nAlias: nomad " + alias
	}
	sections = append(sections, wrap(in.synopsis+".\n\n"+in.help, 2))
	return strings.Join(append(sections, f.helpSections()...), "\n\n")
}

func (in invocation) AutocompleteArgs() complete.Predictor {
	return in.complete.predictor(in)
}

func (in invocation) AutocompleteFlags() complete.Flags {
	_, f := in.prepare()
	flags := complete.Flags{}
	for _, d := range f.declared {
		flags["-"+d.name] = d.predictor(in)
	}
	return flags
}

// An exitError ends a command with a message, an exit code, or both.
type exitError struct {
	err   error // nil when all has been said
	code  int   // 0 leaves it to the command's errorCode
	usage bool  // point to the help
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// failf makes an error whose text is a sentence for the user.
func failf(format string, args ...any) error {
	return &exitError{err: fmt.Errorf(format, args...)}
}

// usagef is failf for a wrong command line.
func usagef(format string, args ...any) error {
	return &exitError{err: fmt.Errorf(format, args...), usage: true}
}

// exitWith ends the command with a code other than 0. It prints err unless it is nil.
func exitWith(code int, err error) error {
	return &exitError{err: err, code: code}
}
