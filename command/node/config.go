package node

import (
	"github.com/drover/drover/command/internal/cli"
)

var nodeConfigCommand = &cli.Command{
	Name:     "node config",
	Aliases:  []string{"client-config"},
	Args:     "[<address>...]",
	Synopsis: "Show or change the servers that a client knows",
	New:      func() cli.Runner { return new(nodeConfig) },
}

type nodeConfig struct{ list, update bool }

func (o *nodeConfig) Flags(f *cli.FlagSet) {
	f.Bool(&o.list, "servers", "List the RPC addresses of the servers.")
	f.Bool(&o.update, "update-servers",
		"Replace the addresses that the client has learned with the arguments. Those in its configuration stay.")
}

func (o *nodeConfig) Run(c *cli.Call, args []string) error {
	switch {
	case !o.list && !o.update:
		return cli.Usagef("The '-servers' or '-update-servers' flag(s) must be set")
	case o.update != (len(args) > 0):
		return cli.Usagef("Give addresses with -update-servers, and only then")
	case o.update:
		if err := c.Client.Agent().SetServers(args); err != nil {
			return cli.Failf("Error updating server list: %w", err)
		}
		c.Println("Updated server list")
	}
	if o.list {
		servers, err := c.Client.Agent().Servers()
		if err != nil {
			return cli.Failf("Error querying server list: %w", err)
		}
		for _, server := range servers {
			c.Println(server)
		}
	}
	return nil
}
