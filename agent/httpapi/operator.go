package httpapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/consensus/archive"
	"github.com/drover/drover/nomad/state"
)

func getRaftConfiguration(r *request) (any, error) { return r.Server.Replica().Configuration(), nil }

func removeRaftPeer(r *request) (any, error) {
	if r.param("id") == "" {
		return nil, badRequest("Must specify the peer's ID to remove")
	}
	peer, err := r.Server.Replica().FindPeer(r.param("id"), "")
	if err != nil {
		return nil, err
	}
	return nil, r.Server.Replica().RemovePeer(peer.ID)
}

func transferLeadership(r *request) (any, error) {
	id, address := r.param("id"), r.param("address")
	if id == "" && address == "" {
		return nil, badRequest("must specify id or address")
	} else if id != "" && address != "" {
		return nil, badRequest("must specify either id or address, not both")
	}
	replica := r.Server.Replica()
	to, err := replica.FindPeer(id, address)
	if err != nil {
		return nil, blameCaller(err)
	}
	type peer struct{ Address, ID string }
	reply := struct {
		Err      *string
		From, To peer
		Noop     bool
	}{From: peer{replica.Self().Address(), replica.ID()}, To: peer{string(to.Address), string(to.ID)}}
	if reply.Noop = reply.To.ID == reply.From.ID; reply.Noop {
		return reply, nil
	}
	return reply, replica.TransferLeadership(to)
}

func getAutopilotConfig(_ *request, v *state.View) (any, error) {
	return new(v.Settings().Autopilot), nil
}

// checkIndex is the value of ?cas, or nil without one. An empty value counts as 0.
func (r *request) checkIndex() *uint64 {
	if !r.query.Has("cas") {
		return nil
	}
	return new(r.number("cas"))
}

func setAutopilotConfig(r *request, config *api.AutopilotConfiguration) (any, error) {
	if _, err := r.indexOnly(r.Server.Admin.SetAutopilotConfig(*config, r.checkIndex())); model.KindOf(err) == model.Stale {
		return false, nil
	} else if err != nil {
		return nil, blameCaller(err)
	}
	return true, nil
}

// getAutopilotHealth answers 429 for an unhealthy cluster, which health checks read as a warning.
func getAutopilotHealth(r *request) (any, error) {
	health, err := r.Server.Replica().Health()
	if err != nil {
		return nil, err
	} else if !health.Healthy {
		return withStatus{http.StatusTooManyRequests, health}, nil
	}
	return health, nil
}

// saveSnapshot packs the archive in memory first, since its digest is a header.
func saveSnapshot(r *request) (any, error) {
	replica := r.Server.Replica()
	if !r.flag("stale") {
		if err := replica.Barrier(); err != nil {
			return nil, err
		}
	}
	var archive bytes.Buffer
	index, err := replica.SaveArchive(&archive)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(archive.Bytes())
	r.setIndex(index)
	r.w.Header().Set("Digest", "sha-256="+base64.StdEncoding.EncodeToString(sum[:]))
	r.w.Header().Set("Content-Length", strconv.Itoa(archive.Len()))
	r.startStream("application/x-gzip")
	_, err = archive.WriteTo(r.w)
	return nil, err
}

func restoreSnapshot(r *request) (any, error) {
	saved, err := archive.Read(r.raw.Body)
	if err != nil {
		return nil, blameCaller(err)
	}
	r.Logger.Warn("restoring a snapshot", "created", saved.Created, "index", saved.Index)
	if err := r.Server.Replica().Restore(saved); err != nil {
		return nil, err
	}
	r.setIndex(r.Server.Store().View().AppliedIndex())
	return nil, nil
}
