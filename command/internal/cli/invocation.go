package cli

import (
	"errors"
	"flag"
	"slices"
	"strings"

	hcli "github.com/hashicorp/cli"
	"github.com/posener/complete"

	"github.com/drover/drover/command/internal/format"
)

// An invocation adapts a Command to hashicorp/cli.
type invocation struct {
	*Command
	calledAs string
	call     *Call
}

// passThroughInvocation finds the PassThrough command that the call names, and its
// arguments. It bypasses hashicorp/cli, which would act on a -h anywhere among them.
func passThroughInvocation(c *Call) (in invocation, args []string, found bool) {
	for _, cmd := range c.commands {
		if !cmd.PassThrough {
			continue
		}
		for _, name := range cmd.Names() {
			if words := strings.Fields(name); len(c.args) >= len(words) && slices.Equal(c.args[:len(words)], words) {
				return invocation{cmd, name, c}, c.args[len(words):], true
			}
		}
	}
	return in, nil, false
}

// prepare makes a runner and declares its flags.
func (in invocation) prepare() (Runner, *FlagSet) {
	f := newFlagSet()
	f.passThrough = in.PassThrough
	if in.New == nil {
		return nil, f
	}
	r := in.New()
	r.Flags(f)
	if !in.Local {
		f.general = true
		in.call.General.Flags(f)
	}
	return r, f
}

func (in invocation) Run(args []string) int {
	r, f := in.prepare()
	if r == nil {
		return hcli.RunResultHelp
	}
	err := in.parseAndRun(r, f, args)
	if err == nil {
		return 0
	}
	if errors.Is(err, flag.ErrHelp) {
		in.call.Println(in.Help())
		return 0
	}
	in.call.PrintError(err)
	exit, _ := errors.AsType[*exitError](err)
	if exit != nil && exit.usage {
		in.call.Errorf("For additional help try 'nomad %s -help'", in.calledAs)
	}
	if exit != nil && exit.code != 0 {
		return exit.code
	}
	return max(in.ErrorCode, 1)
}

func (in invocation) parseAndRun(r Runner, f *FlagSet, args []string) error {
	args, err := f.parse(args)
	if err != nil {
		return err
	}
	if err := in.checkArgs(args); err != nil {
		return err
	}
	in.call.Flags = f
	if !in.Local {
		if err := in.call.connect(); err != nil {
			return err
		}
		defer in.call.Client.Close()
	}
	if err := r.Run(in.call, args); err != nil {
		return err
	}
	if in.OfferPage != nil {
		in.OfferPage(in.call, args)
	}
	return nil
}

func (in invocation) Synopsis() string { return in.Command.Synopsis }

func (in invocation) Help() string {
	r, f := in.prepare()
	usage := "Usage: nomad " + in.Name
	if r == nil {
		usage += " <subcommand> [options] [args]"
	}
	if len(f.declared) > 0 {
		usage += " [options]"
	}
	sections := []string{strings.TrimSpace(usage + " " + in.Args)}
	for _, alias := range in.Aliases {
		sections[0] += "\nAlias: nomad " + alias
	}
	sections = append(sections, format.Wrap(in.Synopsis()+".\n\n"+in.Command.Help, 2))
	return strings.Join(append(sections, f.helpSections()...), "\n\n")
}

func (in invocation) AutocompleteArgs() complete.Predictor {
	return in.Complete.predictor(in)
}

func (in invocation) AutocompleteFlags() complete.Flags {
	_, f := in.prepare()
	flags := complete.Flags{}
	for _, d := range f.declared {
		flags["-"+d.name] = d.predictor(in)
	}
	return flags
}
