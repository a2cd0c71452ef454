package command

import (
	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/command/internal/cli"
)

var configValidateCommand = &cli.Command{
	Name:     "config validate",
	Args:     "<path>...",
	Synopsis: "Check configuration files without starting an agent",
	Help: "Reads the files and folders in order, as the agent's -config flags do, and checks what they add up to. " +
		"Give every file that the agent gets, since a part alone may not be valid.",
	Complete: cli.CompleteFiles("*.hcl", "*.json"),
	Local:    true,
	New:      func() cli.Runner { return new(configValidate) },
}

type configValidate struct{}

func (*configValidate) Flags(*cli.FlagSet) {}

func (*configValidate) Run(c *cli.Call, paths []string) error {
	warnings, err := config.Validate(paths)
	for _, warning := range warnings {
		c.Warnf("WARNING: %s", warning)
	}
	if err != nil {
		return cli.Failf("%w\nConfiguration is invalid", err)
	}
	c.Println("Configuration is valid!")
	return nil
}
