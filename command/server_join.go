package command

import "github.com/hashicorp/nomad/api"

var _ = register[serverJoin](&command{
	name:     "server join",
	aliases:  []string{"server-join"},
	args:     "<address>...",
	synopsis: "Introduce a server to others",
	help: `The agent, which must be a server, contacts the serf port at each address. Reaching one
member of a cluster is enough. Servers of another cluster or region, and upstream's, are refused.`,
})

type serverJoin struct{}

func (*serverJoin) flags(*flagSet) {}

func (*serverJoin) run(c *call, args []string) error {
	joined, err := c.client.Agent().Join(args...)
	if err != nil && joined == 0 {
		return failf("Error joining: %w", err)
	} else if err != nil {
		c.warnf("%v", err)
	}
	c.printf("Joined %d servers successfully", joined)
	return nil
}

var _ = register[serverForceLeave](&command{
	name:     "server force-leave",
	aliases:  []string{"server-force-leave"},
	args:     "<name>",
	synopsis: "Declare that a failed server has left",
	help:     "The leader then takes it out of raft. A server that still runs joins again by itself.",
})

type serverForceLeave struct{ options api.ForceLeaveOpts }

func (o *serverForceLeave) flags(f *flagSet) {
	f.bool(&o.options.Prune, "prune", `Also drop the server from "server members" at once.`)
}

func (o *serverForceLeave) run(c *call, args []string) error {
	if err := c.client.Agent().ForceLeaveWithOptions(args[0], o.options); err != nil {
		return failf("Error force-leaving server %s: %w", args[0], err)
	}
	return nil
}
