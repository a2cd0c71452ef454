package command

import "github.com/drover/drover/version"

// versionText starts as upstream's does, because tools parse the first line.
const versionText = "Nomad v" + version.Full + "\n" +
	"This is Drover " + version.Drover + ", an independent implementation, not affiliated with HashiCorp."

var _ = register[showVersion](&command{
	name:     "version",
	synopsis: "Print the version",
	help:     "The first line names the upstream release that Drover follows, then Drover's own version.",
	local:    true,
})

type showVersion struct{}

func (*showVersion) flags(*flagSet) {}

func (*showVersion) run(c *call, _ []string) error {
	c.println(versionText)
	return nil
}
