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
	outcome, err := r.Server.Apply(&model.EvaluateJob{Job: r.jobKey(), ForceReschedule: in.EvalOptions.ForceReschedule})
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
	return r.registered(r.Server.RevertJob(r.jobKey(), in.JobVersion, in.EnforcePriorVersion, r.caller.AccessorID))
}

func markJobStable(r *request, in *api.JobStabilityRequest) (any, error) {
	if err := r.requireID("JobID", in.JobID); err != nil {
		return nil, err
	}
	outcome, err := r.Server.Apply(&model.MarkJobStable{Job: r.jobKey(), Version: in.JobVersion, Stable: in.Stable})
	if err != nil {
		return nil, err
	}
	return r.wrote(outcome).written, nil
}

func tagJobVersion(r *request, in *api.TagVersionRequest) (any, error) {
	cmd := &model.TagJobVersion{Job: r.jobKey(), Name: r.path[1], Description: in.Description}
	if cmd.Name == "" {
		return nil, badRequest("a tag needs a name")
	}
	if !in.Latest {
		cmd.Version = &in.Version
	}
	return r.changeTag(cmd)
}

func untagJobVersion(r *request) (any, error) {
	return r.changeTag(&model.TagJobVersion{Job: r.jobKey(), Name: r.path[1], Remove: true})
}

func (r *request) changeTag(cmd *model.TagJobVersion) (any, error) {
	outcome, err := r.Server.Apply(cmd)
	if err != nil {
		return nil, err
	}
	answer := struct {
		api.JobVersionTag
		written
		leaderContact
	}{written: r.wrote(outcome).written}
	for _, version := range r.Server.Store().View().JobVersions(cmd.Job) {
		if version.Tag != nil && version.Tag.Name == cmd.Name {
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
	outcome, err := r.Server.DispatchJob(r.jobKey(), &in.JobDispatchRequest, cmp.Or(r.param("idempotency_token"), in.IdempotencyToken), r.caller.AccessorID)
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
	outcome, err := r.Server.ForcePeriodicJob(r.jobKey())
	if err != nil {
		return nil, err
	}
	return r.wrote(outcome), nil
}
