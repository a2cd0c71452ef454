package jobs

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/httpapi"
	"github.com/drover/drover/agent/routes/internal/perm"
	"github.com/drover/drover/model"
)

// registerAsCaller records whose token submitted the job, whatever the job itself says.
func (d Deps) registerAsCaller(r *httpapi.Request, in *api.JobRegisterRequest) (any, error) {
	if in.Job != nil {
		in.Job.NomadTokenID = new(r.Caller.AccessorID)
	}
	return d.registerJob(r, in)
}

func (d Deps) evaluateJob(r *httpapi.Request, in *api.JobEvaluateRequest) (any, error) {
	if err := r.SameID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := d.Jobs.Evaluate(r.JobKey(), in.EvalOptions.ForceReschedule)
	return respondRegistered(r, outcome, nil, err)
}

func (d Deps) revertJob(r *httpapi.Request, in *api.JobRevertRequest) (any, error) {
	if err := r.RequireID("JobID", in.JobID); err != nil {
		return nil, err
	}
	if target := r.View().JobVersion(r.JobKey(), in.JobVersion); target != nil && !perm.MayUseStorage(r.Caller, r.Namespace(), target.Spec) {
		return nil, model.ErrDenied
	}
	outcome, warnings, err := d.Jobs.Revert(r.JobKey(), in.JobVersion, in.EnforcePriorVersion, r.Caller.AccessorID)
	return respondRegistered(r, outcome, warnings, err)
}

func (d Deps) markJobStable(r *httpapi.Request, in *api.JobStabilityRequest) (any, error) {
	if err := r.RequireID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := d.Jobs.MarkStable(r.JobKey(), in.JobVersion, in.Stable)
	if err != nil {
		return nil, err
	}
	return r.Wrote(outcome).Written, nil
}

type tagRequest struct {
	api.TagVersionRequest
	// Job, if set, is a version from another cluster, to be stored under the tag.
	Job        *api.Job
	Submission *api.JobSubmission
	TaggedTime int64
}

func (d Deps) tagPastVersion(r *httpapi.Request, in *tagRequest) (any, error) {
	if !r.Caller.Management {
		return nil, model.ErrDenied
	}
	if err := scopeJob(r, in.Job); err != nil {
		return nil, err
	}
	in.Job.Namespace, in.Job.ID = new(r.JobKey().Namespace), new(r.ID())
	outcome, err := d.Jobs.AddPastVersion(in.Job, in.Submission, api.JobVersionTag{Name: r.PathValues[1], Description: in.Description, TaggedTime: in.TaggedTime})
	return respondWithTag(r, outcome, err)
}

func (d Deps) tagJobVersion(r *httpapi.Request, in *tagRequest) (any, error) {
	if r.PathValues[1] == "" {
		return nil, httpapi.BadRequest("a tag needs a name")
	}
	if in.Job != nil {
		return d.tagPastVersion(r, in)
	}
	var version *uint64
	if !in.Latest {
		version = &in.Version
	}
	outcome, err := d.Jobs.TagVersion(r.JobKey(), version, r.PathValues[1], in.Description)
	return respondWithTag(r, outcome, err)
}

func (d Deps) untagJobVersion(r *httpapi.Request) (any, error) {
	outcome, err := d.Jobs.UntagVersion(r.JobKey(), r.PathValues[1])
	return respondWithTag(r, outcome, err)
}

func respondWithTag(r *httpapi.Request, outcome model.Outcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	answer := struct {
		api.JobVersionTag
		httpapi.Written
		httpapi.LeaderContact
	}{Written: r.Wrote(outcome).Written}
	for _, version := range r.View().JobVersions(r.JobKey()) {
		if version.Tag != nil && version.Tag.Name == r.PathValues[1] {
			answer.JobVersionTag = *version.Tag
		}
	}
	return answer, nil
}

type dispatchRequest struct {
	api.JobDispatchRequest
	api.WriteRequest
	IdempotencyToken string
}

func (d Deps) dispatchJob(r *httpapi.Request, in *dispatchRequest) (any, error) {
	if err := r.SameID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := d.Jobs.Dispatch(r.JobKey(), &in.JobDispatchRequest, cmp.Or(r.Param("idempotency_token"), in.IdempotencyToken), r.Caller.AccessorID)
	if err != nil {
		return nil, err
	}
	return struct {
		DispatchedJobID string
		JobCreateIndex  uint64
		httpapi.Evaluated
	}{outcome.Job.ID, outcome.Job.CreateIndex, r.Wrote(outcome)}, nil
}

func (d Deps) dispatchPayload(r *httpapi.Request) (any, error) {
	payload, err := r.Body()
	if err != nil {
		return nil, err
	}
	return d.dispatchJob(r, &dispatchRequest{JobDispatchRequest: api.JobDispatchRequest{Payload: payload}})
}

func (d Deps) forcePeriodicJob(r *httpapi.Request) (any, error) {
	outcome, err := d.Jobs.ForcePeriodic(r.JobKey())
	if err != nil {
		return nil, err
	}
	return r.Wrote(outcome), nil
}
