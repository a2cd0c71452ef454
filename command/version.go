package command

import (
	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/version"
)

// versionText starts as upstream's does, because tools parse the first line.
const versionText = "Nomad v" + version.Full + "\n" +
	"This is Drover " + version.Drover + ", an independent implementation, not affiliated with HashiCorp."

var showVersionCommand = &cli.Command{
	Name:     "version",
	Synopsis: "Print the version",
	Help:     "The first line names the upstream release that Drover follows, then Drover's own version.",
	Local:    true,
	New:      func() cli.Runner { return new(showVersion) },
}

type showVersion struct{}

func (*showVersion) Flags(*cli.FlagSet) {}

func (*showVersion) Run(c *cli.Call, _ []string) error {
	c.Println(versionText)
	return nil
}
