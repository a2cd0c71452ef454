package consensus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/drover/drover/model"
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
	sealer    *sealer
	// started is closed once autopilot has a state.
	started chan struct{}
	joining sync.Mutex
	// health is the previous state's. Only NotifyState uses it.
	health map[raft.ServerID]autopilot.ServerHealth

	// tooOld has the servers that were refused for their version, so that each is logged once.
	tooOld map[raft.ServerID]bool

	mu      sync.Mutex
	answers map[raft.ServerID]answer
}

// answer is the last that was heard from a peer, or else when it was first asked.
type answer struct {
	*Status
	at time.Time
}

func newPilot(r *Replica) *pilot {
	p := &pilot{replica: r, sealer: newSealer(r), started: make(chan struct{}), tooOld: map[raft.ServerID]bool{}, answers: map[raft.ServerID]answer{}}
	// It gives peers half of the update interval to answer.
	interval := r.config.stretch(pilotInterval)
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
		p.removeLeftMembers(ctx)
		p.addMembers(ctx)
		p.raiseVersion(ctx)
		p.sealer.seal(ctx)
		p.sealer.spread(ctx)
		select {
		case <-p.replica.membersChanged:
		case <-time.After(pilotInterval):
		case <-ctx.Done():
			return
		}
	}
}

// addMembers adds the living members that raft lacks or has at another address.
func (p *pilot) addMembers(ctx context.Context) {
	r, addresses := p.replica, map[raft.ServerID]string{}
	members := byID(r.Members())
	for id, member := range members {
		if peer, _ := r.peer(string(id)); member.Alive() && string(peer.Address) != member.Address() {
			addresses[id] = member.Address()
		}
	}
	answers := r.askAll(ctx, addresses)
	for id, address := range addresses {
		var err error
		switch member, status := members[id], answers[id]; {
		case status == nil:
			// A server that cannot prove itself is not asked, and one that is too old never can.
			if err = p.checkVersion(member); err == nil {
				p.sealer.invite(ctx, member)
			}
		case status.Address != "" && status.Address != address:
			// Gossip is behind, or someone passes the calls on to have clients sent to that address.
		case !r.identity.foreign(status.Cluster):
			err = p.add(ctx, member)
		}
		if err != nil && !errors.Is(err, errLogged) && ctx.Err() == nil {
			r.logger.Error("cannot add a server to raft", "id", id, "address", address, "error", err)
		}
	}
}

var errLogged = errors.New("the reason has been logged before")

// checkVersion refuses a server that could not read the log.
func (p *pilot) checkVersion(member Member) error {
	err := p.replica.version.admit(member)
	if id := raft.ServerID(member.ID()); err != nil && p.tooOld[id] {
		return errLogged
	} else if err != nil {
		p.tooOld[id] = true
	}
	return err
}

func (p *pilot) add(ctx context.Context, member Member) error {
	r := p.replica
	defer r.version.lock()()
	if err := p.checkVersion(member); err != nil {
		return err
	}
	if err := p.sealer.welcome(ctx, member); err != nil {
		return err
	}
	return r.addPeer(raft.ServerID(member.ID()), raft.ServerAddress(member.Address()))
}

func (p *pilot) raiseVersion(ctx context.Context) {
	if err := p.replica.version.raise(); err != nil && !errors.Is(err, model.ErrNoLeader) && ctx.Err() == nil {
		p.replica.logger.Error("cannot raise the cluster version, and will try again", "error", err)
	}
}

func (p *pilot) removeLeftMembers(ctx context.Context) {
	r := p.replica
	members := byID(r.Members())
	for _, peer := range r.Peers() {
		if members[peer.ID].Status == statusLeft && string(peer.ID) != r.ID() && !p.deniesLeaving(ctx, peer) && p.quorumWithout(ctx, peer.ID) {
			r.logger.Info("removing a server that has left", "name", members[peer.ID].Name, "id", peer.ID)
			if err := r.RemovePeer(peer.ID); err != nil && ctx.Err() == nil {
				r.logger.Error("cannot remove a server from raft", "id", peer.ID, "error", err)
			}
		}
	}
}

// deniesLeaving asks the server itself, since anyone can write to gossip that has no key.
func (p *pilot) deniesLeaving(ctx context.Context, peer raft.Server) bool {
	status := p.replica.askAll(ctx, map[raft.ServerID]string{peer.ID: string(peer.Address)})[peer.ID]
	return status != nil && status.Gossip != ""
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
