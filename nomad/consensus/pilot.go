package consensus

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"
)

// pilotInterval is how often the leader looks at its peers, besides when gossip has news.
const pilotInterval = time.Second

// pilot keeps raft's servers in step with gossip while this server leads. It
// adds servers and removes those that left; raft-autopilot promotes them, judges
// their health, and removes the dead.
type pilot struct {
	autopilot.StablePromoter
	replica   *Replica
	autopilot *autopilot.Autopilot
	// started is closed once autopilot has a state.
	started chan struct{}
	joining sync.Mutex
	// health is the previous state's. Only NotifyState uses it.
	health map[raft.ServerID]autopilot.ServerHealth

	mu      sync.Mutex
	answers map[raft.ServerID]answer
}

// answer is the last that was heard from a peer, or else when it was first asked.
type answer struct {
	*Status
	at time.Time
}

func newPilot(r *Replica) *pilot {
	p := &pilot{replica: r, started: make(chan struct{}), answers: map[raft.ServerID]answer{}}
	// It gives peers half of the update interval to answer.
	interval := r.stretch(pilotInterval)
	p.autopilot = autopilot.New(r.raft, p, autopilot.WithLogger(r.logger), autopilot.WithPromoter(p),
		autopilot.WithUpdateInterval(interval), autopilot.WithReconcileInterval(interval))
	return p
}

func (p *pilot) run(ctx context.Context) {
	p.autopilot.Start(ctx)
	close(p.started)
	defer func() {
		select {
		case <-p.autopilot.Stop():
		case <-p.replica.stopped:
		}
	}()
	for {
		p.removeLeavers(ctx)
		p.addNewcomers(ctx)
		select {
		case <-p.replica.membersChanged:
		case <-time.After(pilotInterval):
		case <-ctx.Done():
			return
		}
	}
}

// addNewcomers adds the living members that raft lacks or has at another address.
func (p *pilot) addNewcomers(ctx context.Context) {
	r, addresses := p.replica, map[raft.ServerID]string{}
	for id, member := range byID(r.Members()) {
		if peer, _ := r.peer(string(id)); member.Alive() && string(peer.Address) != member.Address() {
			addresses[id] = member.Address()
		}
	}
	for id, status := range r.askAll(ctx, addresses) {
		if r.identity.foreign(status.Cluster) {
			continue
		}
		if err := r.addPeer(id, raft.ServerAddress(addresses[id])); err != nil && ctx.Err() == nil {
			r.logger.Error("cannot add a server to raft", "id", id, "address", addresses[id], "error", err)
		}
	}
}

func (p *pilot) removeLeavers(ctx context.Context) {
	r := p.replica
	members := byID(r.Members())
	for _, peer := range r.Peers() {
		if members[peer.ID].Status == statusLeft && string(peer.ID) != r.ID() && p.quorumWithout(ctx, peer.ID) {
			r.logger.Info("removing a server that has left", "name", members[peer.ID].Name, "id", peer.ID)
			if err := r.RemovePeer(peer.ID); err != nil && ctx.Err() == nil {
				r.logger.Error("cannot remove a server from raft", "id", peer.ID, "error", err)
			}
		}
	}
}

// quorumWithout reports whether most of the other voters answer. If not, it is
// better to keep a server that left, since starting it again restores the quorum.
func (p *pilot) quorumWithout(ctx context.Context, id raft.ServerID) bool {
	others := map[raft.ServerID]string{}
	for _, voter := range p.replica.voters() {
		if voter.ID != id {
			others[voter.ID] = string(voter.Address)
		}
	}
	return len(p.replica.askAll(ctx, others)) > len(others)/2
}

// findLostPeers joins peers that answer over RPC but are missing from gossip,
// as after a crash that came before serf had saved its snapshot.
func (p *pilot) findLostPeers(answers map[raft.ServerID]*Status) {
	r := p.replica
	members := byID(r.Members())
	var lost []string
	for id, status := range answers {
		if member, known := members[id]; status.Gossip != "" && (!known || member.Status == statusFailed) {
			lost = append(lost, status.Gossip)
		}
	}
	if len(lost) == 0 || !p.joining.TryLock() {
		return
	}
	// A join cannot be interrupted, so nothing waits for it.
	go func() {
		defer p.joining.Unlock()
		if _, err := r.Join(lost); err != nil {
			r.logger.Debug("cannot join peers that are missing from gossip", "error", err)
		}
	}()
}
