package command

import "github.com/drover/drover/agent/config"

var _ = registerGroup("config", "Check an agent's configuration")

var _ = register[configValidate](&command{
	name:     "config validate",
	args:     "<path>...",
	synopsis: "Check configuration files without starting an agent",
	help: "Reads the files and folders in order, as the agent's -config flags do, and checks what they add up to. " +
		"Give every file that the agent gets, since a part alone may not be valid.",
	complete: completeFiles("*.hcl", "*.json"),
	local:    true,
})

type configValidate struct{}

func (*configValidate) flags(*flagSet) {}

func (*configValidate) run(c *call, paths []string) error {
	warnings, err := config.Validate(paths)
	for _, warning := range warnings {
		c.warnf("WARNING: %s", warning)
	}
	if err != nil {
		return failf("%w\nConfiguration is invalid", err)
	}
	c.println("Configuration is valid!")
	return nil
}
