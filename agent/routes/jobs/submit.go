package jobs

import (
	"cmp"
	"errors"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/jobspec"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
)

// registerResponse is the answer to a write that may give a job a new version.
type registerResponse struct {
	httpapi.Evaluated
	httpapi.LeaderContact
	JobModifyIndex uint64
	Warnings       string
}

func respondRegistered(r *httpapi.Request, outcome model.Outcome, warnings []string, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	answer := registerResponse{Evaluated: r.Wrote(outcome), Warnings: admit.FormatWarnings(warnings)}
	if outcome.Job != nil {
		answer.JobModifyIndex = outcome.Job.JobModifyIndex
	}
	return answer, nil
}

// scopeJob checks that a submitted job is the one that the path names, if any, and puts
// it in the request's namespace and region, which override its own.
func scopeJob(r *httpapi.Request, job *api.Job) error {
	if job == nil {
		return httpapi.BadRequest("Job must be specified")
	}
	if len(r.PathValues) > 0 && job.ID != nil && *job.ID != r.ID() {
		return httpapi.BadRequest("Job ID does not match name: %q is not %q", *job.ID, r.ID())
	}
	if namespace := cmp.Or(r.Param("namespace"), r.BodyNamespace); namespace != "" {
		job.Namespace = &namespace
	}
	if region := r.Param("region"); region != "" {
		job.Region = &region
	}
	return nil
}

func (d Deps) registerJob(r *httpapi.Request, in *api.JobRegisterRequest) (any, error) {
	if err := cmp.Or(scopeJob(r, in.Job), httpapi.AsClientError(d.Jobs.CheckEvalPriority(in.EvalPriority))); err != nil {
		return nil, err
	}
	if in.Job.ID == nil {
		return nil, httpapi.BadRequest("Job ID hasn't been provided")
	}
	if !perm.MayUseStorage(r.Caller, r.Namespace(), in.Job) {
		return nil, model.ErrDenied
	}
	outcome, warnings, err := d.Jobs.Register(in)
	return respondRegistered(r, outcome, warnings, err)
}

func (d Deps) validateJob(r *httpapi.Request, in *api.JobValidateRequest) (any, error) {
	if err := scopeJob(r, in.Job); err != nil {
		return nil, err
	}
	answer := api.JobValidateResponse{DriverConfigValidated: true}
	admitted, err := d.Jobs.Admit(in.Job)
	if refusal, ok := errors.AsType[*admit.Refusal](err); ok {
		answer.Error, answer.ValidationErrors, answer.Warnings = err.Error(), refusal.Problems, admit.FormatWarnings(refusal.Warnings)
	} else if err != nil {
		answer.Error, answer.ValidationErrors = err.Error(), []string{err.Error()}
	} else {
		answer.Warnings = admit.FormatWarnings(admitted.Warnings)
	}
	return answer, nil
}

// One parse can take seconds of CPU, which an agent also needs for its heartbeats.
const (
	parsesAtOnce  = 2
	parsesWaiting = 62
)

// parses is one limiter for the whole process, since the CPUs are shared too.
var parses = httpapi.NewLimiter(parsesAtOnce, parsesWaiting)

func parseJob(r *httpapi.Request, in *api.JobsParseRequest) (any, error) {
	if in.JobHCL == "" {
		return nil, httpapi.BadRequest("Job spec is empty")
	}
	return parses.Do(r.Context().Done(), func() (any, error) { return parseJobText(r, in) })
}

func parseJobText(r *httpapi.Request, in *api.JobsParseRequest) (any, error) {
	job, err := jobspec.ParseInWorker(r.Context(), in)
	if _, invalid := errors.AsType[jobspec.InvalidError](err); invalid {
		return nil, httpapi.BadRequest("Failed to parse job: %v", err)
	}
	return job, err
}

// stopJob needs nothing for ?global: there is only one region.
func (d Deps) stopJob(r *httpapi.Request) (any, error) {
	if r.Flag("purge") && !r.Caller.May(perm.SubmitOr("purge-job"), r.Namespace()) {
		return nil, model.ErrDenied
	}
	outcome, err := d.Jobs.Stop(r.JobKey(), api.DeregisterOptions{
		Purge:           r.Flag("purge"),
		EvalPriority:    int(r.Number("eval_priority")),
		NoShutdownDelay: r.Flag("no_shutdown_delay"),
	})
	return respondRegistered(r, outcome, nil, httpapi.AsClientError(err))
}
