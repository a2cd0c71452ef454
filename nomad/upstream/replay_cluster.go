package upstream

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// begin makes what upstream has before its first entry.
func (r *replay) begin() {
	r.index = 1
	r.putNamespace(&namespace{Namespace: api.Namespace{Name: api.DefaultNamespace, Description: "Default shared namespace"}})
	r.putPool(&pool{NodePool: api.NodePool{Name: api.NodePoolAll, Description: "Node pool with all nodes in the cluster."}})
	r.putPool(&pool{NodePool: api.NodePool{Name: api.NodePoolDefault, Description: "Default node pool."}})
}

func setClusterID(r *replay, cluster *clusterID) {
	if r.cluster.get("") == nil {
		r.cluster.put(cluster)
	}
}

func setScheduler(r *replay, e *struct {
	request
	CAS    bool
	Config schedulerConfig
}) {
	old := value(r.scheduler.get(""))
	if !e.CAS || old.ModifyIndex != 0 && old.ModifyIndex == e.Config.ModifyIndex {
		e.Config.CreateIndex, e.Config.ModifyIndex = r.created(old.CreateIndex), r.index
		r.scheduler.put(&e.Config)
	}
}

// autopilotWrite is a change to autopilot's settings. Whether it holds can be told only at the end: see converter.autopilot.
type autopilotWrite struct {
	request
	CAS    bool
	Config struct {
		CleanupDeadServers                                                   bool
		LastContactThreshold, ServerStabilizationTime                        time.Duration
		MaxTrailingLogs                                                      uint64
		MinQuorum                                                            uint
		EnableRedundancyZones, DisableUpgradeMigration, EnableCustomUpgrades bool
		CreateIndex, ModifyIndex                                             uint64
	}
	Datacenter dropped
	index      uint64
}

func setAutopilot(r *replay, e *autopilotWrite) {
	e.index = r.index
	r.autopilot = append(r.autopilot, e)
}

func putNamespaces(r *replay, e *struct {
	request
	Namespaces []*namespace
}) {
	for _, n := range e.Namespaces {
		r.putNamespace(n)
	}
}

func (r *replay) putNamespace(n *namespace) {
	n.CreateIndex, n.ModifyIndex = r.created(value(r.namespaces.get(n.Name)).CreateIndex), r.index
	r.namespaces.put(n)
}

func deleteNamespaces(r *replay, e *struct {
	request
	Namespaces []string
}) {
	for _, name := range e.Namespaces {
		if name == api.DefaultNamespace || r.namespaces.get(name) == nil ||
			r.jobs.any(func(j *job) bool { return j.Namespace == name && j.Status != jobDead }) ||
			r.csiVolumes.any(func(v *csiVolume) bool { return v.Namespace == name }) ||
			r.variables.any(func(v *variable) bool { return v.Namespace == name }) {
			return
		}
	}
	r.namespaces.removeAll(e.Namespaces)
}

func putPools(r *replay, e *struct {
	request
	NodePools []*pool
}) {
	for _, p := range e.NodePools {
		r.putPool(p)
	}
}

func (r *replay) putPool(p *pool) {
	p.CreateIndex, p.ModifyIndex = r.created(value(r.pools.get(p.Name)).CreateIndex), r.index
	r.pools.put(p)
}

type names struct {
	request
	Names []string
}

func deletePools(r *replay, e *names) {
	if r.pools.hasAll(e.Names) && !slices.Contains(e.Names, api.NodePoolDefault) && !slices.Contains(e.Names, api.NodePoolAll) {
		r.pools.removeAll(e.Names)
	}
}
