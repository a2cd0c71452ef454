package command

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/cli"
)

// exitNoSuchCommand is what shells and upstream return for an unknown command.
const exitNoSuchCommand = 127

// Streams are the standard streams of one run.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Main runs the command line args and returns the exit code. Cancelling ctx
// has the effect of Ctrl-C on a command that waits.
func Main(ctx context.Context, args []string, streams Streams) int {
	c := &call{ctx: ctx, args: args, Streams: streams}
	if in, rest, found := verbatimInvocation(c); found {
		return in.Run(rest)
	}
	app := &cli.CLI{
		Name:         "nomad",
		Version:      versionText,
		Args:         args,
		Commands:     map[string]cli.CommandFactory{},
		Autocomplete: true,
		HelpFunc:     mainHelp,
		HelpWriter:   streams.Out,
		ErrorWriter:  streams.Err,
	}
	app.Commands["agent"] = func() (cli.Command, error) { return agentCommand{streams}, nil }
	for _, cmd := range commands {
		for _, name := range append([]string{cmd.name}, cmd.aliases...) {
			app.Commands[name] = func() (cli.Command, error) { return invocation{cmd, name, c}, nil }
			if name != cmd.name && !isShortcut(name) {
				app.HiddenCommands = append(app.HiddenCommands, name)
			}
		}
	}
	if name := missingCommand(args, app.Commands); name != "" {
		c.printError(missingError(name))
		return exitNoSuchCommand
	}
	code, err := app.Run()
	if err != nil {
		c.errorf("Error: %v", err)
		return 1
	}
	return code
}

// isShortcut reports whether an alias is in daily use, and so is listed and completed.
func isShortcut(alias string) bool {
	return slices.Contains([]string{"run", "plan", "start", "stop"}, alias)
}

func mainHelp(listed map[string]cli.CommandFactory) string {
	var b strings.Builder
	b.WriteString("Usage: nomad [-version] [-help] [-autocomplete-(un)install] <command> [args]\n\nCommands:")
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if cmd, err := listed[name](); err == nil {
			fmt.Fprintf(&b, "\n    %-14s%s", name, cmd.Synopsis())
		}
	}
	return b.String()
}
