package state

import (
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// Index names.
const (
	byJob     = "job"
	byNode    = "node"
	byParent  = "parent"
	byKind    = "kind"
	byStatus  = "status"
	byAwaited = "awaited"
)

// Keys of the byKind and byStatus indexes that are not a plain status.
const (
	kindSystem     = "system"
	kindPeriodic   = "periodic"
	statusActive   = "active"
	statusDraining = "draining"
)

// capacityMark moves when something that did not fit might fit now.
const capacityMark = "capacity"

const primary = table.Primary

func key(parts ...string) string { return table.Key(parts...) }

func jobKey(k model.JobKey) string { return key(k.Namespace, k.ID) }

func versionKey(k model.JobKey, version uint64) string {
	return key(k.Namespace, k.ID, fmt.Sprintf("%016x", version))
}

func keyIf(condition bool, name string) []string {
	if !condition {
		return nil
	}
	return []string{key(name)}
}

// Table names are part of the snapshot format.
var (
	settings = &table.Table[model.Settings]{
		Name:     "settings",
		Key:      func(*model.Settings) string { return key() },
		Modified: func(s *model.Settings) uint64 { return max(s.Scheduler.ModifyIndex, s.Autopilot.ModifyIndex) },
	}
	namespaces = &table.Table[api.Namespace]{
		Name:     "namespaces",
		Key:      func(n *api.Namespace) string { return key(n.Name) },
		Modified: func(n *api.Namespace) uint64 { return n.ModifyIndex },
	}
	pools = &table.Table[api.NodePool]{
		Name:     "node_pools",
		Key:      func(p *api.NodePool) string { return key(p.Name) },
		Modified: func(p *api.NodePool) uint64 { return p.ModifyIndex },
	}
	nodes = &table.Table[model.Node]{
		Name:     "nodes",
		Key:      func(n *model.Node) string { return key(n.ID) },
		Modified: func(n *model.Node) uint64 { return n.ModifyIndex },
		Indexes: map[string]func(*model.Node) []string{
			byStatus: func(n *model.Node) []string {
				return append(keyIf(n.Drain != nil, statusDraining), keyIf(n.Unswapped && n.Ready(), statusUnswapped)...)
			},
			byPlugin:     func(n *model.Node) []string { return keysOf(pluginsOnNode(n)) },
			byController: func(n *model.Node) []string { return keysOf(controllersOnNode(n)) },
		},
	}
	usages = &table.Table[model.Usage]{
		Name: "usage",
		Key:  func(u *model.Usage) string { return key(u.NodeID) },
	}
	jobs = &table.Table[model.Job]{
		Name:     "jobs",
		Key:      func(j *model.Job) string { return jobKey(j.JobKey) },
		Modified: func(j *model.Job) uint64 { return j.ModifyIndex },
		Indexes: map[string]func(*model.Job) []string{
			byParent: func(j *model.Job) []string {
				if parent, ok := j.Parent(); ok {
					return []string{jobKey(parent)}
				}
				return nil
			},
			byPlugin: func(j *model.Job) []string { return keysOf(pluginsOfJob(j)) },
			byKind: func(j *model.Job) []string {
				return append(
					keyIf(!j.Stop && j.Type() == api.JobTypeSystem, kindSystem),
					keyIf(!j.Stop && j.IsPeriodic(), kindPeriodic)...)
			},
		},
	}
	versions = &table.Table[model.Job]{
		Name:     "job_versions",
		Key:      func(j *model.Job) string { return versionKey(j.JobKey, j.Version) },
		Modified: func(j *model.Job) uint64 { return j.ModifyIndex },
	}
	sources = &table.Table[model.JobSource]{
		Name:     "job_sources",
		Key:      func(s *model.JobSource) string { return versionKey(s.JobKey, s.Version) },
		Modified: func(s *model.JobSource) uint64 { return s.ModifyIndex },
	}
	summaries = &table.Table[model.JobSummary]{
		Name:     "job_summaries",
		Key:      func(s *model.JobSummary) string { return jobKey(s.JobKey) },
		Modified: func(s *model.JobSummary) uint64 { return s.ModifyIndex },
	}
	activities = &table.Table[model.JobActivity]{
		Name:     "job_activity",
		Key:      func(a *model.JobActivity) string { return jobKey(a.JobKey) },
		Modified: func(a *model.JobActivity) uint64 { return a.ModifyIndex },
	}
	evals = &table.Table[model.Evaluation]{
		Name:     "evaluations",
		Key:      func(e *model.Evaluation) string { return key(e.ID) },
		Modified: func(e *model.Evaluation) uint64 { return e.ModifyIndex },
		Indexes: map[string]func(*model.Evaluation) []string{
			byJob:    func(e *model.Evaluation) []string { return []string{jobKey(model.EvalJob(e))} },
			byStatus: func(e *model.Evaluation) []string { return keyIf(model.EvalIsOpen(e), e.Status) },
		},
	}
	deployments = &table.Table[model.Deployment]{
		Name:     "deployments",
		Key:      func(d *model.Deployment) string { return key(d.ID) },
		Modified: func(d *model.Deployment) uint64 { return d.ModifyIndex },
		Indexes: map[string]func(*model.Deployment) []string{
			byJob:    func(d *model.Deployment) []string { return []string{jobKey(d.JobKey())} },
			byStatus: func(d *model.Deployment) []string { return keyIf(d.Active(), statusActive) },
		},
	}
	allocs = &table.Table[model.Allocation]{
		Name:     "allocations",
		Key:      func(a *model.Allocation) string { return key(a.ID) },
		Modified: func(a *model.Allocation) uint64 { return a.ModifyIndex },
		Indexes: map[string]func(*model.Allocation) []string{
			byJob:  func(a *model.Allocation) []string { return []string{jobKey(a.JobKey())} },
			byNode: func(a *model.Allocation) []string { return []string{key(a.NodeID)} },
			byAwaited: func(a *model.Allocation) []string {
				var keys []string
				for _, id := range a.Awaits {
					keys = append(keys, key(id))
				}
				return keys
			},
		},
	}
)

// tables lists every table, in the order in which a snapshot holds them.
var tables = []savedTable{
	plain(table.Marks), plain(settings), plain(namespaces), plain(pools), plain(nodes), ofUsages(usages),
	ofJobs(jobs), ofJobs(versions), plain(sources), plain(summaries), plain(activities),
	plain(evals), plain(deployments), ofAllocs(allocs),
	plain(aclPolicies), plain(aclRoles), plain(aclTokens), plain(oneTimeTokens),
	plain(csiAttachments), plain(csiClaims), plain(csiPlugins), plain(csiVolumes), plain(dynamicVolumes),
	plain(rootKeys), plain(keyUses), plain(services), plain(variables),
}

func newDatabase() *table.DB {
	var schemas []*table.Schema
	for _, t := range tables {
		schemas = append(schemas, t.schema)
	}
	return table.NewDB(schemas)
}

// allocChanged updates the tables that follow from allocations. A new allocation
// has no before, and a deleted one no after. The order is part of what a raft entry does.
func (w *write) allocChanged(before, after *model.Allocation) {
	claimsFollowAlloc(w, before, after)
	keyUsesFollowAlloc(w, before, after)
	servicesFollowAlloc(w, before, after)
}

// nodeChanged is allocChanged for nodes.
func (w *write) nodeChanged(before, after *model.Node) {
	claimsFollowNode(w, before, after)
	pluginsFollowNode(w, before, after)
}
