package jobs

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// Admit fills in a submitted job's defaults and checks it, storing nothing.
// A refusal of the job itself is an *admit.Refusal.
func (s *Service) Admit(submitted *api.Job) (*admit.Result, error) {
	admitted, err := s.admitSpec(submitted)
	if err != nil {
		return admitted, err
	}
	return admitted, admit.RoomForCanaries(admitted.Spec, s.core.View().Nodes)
}

// admitSpec is Admit without regard to the nodes, for a change that places no canary.
func (s *Service) admitSpec(submitted *api.Job) (*admit.Result, error) {
	view := s.core.View()
	options := s.config.Admission
	options.MemoryOversubscription = view.Settings().Scheduler.MemoryOversubscriptionEnabled
	if pool := view.NodePool(*cmp.Or(submitted.NodePool, new(""))); pool != nil && pool.SchedulerConfiguration != nil {
		options.MemoryOversubscription = *cmp.Or(pool.SchedulerConfiguration.MemoryOversubscriptionEnabled, &options.MemoryOversubscription)
	}
	admitted, err := admit.Job(submitted, options)
	if err != nil {
		return nil, err
	}
	if region := *admitted.Spec.Region; region != options.Region {
		return nil, model.Invalid.Errorf("No path to region %q: this cluster is region %q", region, options.Region)
	}
	return admitted, admit.WithinCapabilities(admitted.Spec, view.Namespace(*admitted.Spec.Namespace))
}

// registerCommand returns the command that stores an admitted spec. It modifies and keeps the spec.
func (s *Service) registerCommand(spec *api.Job, trigger string) *model.RegisterJob {
	stop := spec.Stop != nil && *spec.Stop
	spec.Stop = nil
	return &model.RegisterJob{Spec: spec, SpecHash: model.Hash(spec), Stop: stop, Trigger: trigger, KeepVersions: s.config.KeepVersions}
}

func specKey(spec *api.Job) model.JobKey {
	return model.JobKey{Namespace: *spec.Namespace, ID: *spec.ID}
}

// updateJob commits the command that prepare builds from the current job, which may
// be nil. If the job changes in between, it calls prepare again.
func (s *Service) updateJob(key model.JobKey, prepare func(*state.View, *model.Job) (*model.RegisterJob, error)) (model.Outcome, error) {
	for {
		view := s.core.View()
		if view.Settings().Scheduler.RejectJobRegistration {
			return model.Outcome{}, errJobsAreRejected
		}
		current := view.Job(key)
		cmd, err := prepare(view, current)
		if err != nil {
			return model.Outcome{}, err
		}
		cmd.EnforceIndex = new(uint64)
		if current != nil {
			*cmd.EnforceIndex = current.JobModifyIndex
		}
		if outcome, err := s.core.Apply(cmd); model.KindOf(err) != model.Stale {
			return outcome, err
		}
	}
}

// Register admits and stores a job, and has it evaluated. It trusts the job's NomadTokenID.
func (s *Service) Register(request *api.JobRegisterRequest) (outcome model.Outcome, warnings []string, err error) {
	if err := s.CheckEvalPriority(request.EvalPriority); err != nil {
		return outcome, nil, err
	}
	admitted, err := s.Admit(request.Job)
	if err != nil {
		return outcome, nil, err
	}
	source, warnings := request.Submission, admitted.Warnings
	if size := sourceBytes(source); size > s.config.MaxSourceBytes {
		if s.config.MaxSourceBytes > 0 {
			warnings = append(warnings, fmt.Sprintf("the job's source of %d bytes is not kept: job_max_source_size is %d", size, s.config.MaxSourceBytes))
		}
		source = nil
	}

	outcome, err = s.updateJob(specKey(admitted.Spec), func(view *state.View, current *model.Job) (*model.RegisterJob, error) {
		if request.EnforceIndex {
			if err := state.CheckJobIndex(current, &request.JobModifyIndex); err != nil {
				return nil, err
			}
		}
		cmd := s.registerCommand(s.keepUpstreams(view, inheritFromStored(admitted.Spec, current, request), current), model.TriggerJobRegister)
		cmd.Source, cmd.EvalPriority, cmd.TokenID = source, request.EvalPriority, *cmp.Or(request.Job.NomadTokenID, new(""))
		if request.PreserveCounts {
			return cmd, admit.Volumes(cmd.Spec)
		}
		return cmd, nil
	})
	return outcome, warnings, err
}

func sourceBytes(source *api.JobSubmission) int {
	if source == nil {
		return 0
	}
	size := len(source.Source) + len(source.Variables)
	for name, value := range source.VariableFlags {
		size += len(name) + len(value)
	}
	return size
}

// inheritFromStored returns a copy of spec with what it inherits from the stored job.
func inheritFromStored(spec *api.Job, current *model.Job, request *api.JobRegisterRequest) *api.Job {
	spec = model.Copy(spec)
	if current == nil {
		return spec
	}
	spec.ParentID = current.Spec.ParentID
	for _, group := range spec.TaskGroups {
		stored := current.Spec.LookupTaskGroup(*group.Name)
		if stored == nil {
			continue
		}
		if request.PreserveCounts {
			group.Count = stored.Count
		}
		for _, task := range group.Tasks {
			for _, storedTask := range stored.Tasks {
				if request.PreserveResources && storedTask.Name == task.Name {
					task.Resources = storedTask.Resources
				}
			}
		}
	}
	return spec
}

// CheckEvalPriority refuses a priority above job_max_priority. With 0 the job's own is used.
func (s *Service) CheckEvalPriority(priority int) error {
	if limit := s.config.Admission.MaxPriority; priority < 0 || priority > limit {
		return model.Invalid.Errorf("Eval priority must be between 1 and %d inclusively", limit)
	}
	return nil
}
