package nomad

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state"
)

// The API's own words, which clients match.
var (
	errJobNotFound     = model.NotFound.Errorf("job not found")
	errJobsAreRejected = model.Unavailable.Errorf("Job registration, dispatch, and scale are disabled by the scheduler configuration")
)

// AdmitJob fills in a submitted job's defaults and checks it, storing nothing.
// A refusal of the job itself is an *admit.Refusal.
func (s *Server) AdmitJob(submitted *api.Job) (*admit.Result, error) {
	view := s.store.View()
	options := s.config.Admission
	options.Region = s.config.Region
	options.MemoryOversubscription = view.Settings().Scheduler.MemoryOversubscriptionEnabled
	if pool := view.NodePool(*cmp.Or(submitted.NodePool, new(""))); pool != nil && pool.SchedulerConfiguration != nil {
		options.MemoryOversubscription = *cmp.Or(pool.SchedulerConfiguration.MemoryOversubscriptionEnabled, &options.MemoryOversubscription)
	}
	admitted, err := admit.Job(submitted, options)
	if err != nil {
		return nil, err
	}
	if region := *admitted.Spec.Region; region != s.config.Region {
		return nil, model.Invalid.Errorf("No path to region %q: this cluster is region %q", region, s.config.Region)
	}
	return admitted, admit.WithinCapabilities(admitted.Spec, view.Namespace(*admitted.Spec.Namespace))
}

// registration returns the command that stores an admitted spec. It takes the
// spec over.
func (s *Server) registration(spec *api.Job, trigger string) *model.RegisterJob {
	stop := spec.Stop != nil && *spec.Stop
	spec.Stop = nil
	return &model.RegisterJob{Spec: spec, SpecHash: model.Hash(spec), Stop: stop, Trigger: trigger, KeepVersions: s.config.KeepVersions}
}

func specKey(spec *api.Job) model.JobKey {
	return model.JobKey{Namespace: *spec.Namespace, ID: *spec.ID}
}

// updateJob registers what prepare makes of the job as it stands, which may be
// nil. If another write gets in between, it prepares again.
func (s *Server) updateJob(key model.JobKey, prepare func(*state.View, *model.Job) (*model.RegisterJob, error)) (model.Outcome, error) {
	for {
		view := s.store.View()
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
		if outcome, err := s.Apply(cmd); model.KindOf(err) != model.Stale {
			return outcome, err
		}
	}
}

// RegisterJob admits and stores a job, and has it evaluated. It trusts the job's NomadTokenID.
func (s *Server) RegisterJob(request *api.JobRegisterRequest) (outcome model.Outcome, warnings []string, err error) {
	if err := s.checkEvalPriority(request.EvalPriority); err != nil {
		return outcome, nil, err
	}
	admitted, err := s.AdmitJob(request.Job)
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

	outcome, err = s.updateJob(specKey(admitted.Spec), func(_ *state.View, current *model.Job) (*model.RegisterJob, error) {
		if request.EnforceIndex {
			if err := state.CheckJobIndex(current, &request.JobModifyIndex); err != nil {
				return nil, err
			}
		}
		cmd := s.registration(carryOver(admitted.Spec, current, request), model.TriggerJobRegister)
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

// carryOver returns a copy of spec with what it inherits from the stored job.
func carryOver(spec *api.Job, current *model.Job, request *api.JobRegisterRequest) *api.Job {
	spec = model.Copy(spec)
	if current == nil {
		return spec
	}
	spec.ParentID = current.Spec.ParentID
	for _, group := range spec.TaskGroups {
		stored := current.Group(*group.Name)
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

func (s *Server) checkEvalPriority(priority int) error {
	if limit := s.config.Admission.MaxPriority; priority < 0 || priority > limit {
		return model.Invalid.Errorf("Eval priority must be between 1 and %d inclusively", limit)
	}
	return nil
}

// StopJob makes a job's allocations unwanted and returns without waiting for
// them. Stopping a job that does not exist does nothing.
func (s *Server) StopJob(key model.JobKey, options api.DeregisterOptions) (model.Outcome, error) {
	if err := s.checkEvalPriority(options.EvalPriority); err != nil {
		return model.Outcome{}, err
	}
	return s.Apply(&model.StopJob{
		Job:             key,
		Purge:           options.Purge,
		NoShutdownDelay: options.NoShutdownDelay,
		EvalPriority:    options.EvalPriority,
		KeepVersions:    s.config.KeepVersions,
	})
}

// RevertJob registers an older version of a job as its newest.
func (s *Server) RevertJob(key model.JobKey, version uint64, enforcePrior *uint64, tokenID string) (outcome model.Outcome, warnings []string, err error) {
	outcome, err = s.updateJob(key, func(view *state.View, current *model.Job) (*model.RegisterJob, error) {
		target := view.JobVersion(key, version)
		switch {
		case current == nil:
			return nil, errJobNotFound
		case current.Version == version:
			return nil, model.Invalid.Errorf("can't revert to current version")
		case target == nil:
			return nil, model.NotFound.Errorf("job %q in namespace %q at version %d not found", key.ID, key.Namespace, version)
		case enforcePrior != nil && *enforcePrior != current.Version:
			return nil, model.Conflict.Errorf("Current job has version %d; enforcing version %d", current.Version, *enforcePrior)
		}
		// What was acceptable then may not be now.
		admitted, err := s.AdmitJob(target.Spec)
		if err != nil {
			return nil, err
		}
		warnings = admitted.Warnings
		cmd := s.reversion(target)
		cmd.TokenID = tokenID
		return cmd, nil
	})
	return outcome, warnings, err
}

func (s *Server) reversion(target *model.Job) *model.RegisterJob {
	cmd := s.registration(model.Copy(target.Spec), model.TriggerJobRegister)
	cmd.Stop, cmd.SourceVersion, cmd.TokenID = target.Stop, &target.Version, target.TokenID
	return cmd
}

// StopAlloc has an allocation stopped and replaced, and returns without waiting.
func (s *Server) StopAlloc(id string, transition model.Transition) (model.Outcome, error) {
	if s.store.View().Alloc(id) == nil {
		return model.Outcome{}, model.NotFound.Errorf("allocation not found")
	}
	transition.Migrate = true
	return s.Apply(&model.TransitionAllocs{AllocIDs: []string{id}, Transition: transition, Trigger: model.TriggerAllocStop})
}
