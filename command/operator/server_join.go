package operator

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
)

var serverJoinCommand = &cli.Command{
	Name:     "server join",
	Aliases:  []string{"server-join"},
	Args:     "<address>...",
	Synopsis: "Introduce a server to others",
	Help: `The agent, which must be a server, contacts the serf port at each address. Reaching one
member of a cluster is enough. Servers of another cluster or region, and upstream's, are refused.`,
	New: func() cli.Runner { return new(serverJoin) },
}

type serverJoin struct{}

func (*serverJoin) Flags(*cli.FlagSet) {}

func (*serverJoin) Run(c *cli.Call, args []string) error {
	joined, err := c.Client.Agent().Join(args...)
	if err != nil && joined == 0 {
		return cli.Failf("Error joining: %w", err)
	} else if err != nil {
		c.Warnf("%v", err)
	}
	c.Printf("Joined %d servers successfully", joined)
	return nil
}

var serverForceLeaveCommand = &cli.Command{
	Name:     "server force-leave",
	Aliases:  []string{"server-force-leave"},
	Args:     "<name>",
	Synopsis: "Declare that a failed server has left",
	Help:     "The leader then takes it out of raft. A server that still runs joins again by itself.",
	New:      func() cli.Runner { return new(serverForceLeave) },
}

type serverForceLeave struct{ options api.ForceLeaveOpts }

func (o *serverForceLeave) Flags(f *cli.FlagSet) {
	f.Bool(&o.options.Prune, "prune", `Also drop the server from "server members" at once.`)
}

func (o *serverForceLeave) Run(c *cli.Call, args []string) error {
	if err := c.Client.Agent().ForceLeaveWithOptions(args[0], o.options); err != nil {
		return cli.Failf("Error force-leaving server %s: %w", args[0], err)
	}
	return nil
}
