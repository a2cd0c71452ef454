package acl

import "github.com/drover/drover/command/internal/cli"

var aclDisableCommand = &cli.Command{
	Name:     "acl disable",
	Synopsis: "Turn ACLs off, and delete every token",
	Help: `Once ACLs are bootstrapped they stay on, whatever the agents' files say, until this command
is run with a management token. First remove acl.enabled from every server's configuration
and restart it. Policies and roles are kept. From then on, anyone who reaches an agent may do anything.`,
	New: func() cli.Runner { return new(aclDisable) },
}

type aclDisable struct{}

func (*aclDisable) Flags(*cli.FlagSet) {}

func (*aclDisable) Run(c *cli.Call, _ []string) error {
	if _, err := c.Client.Raw().Write("/v1/acl/disable", nil, nil, c.Write("")); err != nil {
		return cli.Failf("Error turning ACLs off: %w", err)
	}
	c.Println("ACLs are off, and every token has been deleted")
	return nil
}
