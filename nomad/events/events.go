package events

import (
	"iter"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/nomad/state/table"
)

// Event is a change to one object. The field that is named like its topic is set.
type Event struct {
	Topic      api.Topic
	Type       string
	Key        string
	Namespace  string // empty for an object of the whole cluster
	FilterKeys []string
	Deleted    bool

	Job        *model.Job
	Evaluation *model.Evaluation
	Deployment *model.Deployment
	Allocation *model.Allocation
	Node       *model.Node
	NodePool   *api.NodePool
	Service    *api.ServiceRegistration
}

// As upstream's, a type mostly names the write and not the object: a new job
// and its evaluation are both JobRegistered.
const (
	typePlanResult  = "PlanResult"
	typeEvalUpdated = "EvaluationUpdated"
)

// types are the event types of one command. Drover does in one write what
// upstream does in several, so they may differ by topic.
type types struct{ job, eval, deployment, alloc, node string }

func typesOf(cmd model.Command) types {
	t := types{job: typePlanResult, eval: typeEvalUpdated, deployment: typePlanResult, alloc: typePlanResult, node: "NodeStreamEvent"}
	all := func(name string) types { return types{name, name, name, name, t.node} }
	switch cmd.(type) {
	case *model.RegisterJob, *model.MarkJobStable, *model.TagJobVersion:
		t.job, t.eval = "JobRegistered", "JobRegistered"
	case *model.StopJob, *model.DeleteNamespace:
		t.job, t.eval = "JobDeregistered", "JobDeregistered"
	case *model.Collect:
		t.job = "JobBatchDeregistered"
	case *model.ReportAllocs:
		t = all("AllocationUpdated")
		t.eval = typeEvalUpdated
	case *model.TransitionAllocs:
		t = all("AllocationUpdateDesiredStatus")
	case *model.SetDeploymentStatus:
		t = all("DeploymentStatusUpdate")
	case *model.PromoteDeployment:
		t = all("DeploymentPromotion")
	case *model.SetAllocHealth:
		t = all("DeploymentAllocHealth")
	case *model.RegisterNode:
		t.node = "NodeRegistration"
	case *model.SetNodeDrain, *model.FinishDrain, *model.SetNodeEligibility:
		t.node = "NodeDrain"
	}
	return t
}

// Of yields a commit's events. Evaluations, deployments and allocations that
// are collected as garbage have none.
func Of(commit *state.Commit) iter.Seq[Event] {
	t := typesOf(commit.Command)
	return func(yield func(Event) bool) {
		_ = each(commit.NodePools, poolEvent, yield) &&
			each(commit.Nodes, t.nodeEvent, yield) &&
			each(jobChanges(commit), t.jobEvent, yield) &&
			each(commit.Evals, t.evalEvent, yield) &&
			each(commit.Deployments, t.deploymentEvent, yield) &&
			each(commit.Allocs, t.allocEvent, yield) &&
			each(commit.Services, serviceEvent, yield)
	}
}

func each[T any](changes []table.Change[T], describe func(*T, bool) (Event, bool), yield func(Event) bool) bool {
	for _, change := range changes {
		if event, exists := describe(change.Row(), change.After == nil); exists && !yield(event) {
			return false
		}
	}
	return true
}

// jobChanges includes the jobs whose status changed, which their summary holds.
func jobChanges(commit *state.Commit) []table.Change[model.Job] {
	var changes []table.Change[model.Job]
	written := map[model.JobKey]bool{}
	for _, change := range commit.Jobs {
		changes, written[change.Row().JobKey] = append(changes, change), true
	}
	for _, change := range commit.Summaries {
		if change.Before != nil && change.After != nil && change.Before.Status != change.After.Status && !written[change.After.JobKey] {
			job := commit.View().Job(change.After.JobKey)
			changes = append(changes, table.Change[model.Job]{Before: job, After: job})
		}
	}
	return changes
}

func (t types) jobEvent(job *model.Job, deleted bool) (Event, bool) {
	return Event{Topic: api.TopicJob, Type: t.job, Key: job.ID, Namespace: job.Namespace, Deleted: deleted, Job: job}, true
}

func (t types) evalEvent(eval *model.Evaluation, deleted bool) (Event, bool) {
	return Event{
		Topic: api.TopicEvaluation, Type: t.eval, Key: eval.ID, Namespace: eval.Namespace,
		FilterKeys: []string{eval.JobID, eval.DeploymentID}, Evaluation: eval,
	}, !deleted
}

func (t types) deploymentEvent(d *model.Deployment, deleted bool) (Event, bool) {
	job := d.JobKey()
	return Event{
		Topic: api.TopicDeployment, Type: t.deployment, Key: d.ID, Namespace: job.Namespace,
		FilterKeys: []string{job.ID}, Deployment: d,
	}, !deleted
}

func (t types) allocEvent(alloc *model.Allocation, deleted bool) (Event, bool) {
	job := alloc.JobKey()
	return Event{
		Topic: api.TopicAllocation, Type: t.alloc, Key: alloc.ID, Namespace: job.Namespace,
		FilterKeys: []string{job.ID, alloc.DeploymentID}, Allocation: alloc,
	}, !deleted
}

func (t types) nodeEvent(node *model.Node, deleted bool) (Event, bool) {
	event := Event{Topic: api.TopicNode, Type: t.node, Key: node.ID, Deleted: deleted, Node: node}
	if deleted {
		event.Type = "NodeDeregistration"
	}
	return event, true
}

func poolEvent(pool *api.NodePool, deleted bool) (Event, bool) {
	event := Event{Topic: api.TopicNodePool, Type: "NodePoolUpserted", Key: pool.Name, Deleted: deleted, NodePool: pool}
	if deleted {
		event.Type = "NodePoolDeleted"
	}
	return event, true
}

func serviceEvent(service *api.ServiceRegistration, deleted bool) (Event, bool) {
	event := Event{
		Topic: api.TopicService, Type: "ServiceRegistration", Key: service.ID, Namespace: service.Namespace,
		FilterKeys: []string{service.JobID, service.ServiceName}, Deleted: deleted, Service: service,
	}
	if deleted {
		event.Type = "ServiceDeregistration"
	}
	return event, true
}
