package httpapi

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// registerAsCaller records whose token submitted the job, whatever the job itself says.
func registerAsCaller(r *request, in *api.JobRegisterRequest) (any, error) {
	if in.Job != nil {
		in.Job.NomadTokenID = new(r.caller.AccessorID)
	}
	return registerJob(r, in)
}

func evaluateJob(r *request, in *api.JobEvaluateRequest) (any, error) {
	if err := r.sameID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := r.Server.Jobs.Evaluate(r.jobKey(), in.EvalOptions.ForceReschedule)
	return r.registered(outcome, nil, err)
}

// requireID is sameID for bodies in which every other field has a usable zero,
// so that an empty object would do harm.
func (r *request) requireID(what, inBody string) error {
	if inBody == "" {
		return badRequest("%s must be specified", what)
	}
	return r.sameID(what, inBody)
}

func revertJob(r *request, in *api.JobRevertRequest) (any, error) {
	if err := r.requireID("JobID", in.JobID); err != nil {
		return nil, err
	}
	if target := r.Server.Store().View().JobVersion(r.jobKey(), in.JobVersion); target != nil {
		if err := r.requireNeedsOf(target.Spec); err != nil {
			return nil, err
		}
	}
	return r.registered(r.Server.Jobs.Revert(r.jobKey(), in.JobVersion, in.EnforcePriorVersion, r.caller.AccessorID))
}

func markJobStable(r *request, in *api.JobStabilityRequest) (any, error) {
	if err := r.requireID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := r.Server.Jobs.MarkStable(r.jobKey(), in.JobVersion, in.Stable)
	if err != nil {
		return nil, err
	}
	return r.wrote(outcome).written, nil
}

func tagJobVersion(r *request, in *api.TagVersionRequest) (any, error) {
	if r.path[1] == "" {
		return nil, badRequest("a tag needs a name")
	}
	var version *uint64
	if !in.Latest {
		version = &in.Version
	}
	return r.changedTag(r.Server.Jobs.TagVersion(r.jobKey(), version, r.path[1], in.Description))
}

func untagJobVersion(r *request) (any, error) {
	return r.changedTag(r.Server.Jobs.UntagVersion(r.jobKey(), r.path[1]))
}

func (r *request) changedTag(outcome model.Outcome, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	answer := struct {
		api.JobVersionTag
		written
		leaderContact
	}{written: r.wrote(outcome).written}
	for _, version := range r.Server.Store().View().JobVersions(r.jobKey()) {
		if version.Tag != nil && version.Tag.Name == r.path[1] {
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

func dispatchJob(r *request, in *dispatchRequest) (any, error) {
	if err := r.sameID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := r.Server.Jobs.Dispatch(r.jobKey(), &in.JobDispatchRequest, cmp.Or(r.param("idempotency_token"), in.IdempotencyToken), r.caller.AccessorID)
	if err != nil {
		return nil, err
	}
	return struct {
		DispatchedJobID string
		JobCreateIndex  uint64
		evaluated
	}{outcome.Job.ID, outcome.Job.CreateIndex, r.wrote(outcome)}, nil
}

func dispatchPayload(r *request) (any, error) {
	payload, err := r.body()
	if err != nil {
		return nil, err
	}
	return dispatchJob(r, &dispatchRequest{JobDispatchRequest: api.JobDispatchRequest{Payload: payload}})
}

func forcePeriodicJob(r *request) (any, error) {
	outcome, err := r.Server.Jobs.ForcePeriodic(r.jobKey())
	if err != nil {
		return nil, err
	}
	return r.wrote(outcome), nil
}
