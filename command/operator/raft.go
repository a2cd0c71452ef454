package operator

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

var raftListPeersCommand = &cli.Command{
	Name:     "operator raft list-peers",
	Synopsis: "List raft's servers and their roles",
	New:      func() cli.Runner { return new(raftListPeers) },
}

type raftListPeers struct{ stale bool }

func (o *raftListPeers) Flags(f *cli.FlagSet) {
	f.Bool(&o.stale, "stale", "Let any server answer, which works without a leader.")
}

func (o *raftListPeers) Run(c *cli.Call, _ []string) error {
	q := c.Query("")
	q.AllowStale = o.stale
	configuration, err := c.Client.Operator().RaftGetConfiguration(q)
	if err != nil {
		return cli.Failf("Failed to retrieve raft configuration: %w", err)
	}
	slices.SortStableFunc(configuration.Servers, func(a, b *api.RaftServer) int { return cmp.Compare(a.Node, b.Node) })
	table := format.NewTable("Node|ID|Address|State|Voter|RaftProtocol")
	for _, s := range configuration.Servers {
		state := "follower"
		if s.Leader {
			state = "leader"
		}
		table.Row(s.Node, s.ID, s.Address, state, s.Voter, s.RaftProtocol)
	}
	c.Println(table.String())
	return nil
}

var raftRemovePeerCommand = &cli.Command{
	Name:     "operator raft remove-peer",
	Synopsis: "Take a server out of raft",
	Help:     "This is for a server that is gone for good. One that still runs is added again.",
	New:      func() cli.Runner { return new(raftRemovePeer) },
}

type raftRemovePeer struct{ id string }

func (o *raftRemovePeer) Flags(f *cli.FlagSet) {
	f.String(&o.id, "peer-id=<id>", `The server's ID, as in "operator raft list-peers".`)
}

func (o *raftRemovePeer) Run(c *cli.Call, _ []string) error {
	if o.id == "" {
		return cli.Usagef("The -peer-id flag is required")
	}
	if err := c.Client.Operator().RaftRemovePeerByID(o.id, c.Write("")); err != nil {
		return cli.Failf("Error removing peer: %w", err)
	}
	c.Printf("Removed peer with id %q", o.id)
	return nil
}

var raftTransferCommand = &cli.Command{
	Name:     "operator raft transfer-leadership",
	Synopsis: "Make another server the leader",
	New:      func() cli.Runner { return new(raftTransfer) },
}

type raftTransfer struct{ id, address string }

func (o *raftTransfer) Flags(f *cli.FlagSet) {
	f.String(&o.id, "peer-id=<id>", "The ID of the server that is to lead.")
	f.String(&o.address, "peer-address=<host:port>", "Its RPC address, in place of its ID.")
}

func (o *raftTransfer) Run(c *cli.Call, _ []string) error {
	if (o.id == "") == (o.address == "") {
		return cli.Usagef("Give either -peer-id or -peer-address")
	}
	transfer, kind, target := c.Client.Operator().RaftTransferLeadershipByID, "id", o.id
	if o.id == "" {
		transfer, kind, target = c.Client.Operator().RaftTransferLeadershipByAddress, "address", o.address
	}
	if err := transfer(target, c.Write("")); err != nil {
		return cli.Failf("Error transferring leadership to peer: %w", err)
	}
	c.Printf("Transferred leadership to peer with %s %q", kind, target)
	return nil
}
