package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/raft"

	"github.com/drover/drover/internal/retry"
	"github.com/drover/drover/model"
)

const (
	// leaveWait bounds how long a leaving server waits to be taken out of raft.
	leaveWait = 5 * time.Second
	leavePoll = 20 * time.Millisecond
)

var errNoGossip = errors.New("this server runs without gossip")

// Join introduces this server to those at the serf addresses. It returns how
// many it reached, and fails if that is none.
func (r *Replica) Join(addresses []string) (int, error) {
	if r.gossip == nil {
		return 0, errNoGossip
	} else if r.identity.clusterID() == undecided {
		return 0, errors.New("this server waits to take over from upstream, and will find the others by itself")
	}
	return r.gossip.join(addresses)
}

// GossipStats are serf's own counters.
func (r *Replica) GossipStats() map[string]string {
	if r.gossip == nil {
		return map[string]string{}
	}
	return r.gossip.serf.Stats()
}

// Member finds a server by its ID or its name, with or without the region.
func (r *Replica) Member(key string) (Member, bool) {
	members := r.Members()
	for _, name := range []string{key, key + "." + r.config.Region} {
		if i := slices.IndexFunc(members, func(m Member) bool { return m.Name == name }); i >= 0 {
			return members[i], true
		}
	}
	member, found := byID(members)[raft.ServerID(key)]
	return member, found
}

// ForceLeave declares that a server has left, on which the leader takes it out
// of raft. With prune it is no longer listed either. A living server refutes it.
func (r *Replica) ForceLeave(key string, prune bool) error {
	member, found := r.Member(key)
	switch {
	case r.gossip == nil:
		return errNoGossip
	case !found:
		return model.NotFound.Errorf("no server is called %q", key)
	case prune:
		return r.gossip.serf.RemoveFailedNodePrune(member.Name)
	}
	return r.gossip.serf.RemoveFailedNode(member.Name)
}

// Leave hands leadership on and takes this server out of gossip and raft. The
// only voter stays in raft, since its cluster would end with it.
func (r *Replica) Leave(ctx context.Context) error {
	if r.gossip == nil || len(r.Members()) == 1 {
		return nil
	}
	r.handOver()
	r.gossip.announce(r, true)
	if err := r.gossip.serf.Leave(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, leaveWait)
	defer cancel()
	for {
		self, listed := r.peer(r.ID())
		if !listed || self.Suffrage == raft.Voter && len(r.voters()) == 1 {
			return nil
		}
		if !retry.Sleep(ctx, leavePoll) {
			r.logger.Warn("no leader took this server out of raft; autopilot or an operator will have to")
			return nil
		}
		// Leadership may have come back from another server that is leaving.
		r.handOver()
	}
}

func (r *Replica) handOver() {
	if r.raft.State() != raft.Leader || len(r.voters()) == 1 {
		return
	}
	if err := r.transfer(r.raft.LeadershipTransfer); err != nil {
		r.logger.Warn("cannot hand leadership on", "error", err)
	}
}

func (r *Replica) transfer(send func() raft.Future) error {
	r.leader.addTransfers(1)
	defer r.leader.addTransfers(-1)
	return r.request(send)()
}

func (r *Replica) peer(id string) (raft.Server, bool) {
	peers := r.Peers()
	if i := slices.IndexFunc(peers, func(peer raft.Server) bool { return string(peer.ID) == id }); i >= 0 {
		return peers[i], true
	}
	return raft.Server{}, false
}

// addPeer adds a server without a vote, or changes the address of one that is listed.
// Whoever had the address goes first; if it has merely moved, it is added again.
func (r *Replica) addPeer(id raft.ServerID, address raft.ServerAddress) error {
	if previous, err := r.FindPeer("", string(address)); err == nil && previous.ID != id {
		r.logger.Info("removing a server whose address another has taken", "id", previous.ID, "address", address)
		if err := r.RemovePeer(previous.ID); err != nil {
			return err
		}
	}
	r.logger.Info("adding a server to raft", "id", id, "address", address)
	return r.request(func() raft.Future { return r.raft.AddNonvoter(id, address, 0, enqueueTimeout) })()
}

// Configuration lists raft's servers with their names.
func (r *Replica) Configuration() *api.RaftConfiguration {
	_, leader := r.raft.LeaderWithID()
	members, configuration := byID(r.Members()), &api.RaftConfiguration{Servers: []*api.RaftServer{}}
	for _, peer := range r.Peers() {
		server := &api.RaftServer{
			ID: string(peer.ID), Node: "(unknown)", Address: string(peer.Address),
			Leader: peer.ID == leader, Voter: peer.Suffrage == raft.Voter, RaftProtocol: raftProtocol,
		}
		if member, known := members[peer.ID]; known {
			server.Node = member.Name
		}
		configuration.Servers = append(configuration.Servers, server)
	}
	return configuration
}

// FindPeer returns the raft server with the ID or, if that is empty, the address.
func (r *Replica) FindPeer(id, address string) (raft.Server, error) {
	for _, peer := range r.Peers() {
		if string(peer.ID) == id || id == "" && string(peer.Address) == address {
			return peer, nil
		}
	}
	if id == "" {
		return raft.Server{}, model.Invalid.Errorf("address %q was not found in the Raft configuration", address)
	}
	return raft.Server{}, model.Invalid.Errorf("id %q was not found in the Raft configuration", id)
}

// RemovePeer takes a server out of raft. If it is alive, it is added again.
func (r *Replica) RemovePeer(id raft.ServerID) error {
	return r.request(func() raft.Future { return r.raft.RemoveServer(id, 0, enqueueTimeout) })()
}

// TransferLeadership makes another voter the leader.
func (r *Replica) TransferLeadership(to raft.Server) error {
	if to.Suffrage != raft.Voter {
		return model.Conflict.Errorf("server %s is not a voter yet, so it cannot lead", to.ID)
	}
	err := r.transfer(func() raft.Future { return r.raft.LeadershipTransferToServer(to.ID, to.Address) })
	if err != nil {
		return fmt.Errorf("transferring leadership to %s: %w", to.Address, err)
	}
	return nil
}
