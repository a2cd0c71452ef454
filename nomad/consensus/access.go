package consensus

import (
	"bytes"
	"cmp"
	"context"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
)

// Access is who may join the cluster, and what this server can tell of ACLs besides its state.
type Access struct{ replica *Replica }

// Access works whether or not this server leads.
func (r *Replica) Access() Access { return Access{r} }

// Approve gives a waiting server the cluster's secret, on which the leader adds it to raft.
// Without a key, it takes the one that gossip has for the server.
func (a Access) Approve(ctx context.Context, name, key string) error {
	r := a.replica
	member, found := r.Member(name)
	switch {
	case !found:
		return model.NotFound.Errorf("no server is called %q; it must join the gossip first", name)
	case !member.Alive():
		return model.Invalid.Errorf("server %s has the status %s; start it first", member.Name, member.Status)
	case !r.trust.sealed():
		return model.Invalid.Errorf("this cluster asks for no approval, since its ACLs are off or not every server is upgraded")
	case r.identity.foreign(member.Tags[tagCluster]):
		return model.Invalid.Errorf("server %s belongs to another cluster", member.Name)
	}
	if err := r.version.admit(member); err != nil {
		return err
	}
	key = cmp.Or(key, member.Tags[tagKey])
	if err := approve(ctx, r, member, key); err != nil {
		return model.Invalid.Errorf("cannot approve server %s: %v", member.Name, err)
	}
	r.logger.Info("approved a server", "name", member.Name, "address", member.Address(), "key", key)
	select {
	case r.membersChanged <- struct{}{}:
	default:
	}
	return nil
}

// Waiting reports whether this server needs approval to join.
func (a Access) Waiting() bool { return a.replica.trust.awaited() != nil }

// HadACLs reports whether this server's disk shows that ACLs were on at some time. Its state may not, until it has caught up.
func (a Access) HadACLs() bool { return a.replica.trust.sealed() || a.replica.loggedBootstrap > 0 }

// ConfiguredForACLs names the servers whose configuration turns ACLs on, less those that are gone for good.
func (a Access) ConfiguredForACLs() (names []string) {
	r := a.replica
	for _, member := range r.Members() {
		if member.Tags[tagACLs] == "" {
			continue
		}
		if _, listed := r.peer(member.ID()); listed || member.Alive() && member.Tags[tagWaiting] == "" {
			names = append(names, member.Name)
		}
	}
	return names
}

// aclsOn is for the leader, whose state is current.
func aclsOn(r *Replica) bool { return r.config.ACLs || r.fsm.store.View().ACLsBootstrapped() }

// findBootstrap looks through the entries that raft will apply only once a leader says so. It
// matters for a log of 0.1.0, which left no other sign of ACLs on the disk.
func findBootstrap(r *Replica) uint64 {
	if aclsOn(r) || r.trust.sealed() {
		return 0
	}
	applied := r.fsm.store.View().AppliedIndex()
	for index := r.raft.LastIndex(); index > applied; index-- {
		var entry raft.Log
		// The log has been checked, so this is where a snapshot has replaced it.
		if r.storage.logs.GetLog(index, &entry) != nil {
			break
		}
		// Decoding every entry would double the time that a start takes.
		if entry.Type != raft.LogCommand || !bytes.Contains(entry.Data, []byte(`"Bootstrap":true`)) {
			continue
		}
		_, cmd, _ := model.DecodeCommand(entry.Data)
		if token, creates := cmd.(*model.CreateACLToken); creates && token.Bootstrap {
			return index
		}
	}
	return 0
}
