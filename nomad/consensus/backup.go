package consensus

import (
	"bytes"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
	"github.com/drover/drover/nomad/state"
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
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: saved.Index, Size: saved.Size}
	body, err := saved.State()
	if now := r.fsm.store.View(); err == nil && now.ACLsBootstrapped() && !saved.ACLsBootstrapped {
		r.logger.Warn("the snapshot has no bootstrapped ACLs, so the present management tokens are kept, and ACLs stay on")
		body, err = keepBootstrap(now, body, meta)
	}
	if err == nil && saved.LacksAutopilot {
		body, err = keepAutopilot(r.fsm.store.View(), body, meta)
	}
	if err != nil {
		return err
	}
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

// keepBootstrap adds the present management tokens to a saved state. Without them a restore would
// turn ACLs off, or let anyone bootstrap them. Writing them afterwards would leave a gap.
func keepBootstrap(now *state.View, saved io.Reader, meta *raft.SnapshotMeta) (io.Reader, error) {
	var keep []model.Command
	for token := range now.ACLTokens() {
		if token.Type == model.ManagementToken {
			keep = append(keep, &model.CreateACLToken{Token: *token, Bootstrap: len(keep) == 0})
		}
	}
	return amend(saved, meta, keep...)
}

// keepAutopilot adds the present settings to a state of upstream, whose snapshots have none.
func keepAutopilot(now *state.View, saved io.Reader, meta *raft.SnapshotMeta) (io.Reader, error) {
	return amend(saved, meta, &model.SetAutopilotConfig{Config: now.Settings().Autopilot})
}

// amend applies commands to a saved state, as one more write.
func amend(saved io.Reader, meta *raft.SnapshotMeta, commands ...model.Command) (io.Reader, error) {
	scratch := state.New()
	if err := scratch.Restore(saved); err != nil {
		return nil, err
	}
	meta.Index++
	for _, cmd := range commands {
		if _, err := scratch.Apply(meta.Index, model.Stamp{Time: time.Now().UTC()}, cmd); err != nil {
			return nil, err
		}
	}
	var body bytes.Buffer
	err := scratch.View().Save(&body)
	meta.Size = int64(body.Len())
	return &body, err
}

func sharesAServerWith(r *Replica, saved *archive.Archive) bool {
	return slices.ContainsFunc(saved.Servers, func(then archive.Server) bool {
		_, still := r.peer(then.ID)
		return still
	})
}

type futureFunc func() error

func (f futureFunc) Error() error { return f() }
