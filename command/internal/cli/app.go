package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	hcli "github.com/hashicorp/cli"
)

// exitNoSuchCommand is what shells and upstream return for an unknown command.
const exitNoSuchCommand = 127

// An App is a whole command line program.
type App struct {
	Version  string // what -version prints
	Commands []*Command
	// Raw are the commands, by name, that parse their own flags and write their own help.
	Raw map[string]hcli.Command
}

// Run runs the command that args name, and returns the exit code.
func (a App) Run(ctx context.Context, args []string, streams Streams) int {
	c := &Call{Ctx: ctx, commands: a.Commands, args: args, Streams: streams}
	if in, rest, found := passThroughInvocation(c); found {
		return in.Run(rest)
	}
	app := &hcli.CLI{
		Name:         "nomad",
		Version:      a.Version,
		Args:         args,
		Commands:     map[string]hcli.CommandFactory{},
		Autocomplete: true,
		HelpFunc:     mainHelp,
		HelpWriter:   streams.Out,
		ErrorWriter:  streams.Err,
	}
	for name, cmd := range a.Raw {
		app.Commands[name] = func() (hcli.Command, error) { return cmd, nil }
	}
	for _, cmd := range a.Commands {
		for _, name := range cmd.Names() {
			app.Commands[name] = func() (hcli.Command, error) { return invocation{cmd, name, c}, nil }
			if name != cmd.Name && !isShortcut(name) {
				app.HiddenCommands = append(app.HiddenCommands, name)
			}
		}
	}
	if name := missingCommand(args, app.Commands); name != "" {
		c.PrintError(missingError(name))
		return exitNoSuchCommand
	}
	code, err := app.Run()
	if err != nil {
		c.Errorf("Error: %v", err)
		return 1
	}
	return code
}

// isShortcut reports whether an alias is common enough to be listed in help and completed.
func isShortcut(alias string) bool {
	return slices.Contains([]string{"run", "plan", "start", "stop"}, alias)
}

func mainHelp(listed map[string]hcli.CommandFactory) string {
	var b strings.Builder
	b.WriteString("Usage: nomad [-version] [-help] [-autocomplete-(un)install] <command> [args]\n\nCommands:")
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if cmd, err := listed[name](); err == nil {
			fmt.Fprintf(&b, "\n    %-14s%s", name, cmd.Synopsis())
		}
	}
	return b.String()
}
