package model

import (
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// Evaluation asks the scheduler to look at one job, and then records what it
// found. A pending one with WaitUntil set is not looked at before that time; a
// blocked one is looked at again whenever capacity may have grown.
type Evaluation = api.Evaluation

// What can trigger an evaluation.
const (
	TriggerJobRegister       = "job-register"
	TriggerJobDeregister     = "job-deregister"
	TriggerJobScaling        = "job-scaling"
	TriggerPeriodicJob       = "periodic-job"
	TriggerNodeUpdate        = "node-update"
	TriggerNodeDrain         = "node-drain"
	TriggerAllocStop         = "alloc-stop"
	TriggerAllocFailure      = "alloc-failure"
	TriggerAllocReschedule   = "alloc-reschedule"
	TriggerQueuedAllocs      = "queued-allocs"
	TriggerDeployment        = "deployment-watcher"
	TriggerPreemption        = "preemption"
	TriggerDisconnectTimeout = "max-disconnect-timeout"
)

// EvalJob names the job that an evaluation is about.
func EvalJob(eval *Evaluation) JobKey { return JobKey{eval.Namespace, eval.JobID} }

// EvalIsOpen reports whether the scheduler still has work to do on it.
func EvalIsOpen(eval *Evaluation) bool {
	return eval.Status == api.EvalStatusPending || eval.Status == api.EvalStatusBlocked
}

// NewEvaluation returns a pending evaluation of the job.
func NewEvaluation(id string, job *Job, trigger string) *Evaluation {
	return &Evaluation{
		ID:             id,
		Namespace:      job.Namespace,
		JobID:          job.ID,
		JobModifyIndex: job.JobModifyIndex,
		Type:           job.Type(),
		Priority:       job.Priority(),
		TriggeredBy:    trigger,
		Status:         api.EvalStatusPending,
	}
}

const blockedDescription = "created to place remaining allocations"

// BlockedDescription describes a blocked evaluation. For a job that runs on every
// node, it is given the names of the nodes that could not take their allocation.
func BlockedDescription(nodes []string) string {
	const named = 5
	switch {
	case len(nodes) == 0:
		return blockedDescription
	case len(nodes) == 1:
		return blockedDescription + " on node " + nodes[0]
	case len(nodes) <= named:
		return blockedDescription + " on nodes " + strings.Join(nodes, ", ")
	}
	return fmt.Sprintf("%s on nodes %s and %d more", blockedDescription, strings.Join(nodes[:named], ", "), len(nodes)-named)
}

// BlockedNodes names the nodes that a blocked evaluation waits for, as in "node a".
// It is empty if any node would do.
func BlockedNodes(eval *Evaluation) string {
	if nodes, found := strings.CutPrefix(eval.StatusDescription, blockedDescription+" on "); found && eval.Status == api.EvalStatusBlocked {
		return nodes
	}
	return ""
}

// BlockedOnSwap reports whether the evaluation is blocked, and a swap might let it place what is left.
func BlockedOnSwap(eval *Evaluation) bool {
	for _, metric := range eval.FailedTGAllocs {
		for reason := range metric.ConstraintFiltered {
			if eval.Status == api.EvalStatusBlocked && strings.HasSuffix(reason, NotSwapped) {
				return true
			}
		}
	}
	return false
}
