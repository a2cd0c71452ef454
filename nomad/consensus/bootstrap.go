package consensus

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
)

// formCluster bootstraps raft once enough servers are known. It gives up as soon
// as this server is in a cluster by any means.
func formCluster(r *Replica) {
	var reported string
	for r.config.BootstrapExpect > 1 && r.config.Takeover == nil && len(r.Peers()) == 0 {
		if err := tryToForm(r); err != nil && err.Error() != reported {
			reported = err.Error()
			r.logger.Warn("not forming a new cluster", "reason", err)
		}
		select {
		case <-r.membersChanged:
		case <-time.After(retryPause):
		case <-r.ctx.Done():
			return
		}
	}
}

// foundersOf are the living servers that expect to form a cluster.
func foundersOf(r *Replica) []Member {
	return slices.DeleteFunc(r.Members(), func(m Member) bool { return !m.Alive() || m.Tags[tagExpect] == "" })
}

func memberIDs(members []Member) []string {
	var ids []string
	for _, member := range members {
		ids = append(ids, member.ID())
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// tryToForm bootstraps only if every living server answers that it has no other
// cluster, and every founder has the same founders in mind. Then any of them may
// bootstrap, since all write the same first entry. The error is for the operator.
func tryToForm(r *Replica) error {
	if awaited := r.trust.awaited(); awaited != nil {
		if slices.ContainsFunc(r.Members(), func(m Member) bool { return m.Alive() && m.Tags[tagCluster] == awaited.Cluster }) {
			return nil
		}
		// Replacements that nobody approved must not become an empty cluster when the servers with the data stop.
		return errors.New("this server awaits approval from a cluster whose servers are all down; start those, or restart the waiting servers to form a new and empty cluster")
	}
	founders := foundersOf(r)
	for _, member := range founders {
		if expect := member.Tags[tagExpect]; expect != strconv.Itoa(r.config.BootstrapExpect) {
			return fmt.Errorf("bootstrap_expect is %d here and %s on %s; servers that form a cluster must agree on it",
				r.config.BootstrapExpect, expect, member.Name)
		}
	}
	ids := memberIDs(founders)
	if len(ids) < r.config.BootstrapExpect || !slices.Contains(ids, r.ID()) {
		return nil
	}
	if agreed, err := foundersAgree(r, ids); !agreed {
		return err
	}

	r.founding.Lock()
	defer r.founding.Unlock()
	// A server that heard of more founders from this one may be bootstrapping with those.
	if !slices.Equal(ids, memberIDs(foundersOf(r))) {
		return nil
	}
	err := bootstrap(r, founders, func(first raft.Configuration) error { return r.raft.BootstrapCluster(first).Error() })
	if errors.Is(err, raft.ErrCantBootstrap) {
		return nil
	} else if err != nil {
		return err
	}
	r.logger.Info("formed a new cluster", "servers", len(ids))
	if ids[0] == r.ID() {
		return electNow(r)
	}
	return nil
}

func foundersAgree(r *Replica, ids []string) (bool, error) {
	living, addresses := byID(r.Members()), map[raft.ServerID]string{}
	for id, member := range living {
		if member.Alive() {
			addresses[id] = member.Address()
		}
	}
	answers := r.askAll(r.ctx, addresses)
	for _, member := range r.Members() {
		id := raft.ServerID(member.ID())
		switch status := answers[id]; {
		case addresses[id] == "":
		case status == nil && r.trust.awaited() != nil:
			return false, nil
		case status == nil:
			return false, fmt.Errorf("server %s does not answer at its RPC address %s", member.Name, member.Address())
		case status.Cluster == model.DeriveID(ids...):
		case status.Cluster != "":
			return false, errors.New("a cluster already exists; waiting for its leader to add this server")
		case slices.Contains(ids, status.ID) && !slices.Equal(status.Founders, ids):
			return false, nil
		}
	}
	return true, nil
}

// bootstrap names the cluster after its founders, and has write store them.
func bootstrap(r *Replica, founders []Member, write func(raft.Configuration) error) error {
	ids := memberIDs(founders)
	if err := r.identity.enroll(model.DeriveID(ids...)); errors.Is(err, errOtherCluster) {
		return raft.ErrCantBootstrap
	} else if err != nil {
		return err
	}
	var first raft.Configuration
	members := byID(founders)
	for _, id := range ids {
		address := members[raft.ServerID(id)].Address()
		first.Servers = append(first.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(address)})
	}
	return write(first)
}
