package state

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

// Imported is a whole state that another program made. Its rows have their indexes and times already.
type Imported struct {
	// Index is that of the last write, and BootstrapIndex that of the ACLs' bootstrap, or 0.
	Index, BootstrapIndex uint64
	Settings              model.Settings

	Namespaces []*api.Namespace
	Pools      []*api.NodePool
	Nodes      []*model.Node

	// Jobs has the latest of each job's Versions.
	Jobs, Versions []*model.Job
	Sources        []*model.JobSource
	Activities     []*model.JobActivity
	// Queued counts, by job and group, the allocations that found no node.
	Queued      map[model.JobKey]map[string]int
	Evals       []*model.Evaluation
	Deployments []*model.Deployment
	Allocs      []*model.Allocation
	Services    []*api.ServiceRegistration

	Policies      []*model.ACLPolicy
	Roles         []*api.ACLRole
	Tokens        []*model.ACLToken
	OneTimeTokens []*model.OneTimeToken

	RootKeys  []*model.RootKey
	KeyUses   []*model.KeyUse
	Variables []*model.Variable

	CSIPlugins     []*model.CSIPlugin
	CSIVolumes     []*model.CSIVolume
	CSIClaims      []*model.CSIClaim
	CSIAttachments []*model.CSIAttachment
	HostVolumes    []*model.DynamicVolume
}

// Import returns a store that holds the rows as they are, and what follows from them: summaries and usage.
func Import(in *Imported) *Store {
	in.awaitSwaps()
	store := New()
	w := newWrite(store.db.Load(), in.Index, model.Stamp{})
	defer w.txn.Abort()

	settings.Put(w.txn, &in.Settings)
	if in.BootstrapIndex != 0 {
		table.Marks.Put(w.txn, &table.Mark{Name: bootstrapMark, Index: in.BootstrapIndex})
	}
	putAll(w, namespaces, in.Namespaces)
	putAll(w, pools, in.Pools)
	putAll(w, nodes, in.Nodes)
	putAll(w, jobs, in.Jobs)
	putAll(w, versions, in.Versions)
	putAll(w, sources, in.Sources)
	putAll(w, activities, in.Activities)
	putAll(w, evals, in.Evals)
	putAll(w, deployments, in.Deployments)
	putAll(w, allocs, in.Allocs)
	putAll(w, services, in.Services)
	putAll(w, aclPolicies, in.Policies)
	putAll(w, aclRoles, in.Roles)
	putAll(w, aclTokens, in.Tokens)
	putAll(w, oneTimeTokens, in.OneTimeTokens)
	putAll(w, rootKeys, in.RootKeys)
	putAll(w, keyUses, in.KeyUses)
	putAll(w, variables, in.Variables)
	putAll(w, csiPlugins, in.CSIPlugins)
	putAll(w, csiVolumes, in.CSIVolumes)
	putAll(w, csiClaims, in.CSIClaims)
	putAll(w, csiAttachments, in.CSIAttachments)
	putAll(w, dynamicVolumes, in.HostVolumes)

	for _, alloc := range in.Allocs {
		if alloc.HoldsResources() {
			w.usage(alloc.NodeID).Add(&alloc.Resources)
		}
	}
	for _, job := range in.Jobs {
		// No child has a summary yet. Each is counted in its parent's as it is stored.
		summary := w.CountSummary(job)
		for _, group := range job.Groups() {
			counts := summary.Groups[group.Name]
			counts.Queued = in.Queued[job.JobKey][group.Name]
			summary.Groups[group.Name] = counts
		}
		w.summaries[job.JobKey] = summary
	}
	w.capacityGrew()
	w.commit()
	return store
}

// putAll also moves the index of the table's lists to the last write, since nothing tells when
// a row was last deleted. A blocking query then answers once more, and never sees an index go back.
func putAll[T any](w *write, t *table.Table[T], rows []*T) {
	for _, row := range rows {
		t.Put(w.txn, row)
	}
	t.MarkDeletion(w.txn)
}
