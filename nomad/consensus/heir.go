package consensus

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/drover/drover/nomad/state"
)

// undecided is the cluster of a server that waits to take over. It is never stored, and every real one is foreign to it.
const undecided = "awaiting-takeover"

// Takeover is what a server keeps of the one of upstream that it replaces.
type Takeover struct {
	ServerID, ServerDir string
	// Secrets count as proof, like the cluster's own.
	Secrets func() [][]byte
	// Over says that all of upstream's servers have joined. Until then, a cluster with ACLs admits no peer without a proof.
	Over func() bool
}

func (t *Takeover) secrets() [][]byte {
	if t == nil {
		return nil
	}
	return t.Secrets()
}

// Heir carries out what the election after a takeover decides. Its replica has Config.Takeover.
type Heir struct{ *Replica }

// Keys are this server's gossip keys, the one in use first.
func (h Heir) Keys() [][]byte { return h.trust.gossipKeys() }

// Secured reports whether the cluster has its own secret, or needs none.
func (h Heir) Secured() bool { return h.trust.sealed() || !aclsOn(h.Replica) }

// HasState reports whether raft has been seeded, or has been sent the state.
func (h Heir) HasState() bool { return len(h.Peers()) > 0 }

// Enroll opens the server to one cluster. It takes that cluster's gossip keys, if given, since it may have missed a rotation.
func (h Heir) Enroll(cluster string, keys [][]byte) error {
	if len(keys) > 0 && len(h.Keys()) > 0 {
		ring, err := h.gossip.keyring, SaveGossipKeys(h.config.Dir, keys)
		for _, key := range keys {
			err = errors.Join(err, ring.AddKey(key))
		}
		err = errors.Join(err, ring.UseKey(keys[0]))
		for _, old := range h.Keys() {
			if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, old) }) {
				err = errors.Join(err, ring.RemoveKey(old))
			}
		}
		if err != nil {
			return err
		}
	}
	known := h.identity.clusterID() == cluster
	err := h.identity.replace(undecided, cluster)
	if err == nil && !known && h.gossip != nil {
		h.gossip.announce(h.Replica, false)
	}
	return err
}

// Seed gives an empty raft its first state and voters, as a snapshot from a leader would. So it is one step on disk.
func (h Heir) Seed(view *state.View, term, index uint64, voters []raft.Server) error {
	var body bytes.Buffer
	if err := view.Save(&body); err != nil {
		return err
	}
	index = max(index, view.AppliedIndex())
	return h.callSelf(&raft.InstallSnapshotRequest{
		RPCHeader: localHeader, SnapshotVersion: raft.SnapshotVersionMax, Term: term, LastLogTerm: term, LastLogIndex: index,
		Configuration: raft.EncodeConfiguration(raft.Configuration{Servers: voters}), ConfigurationIndex: index, Size: int64(body.Len()),
	}, &body)
}

// Campaign starts raft's election without the wait for a leader that there never was.
func (h Heir) Campaign() error {
	return h.callSelf(&raft.TimeoutNowRequest{RPCHeader: localHeader}, nil)
}

var localHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

func (h Heir) callSelf(request raft.WithRPCHeader, body io.Reader) error {
	answer := make(chan raft.RPCResponse, 1)
	select {
	case h.transport.calls <- raft.RPC{Command: request, Reader: body, RespChan: answer}:
		return (<-answer).Error
	case <-h.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

func (t *transport) takeLocalCalls(stopped <-chan struct{}) {
	t.calls = make(chan raft.RPC)
	go func() {
		for {
			select {
			case call := <-t.NetworkTransport.Consumer():
				select {
				case t.calls <- call:
				case <-stopped:
				}
			case <-stopped:
				return
			}
		}
	}()
}

func (t *transport) Consumer() <-chan raft.RPC {
	return cmp.Or[<-chan raft.RPC](t.calls, t.NetworkTransport.Consumer())
}
