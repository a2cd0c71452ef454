package state

import (
	"fmt"

	"github.com/hashicorp/go-memdb"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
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

// mark remembers the last index at which something happened.
type mark struct {
	Name  string
	Index uint64
}

const (
	appliedMark = "applied"
	// capacityMark moves when something that did not fit might fit now.
	capacityMark = "capacity"
	// deletedMark, followed by a table's name, moves when a row is deleted.
	deletedMark = "deleted/"
)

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
	marks = &table[mark]{
		name: "marks",
		key:  func(m *mark) string { return key(m.Name) },
	}
	settings = &table[model.Settings]{
		name:     "settings",
		key:      func(*model.Settings) string { return key() },
		modified: func(s *model.Settings) uint64 { return max(s.Scheduler.ModifyIndex, s.Autopilot.ModifyIndex) },
	}
	namespaces = &table[api.Namespace]{
		name:     "namespaces",
		key:      func(n *api.Namespace) string { return key(n.Name) },
		modified: func(n *api.Namespace) uint64 { return n.ModifyIndex },
	}
	pools = &table[api.NodePool]{
		name:     "node_pools",
		key:      func(p *api.NodePool) string { return key(p.Name) },
		modified: func(p *api.NodePool) uint64 { return p.ModifyIndex },
	}
	nodes = &table[model.Node]{
		name:     "nodes",
		key:      func(n *model.Node) string { return key(n.ID) },
		modified: func(n *model.Node) uint64 { return n.ModifyIndex },
		indexes: map[string]func(*model.Node) []string{
			byStatus: func(n *model.Node) []string { return keyIf(n.Drain != nil, statusDraining) },
		},
	}
	usages = &table[model.Usage]{
		name: "usage",
		key:  func(u *model.Usage) string { return key(u.NodeID) },
	}
	jobs = &table[model.Job]{
		name:     "jobs",
		key:      func(j *model.Job) string { return jobKey(j.JobKey) },
		modified: func(j *model.Job) uint64 { return j.ModifyIndex },
		indexes: map[string]func(*model.Job) []string{
			byParent: func(j *model.Job) []string {
				if parent, ok := j.Parent(); ok {
					return []string{jobKey(parent)}
				}
				return nil
			},
			byKind: func(j *model.Job) []string {
				return append(
					keyIf(!j.Stop && j.Type() == api.JobTypeSystem, kindSystem),
					keyIf(!j.Stop && j.IsPeriodic(), kindPeriodic)...)
			},
		},
	}
	versions = &table[model.Job]{
		name:     "job_versions",
		key:      func(j *model.Job) string { return versionKey(j.JobKey, j.Version) },
		modified: func(j *model.Job) uint64 { return j.ModifyIndex },
	}
	sources = &table[model.JobSource]{
		name:     "job_sources",
		key:      func(s *model.JobSource) string { return versionKey(s.JobKey, s.Version) },
		modified: func(s *model.JobSource) uint64 { return s.ModifyIndex },
	}
	summaries = &table[model.JobSummary]{
		name:     "job_summaries",
		key:      func(s *model.JobSummary) string { return jobKey(s.JobKey) },
		modified: func(s *model.JobSummary) uint64 { return s.ModifyIndex },
	}
	activities = &table[model.JobActivity]{
		name:     "job_activity",
		key:      func(a *model.JobActivity) string { return jobKey(a.JobKey) },
		modified: func(a *model.JobActivity) uint64 { return a.ModifyIndex },
	}
	evals = &table[model.Evaluation]{
		name:     "evaluations",
		key:      func(e *model.Evaluation) string { return key(e.ID) },
		modified: func(e *model.Evaluation) uint64 { return e.ModifyIndex },
		indexes: map[string]func(*model.Evaluation) []string{
			byJob:    func(e *model.Evaluation) []string { return []string{jobKey(model.EvalJob(e))} },
			byStatus: func(e *model.Evaluation) []string { return keyIf(model.EvalIsOpen(e), e.Status) },
		},
	}
	deployments = &table[model.Deployment]{
		name:     "deployments",
		key:      func(d *model.Deployment) string { return key(d.ID) },
		modified: func(d *model.Deployment) uint64 { return d.ModifyIndex },
		indexes: map[string]func(*model.Deployment) []string{
			byJob:    func(d *model.Deployment) []string { return []string{jobKey(d.JobKey())} },
			byStatus: func(d *model.Deployment) []string { return keyIf(d.Active(), statusActive) },
		},
	}
	allocs = &table[model.Allocation]{
		name:     "allocations",
		key:      func(a *model.Allocation) string { return key(a.ID) },
		modified: func(a *model.Allocation) uint64 { return a.ModifyIndex },
		indexes: map[string]func(*model.Allocation) []string{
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

// anyTable is what the schema and snapshots need of a table.
type anyTable interface {
	schema() *memdb.TableSchema
	save(*View, *snapshotWriter) error
	load(*memdb.Txn, *snapshotReader, record) error
}

var tables = []anyTable{
	marks, settings, namespaces, pools, nodes, usages,
	jobs, versions, sources, summaries, activities,
	evals, deployments, allocs,
}

func newDatabase() *database {
	schema := &memdb.DBSchema{Tables: map[string]*memdb.TableSchema{}}
	for _, t := range tables {
		tableSchema := t.schema()
		schema.Tables[tableSchema.Name] = tableSchema
	}
	db, err := memdb.NewMemDB(schema)
	mustSucceed(err)
	return &database{MemDB: db, replaced: make(chan struct{})}
}
