package inplace

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/migrate/transfer"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

const kindJob = "job"

// revisions has, for each thing that a user can write, a text that changes when the thing does.
func revisions(v *state.View) map[transfer.Ref]string {
	const all = api.AllNamespacesNamespace
	found := map[transfer.Ref]string{}
	add := func(kind, namespace, name, revision string) {
		found[transfer.Ref{Kind: kind, Namespace: namespace, Name: name}] = revision
	}
	for job := range v.JobsByPrefix(all, "") {
		var tags []*api.JobVersionTag
		for _, version := range v.JobVersions(job.JobKey) {
			if version.Tag != nil {
				tags = append(tags, version.Tag)
			}
		}
		add(kindJob, job.Namespace, job.ID, model.Hash(job.JobModifyIndex)+model.Hash(tags))
	}
	for variable := range v.VariablesByPrefix(all, "") {
		add("variable", variable.Namespace, variable.Path, model.Hash(variable.ModifyIndex))
	}
	for token := range v.ACLTokens() {
		if token.Expires.IsZero() || token.Expires.After(time.Now()) {
			add("token", "", token.AccessorID, model.Hash(token.ModifyIndex))
		}
	}
	for policy := range v.ACLPolicies() {
		add("policy", "", policy.Name, model.Hash(policy.ModifyIndex))
	}
	for role := range v.ACLRoles() {
		add("role", "", role.Name, model.Hash(role.ModifyIndex))
	}
	for namespace := range v.NamespacesByPrefix("") {
		add("namespace", "", namespace.Name, model.Hash(namespace.ModifyIndex))
	}
	for pool := range v.NodePoolsByPrefix("") {
		add("node pool", "", pool.Name, model.Hash(pool.ModifyIndex))
	}
	for volume := range v.CSIVolumesByPrefix(all, "") {
		add("CSI volume", volume.Namespace, volume.ID, model.Hash([]int64{int64(volume.CreateIndex), volume.CapacityBytes}))
	}
	for volume := range v.DynamicVolumesByPrefix("") {
		add("host volume", volume.Namespace, volume.ID, model.Hash(volume.CreateIndex))
	}
	for _, key := range v.RootKeys() {
		add("root key", "", key.ID, "")
	}
	for _, node := range v.Nodes() {
		// Upstream gives every node some keys for Consul Connect.
		meta := maps.Collect(maps.All(node.Meta))
		maps.DeleteFunc(meta, func(key, _ string) bool { return strings.HasPrefix(key, "connect.") })
		add("node", "", node.Name, model.Hash([]bool{node.Ineligible, node.Drain != nil})+model.Hash(meta))
	}
	// The pause belongs to the takeover or the rollback.
	scheduler := v.Settings().Scheduler
	scheduler.PauseEvalBroker, scheduler.CreateIndex, scheduler.ModifyIndex = false, 0, 0
	add("scheduler configuration", "", "", model.Hash(scheduler))
	return found
}

// noteLosses adds what upstream, which goes on from then, will not know of.
func noteLosses(then, now *state.View, found *transfer.Check) {
	before, after := revisions(then), revisions(now)
	for ref, revision := range after {
		if earlier, existed := before[ref]; !existed {
			found.Add(ref, transfer.Lost, "it was made after the takeover")
		} else if earlier != revision {
			found.Add(ref, transfer.Lost, "its changes since the takeover are undone")
		}
	}
	for ref := range before {
		collected := ref.Kind == kindJob && hasEnded(then, model.JobKey{Namespace: ref.Namespace, ID: ref.Name})
		if _, exists := after[ref]; !exists && !collected {
			found.Add(ref, transfer.Lost, "it was deleted after the takeover, and comes back")
		}
	}
	for alloc := range then.AllocsByPrefix("") {
		if !alloc.Wanted() || !alloc.MayRun() {
			continue
		}
		ref := transfer.Ref{Kind: "allocation", Namespace: alloc.Job.Namespace, Name: alloc.Name()}
		if lostAttachment(then, now, alloc) {
			found.Add(ref, transfer.Warning, "its CSI volume has been detached since, and upstream attaches none twice; it fails there and must be rescheduled")
		}
		switch present, node := now.Alloc(alloc.ID), now.Node(alloc.NodeID); {
		case node != nil && node.Unswapped:
		case alloc.Job.RunsToCompletion():
			found.Add(ref, transfer.Lost, "upstream starts this batch work again from the beginning, even if it has finished since")
		case alloc.Group().KeepsDisk && (present == nil || present.Next != ""):
			found.Add(ref, transfer.Lost, "its disk has passed to a successor, so upstream starts it without that data")
		case (present == nil || !present.MayRun()) && hasArtifacts(alloc):
			found.Add(ref, transfer.Warning, "it has ended, and upstream fetches no artifact twice; if its directory was collected, it fails there and must be rescheduled")
		}
	}
	slices.SortStableFunc(found.Entries, func(a, b transfer.Entry) int { return cmp.Compare(a.String(), b.String()) })
}

func hasArtifacts(alloc *model.Allocation) bool {
	return slices.ContainsFunc(alloc.TaskGroup().Tasks, func(task *api.Task) bool { return len(task.Artifacts) > 0 })
}

func lostAttachment(then, now *state.View, alloc *model.Allocation) bool {
	return slices.ContainsFunc(alloc.CSIVolumes(), func(name string) bool {
		before, after := then.CSIAttachment(alloc.VolumeKey(name), alloc.NodeID), now.CSIAttachment(alloc.VolumeKey(name), alloc.NodeID)
		return before != nil && (after == nil || after.CreateIndex > now.Settings().Takeover.Index)
	})
}
