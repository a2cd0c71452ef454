package consensus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/drover/drover/rpc"
)

// sealer is the leader's part in the cluster's secret. Once ACLs are on and every server can prove
// itself, it gives all of raft's servers one secret, and only then has them require it. A leader
// that takes over in between has that secret too, and goes on with it.
type sealer struct {
	replica *Replica
	// keys are those of the servers that took the secret in this term.
	keys []string
	// sealed has the servers that are known to require the secret.
	sealed map[raft.ServerID]bool
	// waiting has the keys of the servers that were logged as needing approval.
	waiting map[string]bool
	warning rate.Sometimes
}

func newSealer(r *Replica) *sealer {
	return &sealer{
		replica: r, sealed: map[raft.ServerID]bool{raft.ServerID(r.ID()): true}, waiting: map[string]bool{},
		warning: rate.Sometimes{Interval: time.Minute},
	}
}

// seal does nothing once it has worked.
func (s *sealer) seal(ctx context.Context) {
	r := s.replica
	if r.trust.sealed() || r.config.Peering == nil || !aclsOn(r) || r.version.current() < provingVersion {
		return
	}
	if err := s.trySeal(ctx); err == nil {
		s.spread(ctx)
	} else if ctx.Err() == nil {
		s.warning.Do(func() {
			r.logger.Warn("raft is open to anyone who reaches the RPC port until every server has the cluster's secret; start or remove those that are down", "error", err)
		})
	}
}

func (s *sealer) trySeal(ctx context.Context) error {
	r := s.replica
	term := r.confirmer.term.Load().number
	secret, err := r.trust.propose(term)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(r.Peers()), func(peer raft.Server) bool { return string(peer.ID) == r.ID() })
	keys := make([]string, len(others))
	// Nobody can prove anything yet. Whoever is at raft's address for a server has had all the state anyway.
	errs := forEach(others, func(i int, peer raft.Server) error {
		return give(ctx, r, peer, rpc.Handover{Secret: secret, Term: term}, func(seen rpc.Peer) error {
			keys[i] = seen.Key
			return nil
		})
	})
	if err := errors.Join(errs...); err != nil {
		return err
	}
	s.keys = append(keys, r.config.Peering.Key())
	return r.trust.seal(secret, s.keys)
}

// spread has the rest of raft's servers require the secret too.
func (s *sealer) spread(ctx context.Context) {
	r := s.replica
	if !r.trust.sealed() {
		return
	}
	members := byID(r.Members())
	open := slices.DeleteFunc(slices.Clone(r.Peers()), func(peer raft.Server) bool {
		return s.sealed[peer.ID] || members[peer.ID].Status == statusFailed
	})
	for i, err := range forEach(open, func(_ int, peer raft.Server) error { return giveSealed(ctx, r, peer, s.keys, requireProof) }) {
		if s.sealed[open[i].ID] = err == nil; err != nil {
			r.logger.Debug("cannot tell a server to require the cluster's secret", "id", open[i].ID, "error", err)
			s.invite(ctx, members[open[i].ID])
		}
	}
}

// welcome comes before a server is added to raft. One that has shown a gossip key or
// a certificate gets the secret, so that it does not depend on those any more.
func (s *sealer) welcome(ctx context.Context, member Member) error {
	if !s.replica.trust.sealed() || member.ID() == s.replica.ID() {
		return nil
	}
	err := giveSealed(ctx, s.replica, member.server(), nil, requireProof)
	s.sealed[raft.ServerID(member.ID())] = err == nil
	return err
}

// invite deals with a server that has no proof. With ACLs off again, anyone could approve it, and
// with a management token it could approve itself.
func (s *sealer) invite(ctx context.Context, member Member) {
	r, key := s.replica, member.Tags[tagKey]
	switch {
	case !r.trust.sealed() || member.Tags[tagWaiting] == "":
	case !aclsOn(r) || hasValidClaim(r, member):
		if err := approve(ctx, r, member, key); err != nil {
			r.logger.Debug("cannot give a server the cluster's secret", "name", member.Name, "error", err)
		} else {
			r.logger.Info("admitted a server that needs no approval", "name", member.Name, "address", member.Address())
		}
	case !s.waiting[key]:
		s.waiting[key] = true
		r.logger.Warn("a server is waiting for approval to join; its own log has the command", "name", member.Name, "address", member.Address(), "key", key)
	}
}

// approve gives the secret to the server that holds the key, and to nobody else at its address.
func approve(ctx context.Context, r *Replica, member Member, key string) error {
	return giveSealed(ctx, r, member.server(), nil, func(peer rpc.Peer) error {
		if !peer.Proven && peer.Key != key {
			return errors.New("the server at that address has another key; it makes a new one at each start")
		}
		return nil
	})
}

func requireProof(peer rpc.Peer) error {
	if !peer.Proven {
		return errors.New("the server has not proved itself")
	}
	return nil
}

func giveSealed(ctx context.Context, r *Replica, to raft.Server, keys []string, check func(rpc.Peer) error) error {
	return give(ctx, r, to, rpc.Handover{Secret: r.trust.secret.Load().Value, Seal: true, Keys: keys}, check)
}

func give(ctx context.Context, r *Replica, to raft.Server, handover rpc.Handover, check func(rpc.Peer) error) error {
	// The receiver writes to its disk, so this is longer than a question takes.
	ctx, cancel := context.WithTimeout(ctx, 2*r.config.stretch(askTimeout))
	defer cancel()
	handover.To, handover.Cluster = string(to.ID), r.identity.clusterID()
	return r.config.Peering.Give(ctx, string(to.Address), handover, check)
}

// forEach calls all the servers at once.
func forEach(servers []raft.Server, call func(int, raft.Server) error) []error {
	errs := make([]error, len(servers))
	var calling sync.WaitGroup
	for i, server := range servers {
		calling.Go(func() { errs[i] = call(i, server) })
	}
	calling.Wait()
	return errs
}

func (m Member) server() raft.Server {
	return raft.Server{ID: raft.ServerID(m.ID()), Address: raft.ServerAddress(m.Address())}
}
