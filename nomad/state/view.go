package state

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/hashicorp/go-memdb"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// watchLimit bounds the channels that one waiting reader holds. Past it, the
// reader wakes on every write.
const watchLimit = 256

// View is the state at one moment, for one goroutine. What it returns is
// shared and must not be changed. A getter returns nil for a missing object.
type View struct {
	txn      *memdb.Txn
	replaced <-chan struct{}
	changed  memdb.WatchSet
	seen     uint64
}

func (v *View) watch(changed <-chan struct{}) {
	if v.changed == nil || len(v.changed) > watchLimit {
		return
	}
	if len(v.changed) == watchLimit {
		var err error
		changed, _, err = v.txn.FirstWatch(marks.name, primary, key(appliedMark))
		mustSucceed(err)
	}
	v.changed.Add(changed)
}

// Index is the last change to anything that was read from a Watch view. It is
// never 0, which a blocking query would take for "do not block".
func (v *View) Index() uint64 { return max(v.seen, 1) }

// Wait returns when something read from a Watch view may have changed, or with
// ctx's error. A caller that uses the view afterwards keeps all of that old state in memory meanwhile.
func (v *View) Wait(ctx context.Context) error {
	changed := v.changed
	var few [4]<-chan struct{}
	if len(changed) > len(few) {
		return changed.WatchCtx(ctx)
	}
	// Every node's stream waits here, and memdb's wait takes more time and stack.
	_ = slices.AppendSeq(few[:0], maps.Keys(changed))
	select {
	case <-few[0]:
	case <-few[1]:
	case <-few[2]:
	case <-few[3]:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// Unwatched returns the same state, for reads that Index and Wait should ignore.
func (v *View) Unwatched() *View { return &View{txn: v.txn, replaced: v.replaced} }

// Replaced is closed once a restored snapshot has replaced the whole state.
func (v *View) Replaced() <-chan struct{} { return v.replaced }

// AppliedIndex is the last command that the view includes. It is not watched.
func (v *View) AppliedIndex() uint64 { return v.Unwatched().mark(appliedMark) }

// CapacityIndex moves whenever something that did not fit might fit now.
func (v *View) CapacityIndex() uint64 { return v.mark(capacityMark) }

func (v *View) mark(name string) uint64 {
	if m := marks.get(v, key(name)); m != nil {
		return m.Index
	}
	return 0
}

// Settings are zero until the first leader has written them.
func (v *View) Settings() *model.Settings {
	return cmp.Or(settings.get(v, key()), &model.Settings{})
}

// Namespace returns one namespace.
func (v *View) Namespace(name string) *api.Namespace { return namespaces.get(v, key(name)) }

// NamespacesByPrefix yields namespaces by name.
func (v *View) NamespacesByPrefix(prefix string) iter.Seq[*api.Namespace] {
	return namespaces.scan(v, primary, prefix)
}

// NodePool returns one pool.
func (v *View) NodePool(name string) *api.NodePool { return pools.get(v, key(name)) }

// NodePoolsByPrefix yields pools by name.
func (v *View) NodePoolsByPrefix(prefix string) iter.Seq[*api.NodePool] {
	return pools.scan(v, primary, prefix)
}

// Node returns one node.
func (v *View) Node(id string) *model.Node { return nodes.get(v, key(id)) }

// Nodes returns every node, by ID.
func (v *View) Nodes() []*model.Node { return slices.Collect(v.NodesByPrefix("")) }

// NodesByPrefix yields nodes by ID.
func (v *View) NodesByPrefix(prefix string) iter.Seq[*model.Node] {
	return nodes.scan(v, primary, prefix)
}

// DrainingNodes returns the nodes that have a drain.
func (v *View) DrainingNodes() []*model.Node {
	return slices.Collect(nodes.scan(v, byStatus, key(statusDraining)))
}

// Usage is what a node's allocations hold. It is never nil.
func (v *View) Usage(nodeID string) *model.Usage {
	if usage := usages.get(v, key(nodeID)); usage != nil {
		return usage
	}
	return &model.Usage{NodeID: nodeID}
}

// Job returns the latest version of a job.
func (v *View) Job(k model.JobKey) *model.Job { return jobs.get(v, jobKey(k)) }

// JobsByPrefix yields the jobs whose ID has the prefix, by namespace and ID.
// The namespace may be api.AllNamespacesNamespace.
func (v *View) JobsByPrefix(namespace, prefix string) iter.Seq[*model.Job] {
	if namespace != api.AllNamespacesNamespace {
		return jobs.scan(v, primary, key(namespace)+prefix)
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
	return slices.Collect(jobs.scan(v, byParent, jobKey(parent)))
}

// PeriodicJobs returns the periodic jobs that are not stopped.
func (v *View) PeriodicJobs() []*model.Job {
	return slices.Collect(jobs.scan(v, byKind, key(kindPeriodic)))
}

// JobVersion returns one stored version of a job.
func (v *View) JobVersion(k model.JobKey, version uint64) *model.Job {
	return versions.get(v, versionKey(k, version))
}

// JobVersions returns a job's stored versions, newest first.
func (v *View) JobVersions(k model.JobKey) []*model.Job {
	list := slices.Collect(versions.scan(v, primary, jobKey(k)))
	slices.Reverse(list)
	return list
}

// JobSource returns the text of one version, if it was submitted with any.
func (v *View) JobSource(k model.JobKey, version uint64) *model.JobSource {
	return sources.get(v, versionKey(k, version))
}

// JobSummary exists exactly as long as its job.
func (v *View) JobSummary(k model.JobKey) *model.JobSummary { return summaries.get(v, jobKey(k)) }

// JobActivity is never nil.
func (v *View) JobActivity(k model.JobKey) *model.JobActivity {
	return cmp.Or(activities.get(v, jobKey(k)), &model.JobActivity{JobKey: k})
}

// Eval returns one evaluation.
func (v *View) Eval(id string) *model.Evaluation { return evals.get(v, key(id)) }

// EvalsByPrefix yields evaluations by ID.
func (v *View) EvalsByPrefix(prefix string) iter.Seq[*model.Evaluation] {
	return evals.scan(v, primary, prefix)
}

// EvalsByJob includes the evaluations of purged jobs of that name.
func (v *View) EvalsByJob(k model.JobKey) []*model.Evaluation {
	return slices.Collect(evals.scan(v, byJob, jobKey(k)))
}

// PendingEvals includes those that are not due yet.
func (v *View) PendingEvals() []*model.Evaluation {
	return slices.Collect(evals.scan(v, byStatus, key(api.EvalStatusPending)))
}

// BlockedEvals returns the evaluations that wait for capacity.
func (v *View) BlockedEvals() []*model.Evaluation {
	return slices.Collect(evals.scan(v, byStatus, key(api.EvalStatusBlocked)))
}

// Deployment returns one deployment.
func (v *View) Deployment(id string) *model.Deployment { return deployments.get(v, key(id)) }

// DeploymentsByPrefix yields deployments by ID.
func (v *View) DeploymentsByPrefix(prefix string) iter.Seq[*model.Deployment] {
	return deployments.scan(v, primary, prefix)
}

// DeploymentsByJob returns a job's deployments, newest first.
func (v *View) DeploymentsByJob(k model.JobKey) []*model.Deployment {
	return slices.SortedFunc(deployments.scan(v, byJob, jobKey(k)), func(a, b *model.Deployment) int {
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
	return slices.Collect(deployments.scan(v, byStatus, key(statusActive)))
}

// Alloc returns one allocation.
func (v *View) Alloc(id string) *model.Allocation { return allocs.get(v, key(id)) }

// AllocsByPrefix yields allocations by ID.
func (v *View) AllocsByPrefix(prefix string) iter.Seq[*model.Allocation] {
	return allocs.scan(v, primary, prefix)
}

// AllocsByJob includes the allocations of purged jobs of that name.
func (v *View) AllocsByJob(k model.JobKey) []*model.Allocation {
	return slices.Collect(allocs.scan(v, byJob, jobKey(k)))
}

// AllocsByNode includes allocations that have ended.
func (v *View) AllocsByNode(nodeID string) []*model.Allocation {
	return slices.Collect(allocs.scan(v, byNode, key(nodeID)))
}

// AllocsByDeployment returns the allocations that belong to a deployment now.
func (v *View) AllocsByDeployment(d *model.Deployment) []*model.Allocation {
	return slices.DeleteFunc(v.AllocsByJob(d.JobKey()), func(a *model.Allocation) bool {
		return a.DeploymentID != d.ID
	})
}
