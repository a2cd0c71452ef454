package command

var _ = register[nodeConfig](&command{
	name:     "node config",
	aliases:  []string{"client-config"},
	args:     "[<address>...]",
	synopsis: "Show or change the servers that a client knows",
})

type nodeConfig struct{ list, update bool }

func (o *nodeConfig) flags(f *flagSet) {
	f.bool(&o.list, "servers", "List the RPC addresses of the servers.")
	f.bool(&o.update, "update-servers",
		"Replace the addresses that the client has learned with the arguments. Those in its configuration stay.")
}

func (o *nodeConfig) run(c *call, args []string) error {
	switch {
	case !o.list && !o.update:
		return usagef("The '-servers' or '-update-servers' flag(s) must be set")
	case o.update != (len(args) > 0):
		return usagef("Give addresses with -update-servers, and only then")
	case o.update:
		if err := c.client.Agent().SetServers(args); err != nil {
			return failf("Error updating server list: %w", err)
		}
		c.println("Updated server list")
	}
	if o.list {
		servers, err := c.client.Agent().Servers()
		if err != nil {
			return failf("Error querying server list: %w", err)
		}
		for _, server := range servers {
			c.println(server)
		}
	}
	return nil
}
