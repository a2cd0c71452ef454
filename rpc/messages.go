package rpc

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// NodeCredentials accompany every request of a client.
type NodeCredentials struct {
	NodeID string
	Secret string
}

// Registration introduces a node, or updates its facts.
type Registration struct {
	Secret string
	Region string
	Facts  model.NodeFacts
	// ClusterID, if set, is the cluster whose tasks the node runs. No other takes it as a new node.
	ClusterID string `json:",omitempty"`
}

// Lease answers a registration or a heartbeat.
type Lease struct {
	// TTL is the time within which the next heartbeat is due.
	TTL time.Duration
	// Servers are the RPC addresses of all servers.
	Servers []string
	// Ineligible says that the node gets no new allocations. It labels the node's metrics.
	Ineligible bool `json:",omitempty"`
	// ACLs says that the leader has them on. The node then does too, whatever its configuration says.
	ACLs bool `json:",omitempty"`
	// NodeIndex is that of the node's last change. It goes back when a snapshot with older facts is restored.
	NodeIndex uint64 `json:",omitempty"`
}

// Assignments tells a node what is wanted of it: the full set first, then changes.
type Assignments struct {
	// Index orders sets. A client ignores a full set older than the last it saw.
	Index uint64
	// ClusterID comes with the full set. Indexes of two clusters do not compare.
	ClusterID string `json:",omitempty"`
	// Full says that Allocs is everything: the node stops whatever else it has.
	Full bool `json:",omitempty"`
	// Allocs includes ended allocations until the servers forget them. Their
	// Observed is the server's copy: it shows a client which report arrived,
	// and that an allocation it has no record of must not be started again.
	Allocs []*model.Allocation `json:",omitempty"`
	// Advice is about some of Allocs, by ID.
	Advice map[string]Advice `json:",omitempty"`
	// Removed lists allocations that the servers have forgotten.
	Removed []string `json:",omitempty"`
	// Jobs carries, on the wire, each version that Allocs refer to.
	Jobs []*model.Job `json:",omitempty"`
}

// Advice tells a node which of an allocation's waits are not worth their full time.
type Advice struct {
	// Purged says that its job is gone.
	Purged bool `json:",omitempty"`
	// PreviousGone says that the node of its predecessor is down or forgotten.
	PreviousGone bool `json:",omitempty"`
	// PreviousHolds says that it must wait for its predecessor. Only upstream assigned an allocation before that was released.
	PreviousHolds bool `json:",omitempty"`
}

// Pack fills Jobs, before encoding.
func (s *Assignments) Pack() {
	s.Jobs = nil
	seen := map[model.VersionKey]bool{}
	for _, alloc := range s.Allocs {
		if key := alloc.VersionKey(); !seen[key] {
			seen[key] = true
			s.Jobs = append(s.Jobs, alloc.Job)
		}
	}
}

// Link gives each allocation its job, after decoding.
func (s *Assignments) Link() error {
	jobs := make(map[model.VersionKey]*model.Job, len(s.Jobs))
	for _, job := range s.Jobs {
		jobs[job.VersionKey()] = job
	}
	for _, alloc := range s.Allocs {
		if alloc.Job = jobs[alloc.VersionKey()]; alloc.Job == nil {
			return fmt.Errorf("allocation %s came without its job", alloc.ID)
		}
	}
	return nil
}

// StatusReport carries a client's latest observations, by allocation ID. The
// server skips any that is not newer than its own copy.
type StatusReport struct {
	NodeCredentials
	Allocs map[string]model.Observation
	// Stopped lists those of Allocs that the node ends through no fault of theirs. If the
	// servers still want one, as after a restore, they replace it at once.
	Stopped []string `json:",omitempty"`
}

// Invocation is a call of an rpc.Method. It has credentials when a client makes it.
type Invocation struct {
	NodeCredentials
	Method string
	Body   json.RawMessage
}

// SelfDrain is a client's request to be drained as it shuts down.
type SelfDrain struct {
	NodeCredentials
	Spec api.DrainSpec
}
