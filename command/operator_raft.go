package command

import (
	"cmp"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var (
	_ = registerGroup("operator", "Look after the cluster itself")
	_ = registerGroup("operator raft", "Examine and change the servers that hold the state")
)

var _ = register[raftListPeers](&command{
	name:     "operator raft list-peers",
	synopsis: "List raft's servers and their roles",
})

type raftListPeers struct{ stale bool }

func (o *raftListPeers) flags(f *flagSet) {
	f.bool(&o.stale, "stale", "Let any server answer, which works without a leader.")
}

func (o *raftListPeers) run(c *call, _ []string) error {
	q := c.query("")
	q.AllowStale = o.stale
	configuration, err := c.client.Operator().RaftGetConfiguration(q)
	if err != nil {
		return failf("Failed to retrieve raft configuration: %w", err)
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
	c.println(table.String())
	return nil
}

var _ = register[raftRemovePeer](&command{
	name:     "operator raft remove-peer",
	synopsis: "Take a server out of raft",
	help:     "This is for a server that is gone for good. One that still runs is added again.",
})

type raftRemovePeer struct{ id string }

func (o *raftRemovePeer) flags(f *flagSet) {
	f.string(&o.id, "peer-id=<id>", `The server's ID, as in "operator raft list-peers".`)
}

func (o *raftRemovePeer) run(c *call, _ []string) error {
	if o.id == "" {
		return usagef("The -peer-id flag is required")
	}
	if err := c.client.Operator().RaftRemovePeerByID(o.id, c.write("")); err != nil {
		return failf("Error removing peer: %w", err)
	}
	c.printf("Removed peer with id %q", o.id)
	return nil
}

var _ = register[raftTransfer](&command{
	name:     "operator raft transfer-leadership",
	synopsis: "Make another server the leader",
})

type raftTransfer struct{ id, address string }

func (o *raftTransfer) flags(f *flagSet) {
	f.string(&o.id, "peer-id=<id>", "The ID of the server that is to lead.")
	f.string(&o.address, "peer-address=<host:port>", "Its RPC address, in place of its ID.")
}

func (o *raftTransfer) run(c *call, _ []string) error {
	if (o.id == "") == (o.address == "") {
		return usagef("Give either -peer-id or -peer-address")
	}
	transfer, kind, target := c.client.Operator().RaftTransferLeadershipByID, "id", o.id
	if o.id == "" {
		transfer, kind, target = c.client.Operator().RaftTransferLeadershipByAddress, "address", o.address
	}
	if err := transfer(target, c.write("")); err != nil {
		return failf("Error transferring leadership to peer: %w", err)
	}
	c.printf("Transferred leadership to peer with %s %q", kind, target)
	return nil
}
