package jobs

import (
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/validate"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// Scale sets a group's count. Without a count it only records the event.
func (s *Service) Scale(key model.JobKey, request *api.ScalingRequest) (model.Outcome, error) {
	switch {
	case request.Target["Group"] == "":
		return model.Outcome{}, model.Invalid.Errorf("missing task group name for scaling action")
	case request.Count != nil && request.Error:
		return model.Outcome{}, model.Invalid.Errorf("scaling action should not contain count if error is true")
	case request.Count != nil && *request.Count < 0:
		return model.Outcome{}, model.Invalid.Errorf("scaling action count can't be negative")
	case request.Count == nil:
		record, err := scalingRecord(s.core.View().Job(key), request)
		if err != nil {
			return model.Outcome{}, err
		}
		return s.core.Apply(record)
	}

	return s.updateJob(key, func(view *state.View, job *model.Job) (*model.RegisterJob, error) {
		record, err := scalingRecord(job, request)
		if err != nil {
			return nil, err
		}
		if err := checkScalable(view, job, record.Group, request); err != nil {
			return nil, err
		}
		spec := model.Copy(job.Spec)
		spec.LookupTaskGroup(record.Group).Count = new(int(*request.Count))
		if _, err := s.admitSpec(spec); err != nil {
			return nil, err
		}
		cmd := s.registerCommand(spec, model.TriggerJobScaling)
		cmd.Stop, cmd.SourceVersion, cmd.Scaling, cmd.TokenID = job.Stop, &job.Version, record, job.TokenID
		return cmd, nil
	})
}

// withScaledCounts returns a copy of a version's spec with the counts that its groups have been scaled to
// since. A count follows the load, not the release. One that the version does not admit is left out.
func (s *Service) withScaledCounts(view *state.View, version *model.Job) *api.Job {
	spec, scalings := model.Copy(version.Spec), view.JobActivity(version.JobKey).ScalingEvents
	for _, group := range spec.TaskGroups {
		events := scalings[*group.Name]
		newest := slices.IndexFunc(events, func(event api.ScalingEvent) bool { return event.Count != nil })
		if newest < 0 || events[newest].CreateIndex <= version.JobModifyIndex {
			continue
		}
		own := group.Count
		group.Count = new(int(*events[newest].Count))
		if _, err := s.admitSpec(spec); err != nil {
			group.Count = own
		}
	}
	return spec
}

func scalingRecord(job *model.Job, request *api.ScalingRequest) (*model.RecordScaling, error) {
	if job == nil {
		return nil, errJobNotFound
	}
	name := request.Target["Group"]
	group := job.Group(name)
	if group == nil {
		return nil, model.Invalid.Errorf("task group %q specified for scaling does not exist in job", name)
	}
	record := &model.RecordScaling{Job: job.JobKey, Group: name, Event: api.ScalingEvent{
		Count:         request.Count,
		PreviousCount: int64(group.Count),
		Error:         request.Error,
		Message:       request.Message,
		Meta:          request.Meta,
	}}
	return record, validate.Size("the scaling event", record.Event)
}

func checkScalable(view *state.View, job *model.Job, group string, request *api.ScalingRequest) error {
	if request.JobModifyIndex > 0 {
		if err := state.CheckJobIndex(job, &request.JobModifyIndex); err != nil {
			return err
		}
	}
	count := *request.Count
	if job.RunsOnEveryNode() && count > 1 {
		return model.Invalid.Errorf("jobs of type %q can only be scaled between 0 and 1", job.Type())
	}
	if policy := job.Spec.LookupTaskGroup(group).Scaling; policy != nil && count < *policy.Min {
		return model.Invalid.Errorf("group count was less than scaling policy minimum: %d < %d", count, *policy.Min)
	} else if policy != nil && count > *policy.Max {
		return model.Invalid.Errorf("group count was greater than scaling policy maximum: %d > %d", count, *policy.Max)
	}
	if deployment := view.LatestDeployment(job.JobKey); deployment != nil && deployment.Active() {
		return model.Invalid.Errorf("job scaling blocked due to active deployment")
	}
	return nil
}
