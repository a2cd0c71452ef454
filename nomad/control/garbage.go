package control

import (
	"iter"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// collectBatchSize is how many objects of a kind go into one raft entry.
const collectBatchSize = 2000

// Retention is how long objects are kept after their last change.
type Retention struct {
	Jobs time.Duration
	// Evals and BatchEvals apply to allocations too.
	Evals       time.Duration
	BatchEvals  time.Duration
	Deployments time.Duration
	Nodes       time.Duration
}

func (r Retention) forJobType(jobType string) time.Duration {
	if jobType == api.JobTypeBatch || jobType == api.JobTypeSysbatch {
		return r.BatchEvals
	}
	return r.Evals
}

// GarbageView is the state that Garbage reads.
type GarbageView interface {
	JobsByPrefix(namespace, prefix string) iter.Seq[*model.Job]
	AllocsByPrefix(prefix string) iter.Seq[*model.Allocation]
	EvalsByPrefix(prefix string) iter.Seq[*model.Evaluation]
	DeploymentsByPrefix(prefix string) iter.Seq[*model.Deployment]
	model.AllocFinder
	Nodes() []*model.Node
	Job(model.JobKey) *model.Job
	JobVersions(model.JobKey) []*model.Job
	JobSummary(model.JobKey) *model.JobSummary
}

// Garbage returns the commands that delete the objects which have ended, are
// older than their retention, and no longer affect scheduling.
func Garbage(view GarbageView, retention Retention, now time.Time) []model.Command {
	var found model.Collect
	expired := func(changed time.Time, keep time.Duration) bool { return keep == 0 || now.Sub(changed) >= keep }
	lastChange := map[model.JobKey]time.Time{}
	touch := func(job model.JobKey, at time.Time) {
		if at.After(lastChange[job]) {
			lastChange[job] = at
		}
	}
	// referenced holds the evaluations, deployments and nodes that allocations still need.
	referenced := map[string]bool{}

	needs := newAllocNeeds(view)
	for alloc := range view.AllocsByPrefix("") {
		// The replacement waits for stop_on_client_after, counted from when the node
		// went down, so the node must be kept.
		if alloc.Lost && alloc.Group().Disconnect.StopOnClientAfter > 0 && needs.awaitsReplacement(alloc) {
			referenced[alloc.NodeID] = true
		}
	}
	for _, node := range view.Nodes() {
		if node.Status == api.NodeStatusDown && !referenced[node.ID] && expired(node.StatusUpdatedAt, retention.Nodes) {
			found.Nodes = append(found.Nodes, node.ID)
		} else {
			needs.nodes[node.ID] = true
		}
	}
	for alloc := range view.AllocsByPrefix("") {
		touch(alloc.JobKey(), alloc.ModifyTime)
		if alloc.Released() && expired(alloc.ModifyTime, retention.forJobType(alloc.Job.Type())) && !needs.includes(alloc) {
			found.Allocs = append(found.Allocs, alloc.ID)
		} else {
			referenced[alloc.EvalID], referenced[alloc.DeploymentID] = true, true
		}
	}
	for eval := range view.EvalsByPrefix("") {
		changed := time.Unix(0, eval.ModifyTime)
		touch(model.EvalJob(eval), changed)
		if !model.EvalIsOpen(eval) && !referenced[eval.ID] && expired(changed, retention.forJobType(eval.Type)) {
			found.Evals = append(found.Evals, eval.ID)
		}
	}
	for deployment := range view.DeploymentsByPrefix("") {
		// Without its failed deployment, the current version would be rolled out again.
		job := view.Job(deployment.JobKey())
		current := job != nil && job.JobModifyIndex == deployment.JobModifyIndex
		if !deployment.Active() && !current && !referenced[deployment.ID] && expired(deployment.ModifyTime, retention.Deployments) {
			found.Deployments = append(found.Deployments, deployment.ID)
		}
	}
	for job := range view.JobsByPrefix(api.AllNamespacesNamespace, "") {
		touch(job.JobKey, job.SubmitTime)
		if jobIsCollectable(view, job) && expired(lastChange[job.JobKey], retention.Jobs) {
			found.Jobs = append(found.Jobs, job.VersionKey())
		}
	}
	return batchCommands(&found)
}

func jobIsCollectable(view GarbageView, job *model.Job) bool {
	summary := view.JobSummary(job.JobKey)
	if summary.Status != model.JobDead || summary.Children.Pending+summary.Children.Running > 0 || !job.Stop && !job.RunsToCompletion() {
		return false
	}
	return !slices.ContainsFunc(view.JobVersions(job.JobKey), func(version *model.Job) bool { return version.Tag != nil })
}

// batchCommands splits what was found into raft entries. Nodes come last, after their allocations.
func batchCommands(found *model.Collect) []model.Command {
	var commands []model.Command
	for jobs := range slices.Chunk(found.Jobs, collectBatchSize) {
		commands = append(commands, &model.Collect{Jobs: jobs})
	}
	for ids := range slices.Chunk(found.Allocs, collectBatchSize) {
		commands = append(commands, &model.Collect{Allocs: ids})
	}
	for ids := range slices.Chunk(found.Evals, collectBatchSize) {
		commands = append(commands, &model.Collect{Evals: ids})
	}
	for ids := range slices.Chunk(found.Deployments, collectBatchSize) {
		commands = append(commands, &model.Collect{Deployments: ids})
	}
	for ids := range slices.Chunk(found.Nodes, collectBatchSize) {
		commands = append(commands, &model.Collect{Nodes: ids})
	}
	return commands
}
