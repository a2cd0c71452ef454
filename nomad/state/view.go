package state

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// View is the state at one moment, for one goroutine. What it returns is
// shared and must not be changed. A getter returns nil for a missing object.
type View struct{ txn *table.Txn }

// Index is the last change to anything that was read from a Watch view. It is never 0.
func (v *View) Index() uint64 { return v.txn.Index() }

// Wait returns when something read from a Watch view may have changed, or with
// ctx's error. A caller that uses the view afterwards keeps all of that old state in memory meanwhile.
func (v *View) Wait(ctx context.Context) error { return v.txn.Wait(ctx) }

// Unwatched returns the same state, for reads that Index and Wait should ignore.
func (v *View) Unwatched() *View { return &View{txn: v.txn.Unwatched()} }

// Replaced is closed once a restored snapshot has replaced the whole state.
func (v *View) Replaced() <-chan struct{} { return v.txn.Replaced() }

// AppliedIndex is the last command that the view includes. It is not watched.
func (v *View) AppliedIndex() uint64 { return v.txn.Unwatched().Mark(table.AppliedMark) }

// WatchedAppliedIndex is AppliedIndex for a reader who waits for any write.
func (v *View) WatchedAppliedIndex() uint64 { return v.txn.Mark(table.AppliedMark) }

// CapacityIndex moves whenever something that did not fit might fit now.
func (v *View) CapacityIndex() uint64 { return v.txn.Mark(capacityMark) }

// Settings are zero until the first leader has written them.
func (v *View) Settings() *model.Settings {
	return cmp.Or(settings.Get(v.txn, key()), &model.Settings{})
}

// ClusterVersion is the newest format that every server is known to read.
func (v *View) ClusterVersion() model.ClusterVersion {
	return max(model.FirstVersion, v.Settings().Version)
}

// Namespace returns one namespace.
func (v *View) Namespace(name string) *api.Namespace { return namespaces.Get(v.txn, key(name)) }

// NamespacesByPrefix yields namespaces by name.
func (v *View) NamespacesByPrefix(prefix string) iter.Seq[*api.Namespace] {
	return namespaces.Scan(v.txn, primary, prefix)
}

// NodePool returns one pool.
func (v *View) NodePool(name string) *api.NodePool { return pools.Get(v.txn, key(name)) }

// NodePoolsByPrefix yields pools by name.
func (v *View) NodePoolsByPrefix(prefix string) iter.Seq[*api.NodePool] {
	return pools.Scan(v.txn, primary, prefix)
}

// Node returns one node.
func (v *View) Node(id string) *model.Node { return nodes.Get(v.txn, key(id)) }

// Nodes returns every node, by ID.
func (v *View) Nodes() []*model.Node { return slices.Collect(v.NodesByPrefix("")) }

// NodesByPrefix yields nodes by ID.
func (v *View) NodesByPrefix(prefix string) iter.Seq[*model.Node] {
	return nodes.Scan(v.txn, primary, prefix)
}

// DrainingNodes returns the nodes that have a drain.
func (v *View) DrainingNodes() []*model.Node {
	return slices.Collect(nodes.Scan(v.txn, byStatus, key(statusDraining)))
}

// Usage is what a node's allocations hold. It is never nil.
func (v *View) Usage(nodeID string) *model.Usage {
	if usage := usages.Get(v.txn, key(nodeID)); usage != nil {
		return usage
	}
	return &model.Usage{NodeID: nodeID}
}

// Job returns the latest version of a job.
func (v *View) Job(k model.JobKey) *model.Job { return jobs.Get(v.txn, jobKey(k)) }

// JobsByPrefix yields the jobs whose ID has the prefix, by namespace and ID.
// The namespace may be api.AllNamespacesNamespace.
func (v *View) JobsByPrefix(namespace, prefix string) iter.Seq[*model.Job] {
	if namespace != api.AllNamespacesNamespace {
		return jobs.Scan(v.txn, primary, key(namespace)+prefix)
	}
	return func(yield func(*model.Job) bool) {
		for each := range v.NamespacesByPrefix("") {
			for job := range v.JobsByPrefix(each.Name, prefix) {
				if !yield(job) {
					return
				}
			}
		}
	}
}

// Children returns the jobs that a periodic or parameterized job launched.
func (v *View) Children(parent model.JobKey) []*model.Job {
	return slices.Collect(jobs.Scan(v.txn, byParent, jobKey(parent)))
}

// PeriodicJobs returns the periodic jobs that are not stopped.
func (v *View) PeriodicJobs() []*model.Job {
	return slices.Collect(jobs.Scan(v.txn, byKind, key(kindPeriodic)))
}

// JobVersion returns one stored version of a job.
func (v *View) JobVersion(k model.JobKey, version uint64) *model.Job {
	return versions.Get(v.txn, versionKey(k, version))
}

// JobVersions returns a job's stored versions, newest first.
func (v *View) JobVersions(k model.JobKey) []*model.Job {
	list := slices.Collect(versions.Scan(v.txn, primary, jobKey(k)))
	slices.Reverse(list)
	return list
}

// JobSource returns the text of one version, if it was submitted with any.
func (v *View) JobSource(k model.JobKey, version uint64) *model.JobSource {
	return sources.Get(v.txn, versionKey(k, version))
}

// JobSummary exists exactly as long as its job.
func (v *View) JobSummary(k model.JobKey) *model.JobSummary { return summaries.Get(v.txn, jobKey(k)) }

// JobActivity is never nil.
func (v *View) JobActivity(k model.JobKey) *model.JobActivity {
	return cmp.Or(activities.Get(v.txn, jobKey(k)), &model.JobActivity{JobKey: k})
}

// Eval returns one evaluation.
func (v *View) Eval(id string) *model.Evaluation { return evals.Get(v.txn, key(id)) }

// EvalsByPrefix yields evaluations by ID.
func (v *View) EvalsByPrefix(prefix string) iter.Seq[*model.Evaluation] {
	return evals.Scan(v.txn, primary, prefix)
}

// EvalsByJob includes the evaluations of purged jobs of that name.
func (v *View) EvalsByJob(k model.JobKey) []*model.Evaluation {
	return slices.Collect(evals.Scan(v.txn, byJob, jobKey(k)))
}

// PendingEvals includes those that are not due yet.
func (v *View) PendingEvals() []*model.Evaluation {
	return slices.Collect(evals.Scan(v.txn, byStatus, key(api.EvalStatusPending)))
}

// BlockedEvals returns the evaluations that wait for capacity.
func (v *View) BlockedEvals() []*model.Evaluation {
	return slices.Collect(evals.Scan(v.txn, byStatus, key(api.EvalStatusBlocked)))
}

// Deployment returns one deployment.
func (v *View) Deployment(id string) *model.Deployment { return deployments.Get(v.txn, key(id)) }

// DeploymentsByPrefix yields deployments by ID.
func (v *View) DeploymentsByPrefix(prefix string) iter.Seq[*model.Deployment] {
	return deployments.Scan(v.txn, primary, prefix)
}

// DeploymentsByJob returns a job's deployments, newest first.
func (v *View) DeploymentsByJob(k model.JobKey) []*model.Deployment {
	return slices.SortedFunc(deployments.Scan(v.txn, byJob, jobKey(k)), func(a, b *model.Deployment) int {
		return cmp.Compare(b.CreateIndex, a.CreateIndex)
	})
}

// LatestDeployment returns a job's newest deployment.
func (v *View) LatestDeployment(k model.JobKey) *model.Deployment {
	if list := v.DeploymentsByJob(k); len(list) > 0 {
		return list[0]
	}
	return nil
}

// ActiveDeployments returns the running and paused deployments.
func (v *View) ActiveDeployments() []*model.Deployment {
	return slices.Collect(deployments.Scan(v.txn, byStatus, key(statusActive)))
}

// Alloc returns one allocation.
func (v *View) Alloc(id string) *model.Allocation { return allocs.Get(v.txn, key(id)) }

// AllocsByPrefix yields allocations by ID.
func (v *View) AllocsByPrefix(prefix string) iter.Seq[*model.Allocation] {
	return allocs.Scan(v.txn, primary, prefix)
}

// AllocsByJob includes the allocations of purged jobs of that name.
func (v *View) AllocsByJob(k model.JobKey) []*model.Allocation {
	return slices.Collect(allocs.Scan(v.txn, byJob, jobKey(k)))
}

// AllocsByNode includes allocations that have ended.
func (v *View) AllocsByNode(nodeID string) []*model.Allocation {
	return slices.Collect(allocs.Scan(v.txn, byNode, key(nodeID)))
}

// AllocsByDeployment returns the allocations that belong to a deployment now.
func (v *View) AllocsByDeployment(d *model.Deployment) []*model.Allocation {
	return slices.DeleteFunc(v.AllocsByJob(d.JobKey()), func(a *model.Allocation) bool {
		return a.DeploymentID != d.ID
	})
}
