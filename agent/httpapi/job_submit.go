package httpapi

import (
	"cmp"
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
)

// registered is the answer to a write that may give a job a new version.
type registered struct {
	evaluated
	leaderContact
	JobModifyIndex uint64
	Warnings       string
}

func (r *request) registered(outcome model.Outcome, warnings []string, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	answer := registered{evaluated: r.wrote(outcome), Warnings: admit.FormatWarnings(warnings)}
	if outcome.Job != nil {
		answer.JobModifyIndex = outcome.Job.JobModifyIndex
	}
	return answer, nil
}

// scopeJob checks that a submitted job is the one that the path names, if any,
// and puts it in the request's namespace and region, which beat its own.
func (r *request) scopeJob(job *api.Job) error {
	if job == nil {
		return badRequest("Job must be specified")
	}
	if len(r.path) > 0 && job.ID != nil && *job.ID != r.id() {
		return badRequest("Job ID does not match name: %q is not %q", *job.ID, r.id())
	}
	if namespace := cmp.Or(r.param("namespace"), r.bodyNamespace); namespace != "" {
		job.Namespace = &namespace
	}
	if region := r.param("region"); region != "" {
		job.Region = &region
	}
	return nil
}

func registerJob(r *request, in *api.JobRegisterRequest) (any, error) {
	if err := cmp.Or(r.scopeJob(in.Job), blameCaller(r.Server.Jobs.CheckEvalPriority(in.EvalPriority))); err != nil {
		return nil, err
	}
	if in.Job.ID == nil {
		return nil, badRequest("Job ID hasn't been provided")
	}
	if err := r.requireNeedsOf(in.Job); err != nil {
		return nil, err
	}
	return r.registered(r.Server.Jobs.Register(in))
}

func validateJob(r *request, in *api.JobValidateRequest) (any, error) {
	if err := r.scopeJob(in.Job); err != nil {
		return nil, err
	}
	answer := api.JobValidateResponse{DriverConfigValidated: true}
	admitted, err := r.Server.Jobs.Admit(in.Job)
	if refusal, ok := errors.AsType[*admit.Refusal](err); ok {
		answer.Error, answer.ValidationErrors, answer.Warnings = err.Error(), refusal.Problems, admit.FormatWarnings(refusal.Warnings)
	} else if err != nil {
		answer.Error, answer.ValidationErrors = err.Error(), []string{err.Error()}
	} else {
		answer.Warnings = admit.FormatWarnings(admitted.Warnings)
	}
	return answer, nil
}

// parses is shared by the whole process, as its processors are.
var parses = newGate(parsesAtOnce, parsesWaiting)

func parseJob(r *request, in *api.JobsParseRequest) (any, error) {
	if in.JobHCL == "" {
		return nil, badRequest("Job spec is empty")
	}
	return parses.pass(r.ctx().Done(), func() (any, error) { return parseJobText(r, in) })
}

func parseJobText(r *request, in *api.JobsParseRequest) (any, error) {
	job, err := jobspec.ParseInWorker(r.ctx(), in)
	if _, invalid := errors.AsType[jobspec.InvalidError](err); invalid {
		return nil, badRequest("Failed to parse job: %v", err)
	}
	return job, err
}

// stopJob needs nothing for ?global: there is only one region.
func stopJob(r *request) (any, error) {
	if r.flag("purge") && !r.caller.may(submitOr("purge-job"), r.namespace()) {
		return nil, model.ErrDenied
	}
	outcome, err := r.Server.Jobs.Stop(r.jobKey(), api.DeregisterOptions{
		Purge:           r.flag("purge"),
		EvalPriority:    int(r.number("eval_priority")),
		NoShutdownDelay: r.flag("no_shutdown_delay"),
	})
	return r.registered(outcome, nil, blameCaller(err))
}
