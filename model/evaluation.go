package model

import "github.com/hashicorp/nomad/api"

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
