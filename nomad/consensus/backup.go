package consensus

import (
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
)

// SaveArchive writes this server's state as it is now.
func (r *Replica) SaveArchive(out io.Writer) (index uint64, err error) {
	view := r.fsm.store.View()
	if view.Settings().ClusterID == "" {
		return 0, model.Unavailable.Errorf("this server has no state yet; it must first hear from a leader")
	}
	var servers []archive.Server
	for _, peer := range r.Peers() {
		servers = append(servers, archive.Server{Suffrage: int(peer.Suffrage), ID: string(peer.ID), Address: string(peer.Address)})
	}
	return view.AppliedIndex(), archive.Write(out, view, r.raft.CurrentTerm(), servers)
}

// Restore replaces the cluster's state with an archive's. The servers stay as
// they are, and indexes go on from the higher of the two states'.
func (r *Replica) Restore(saved *archive.Archive) error {
	defer r.version.lock()()
	before := r.version.current()
	if saved.Version > before {
		if err := r.version.requirePeers(model.Requirement{Version: saved.Version, Feature: "this snapshot"}); err != nil {
			return err
		}
	}
	body, err := saved.State()
	if err != nil {
		return err
	}
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: saved.Index, Size: saved.Size}
	if !sharesAServerWith(r, saved) {
		// The old cluster went on after the snapshot, and its nodes ignore a state that is older than
		// what they saw. No cluster has made a write per millisecond since 1970.
		meta.Index = max(meta.Index, uint64(time.Now().UnixMilli()))
	}
	err = r.request(func() raft.Future {
		return futureFunc(func() error { return r.raft.Restore(meta, body, enqueueTimeout) })
	})()
	if err != nil || saved.Version >= before {
		return err
	}
	// An old backup must not open the cluster to old servers.
	return r.version.set(before)
}

func sharesAServerWith(r *Replica, saved *archive.Archive) bool {
	return slices.ContainsFunc(saved.Servers, func(then archive.Server) bool {
		_, still := r.peer(then.ID)
		return still
	})
}

type futureFunc func() error

func (f futureFunc) Error() error { return f() }
