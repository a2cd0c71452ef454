package command

import (
	"strings"

	"github.com/posener/complete"

	"github.com/drover/drover/agent/config/cmdline"
	"github.com/drover/drover/command/internal/cli"
)

// agentCommand is not a cli.Command, because the agent's configuration declares and parses its flags.
type agentCommand struct{ cli.Streams }

func (agentCommand) Synopsis() string { return "Run a server, a client or both" }

func (agentCommand) Help() string { return cmdline.Help() }

func (agentCommand) AutocompleteArgs() complete.Predictor { return complete.PredictNothing }

func (agentCommand) AutocompleteFlags() complete.Flags {
	flags := complete.Flags{}
	for _, name := range cmdline.FlagNames() {
		flags[name] = complete.PredictNothing
		if name == "-config" || strings.HasSuffix(name, "-dir") {
			flags[name] = complete.PredictFiles("*")
		}
	}
	return flags
}
