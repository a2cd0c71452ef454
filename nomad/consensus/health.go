package consensus

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/drover/drover/model"
)

// deadAfter, times the stabilization time, is how long a failed server must have
// been silent to be removed. Gossip gives up on it sooner than a machine reboots.
const deadAfter = 3

// Health is autopilot's view of the servers. Only the leader has one.
func (r *Replica) Health() (*api.OperatorHealthReply, error) {
	p := r.pilot.Load()
	if p == nil {
		return nil, model.ErrNoLeader
	}
	<-p.started
	state := p.autopilot.GetState()
	if state.Leader == "" {
		return nil, model.ErrNoLeader
	}
	reply := &api.OperatorHealthReply{Healthy: state.Healthy, FailureTolerance: state.FailureTolerance, Leader: string(state.Leader)}
	for _, id := range state.Voters {
		reply.Voters = append(reply.Voters, string(id))
	}
	for _, s := range state.Servers {
		reply.Servers = append(reply.Servers, api.ServerHealth{
			ID: string(s.Server.ID), Name: s.Server.Name, Address: string(s.Server.Address),
			SerfStatus: string(s.Server.NodeStatus), Version: s.Server.Version,
			Leader: s.State == autopilot.RaftLeader, Voter: s.HasVotingRights(),
			LastContact: s.Stats.LastContact, LastTerm: s.Stats.LastTerm, LastIndex: s.Stats.LastIndex,
			Healthy: s.Health.Healthy, StableSince: s.Health.StableSince.UTC().Truncate(time.Second),
		})
	}
	slices.SortFunc(reply.Servers, func(a, b api.ServerHealth) int { return cmp.Compare(a.Name+a.ID, b.Name+b.ID) })
	return reply, nil
}

// The rest is what raft-autopilot asks of its application.

func (p *pilot) AutopilotConfig() *autopilot.Config {
	stored := p.replica.fsm.store.View().Settings().Autopilot
	return &autopilot.Config{
		CleanupDeadServers: stored.CleanupDeadServers, MinQuorum: stored.MinQuorum,
		LastContactThreshold: stored.LastContactThreshold, MaxTrailingLogs: stored.MaxTrailingLogs,
		ServerStabilizationTime: stored.ServerStabilizationTime,
	}
}

// KnownServers has every raft server, since autopilot removes at once, and past
// min_quorum, any that it is not told of.
func (p *pilot) KnownServers() map[raft.ServerID]*autopilot.Server {
	r := p.replica
	members, known := byID(r.Members()), map[raft.ServerID]*autopilot.Server{}
	for _, peer := range r.Peers() {
		server := &autopilot.Server{
			ID: peer.ID, Address: peer.Address, IsLeader: string(peer.ID) == r.ID(),
			NodeType: autopilot.NodeVoter, NodeStatus: autopilot.NodeFailed,
		}
		member := members[peer.ID]
		server.Name, server.Version = member.Name, member.Tags[tagBuild]
		if member.Alive() || server.IsLeader {
			server.NodeStatus = autopilot.NodeAlive
		}
		known[peer.ID] = server
	}
	return known
}

func (p *pilot) FetchServerStats(ctx context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	addresses := map[raft.ServerID]string{}
	for id, server := range servers {
		addresses[id] = string(server.Address)
	}
	fresh := p.replica.askAll(ctx, addresses)
	p.findLostPeers(fresh)

	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.answers, func(id raft.ServerID, _ answer) bool { return servers[id] == nil })
	stats := map[raft.ServerID]*autopilot.ServerStats{}
	for id := range servers {
		last, heard := p.answers[id]
		if fresh[id] != nil {
			last = answer{fresh[id], time.Now()}
		} else if !heard {
			last = answer{&Status{LastContact: -1}, time.Now()}
		}
		p.answers[id] = last
		stats[id] = &autopilot.ServerStats{LastContact: last.LastContact, LastTerm: last.LastTerm, LastIndex: last.LastIndex}
		if fresh[id] == nil && last.LastContact >= 0 {
			stats[id].LastContact += time.Since(last.at)
		}
	}
	return stats
}

// NotifyState restarts StableSince when a server's health changes. The library
// means to, but compares the new health with itself.
func (p *pilot) NotifyState(state *autopilot.State) {
	health := map[raft.ServerID]autopilot.ServerHealth{}
	for id, server := range state.Servers {
		if before, seen := p.health[id]; seen && before.Healthy != server.Health.Healthy {
			server.Health.StableSince = time.Now()
		}
		health[id] = server.Health
	}
	p.health = health
}

// FilterFailedServerRemovals spares the servers that have answered lately.
func (p *pilot) FilterFailedServerRemovals(config *autopilot.Config, _ *autopilot.State, failed *autopilot.FailedServers) *autopilot.FailedServers {
	grace := deadAfter * max(config.ServerStabilizationTime, p.replica.config.stretch(pilotInterval))
	p.mu.Lock()
	defer p.mu.Unlock()
	spared := func(server *autopilot.Server) bool {
		last, asked := p.answers[server.ID]
		return !asked || time.Since(last.at) < grace
	}
	return &autopilot.FailedServers{
		FailedVoters:    slices.DeleteFunc(failed.FailedVoters, spared),
		FailedNonVoters: slices.DeleteFunc(failed.FailedNonVoters, spared),
	}
}

func (p *pilot) RemoveFailedServer(server *autopilot.Server) {
	r := p.replica
	r.logger.Warn("removing a dead server", "name", server.Name, "id", server.ID)
	if err := r.RemovePeer(server.ID); err != nil {
		r.logger.Error("cannot remove a server from raft", "id", server.ID, "error", err)
	}
}
