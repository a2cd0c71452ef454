package transfer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/drover/drover/command/internal/ptr"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
)

const (
	kindJob = "job"
	// holdTag keeps a held job from garbage collection, which spares tagged jobs.
	holdTag = "held-by-migration"
)

func jobPath(id string) string { return "job/" + escape(id) }

var jobs = kind{name: kindJob, list: listJobs, read: readJob}

func listJobs(ctx context.Context, s *source) (refs []Ref, err error) {
	stubs, err := list[api.JobListStub](ctx, s.reader, api.AllNamespacesNamespace, "jobs")
	ended := 0
	for _, stub := range stubs {
		switch ref := (Ref{kindJob, stub.Namespace, stub.ID}); {
		case stub.ParentID == "":
			refs = append(refs, ref)
		case stub.Status == model.JobDead:
			ended++
		case stub.Periodic:
			s.note(ref, Lost, "it was dispatched with a schedule; stop it on the source, and dispatch it anew on the target")
		default:
			s.note(ref, Skipped, "it is one run of %q; let it finish on the source", stub.ParentID)
		}
	}
	if ended > 0 {
		s.note(Ref{Kind: "ended runs"}, Skipped, "%d of periodic and parameterized jobs", ended)
	}
	return refs, err
}

// versions returns a job's versions, newest first, or nil if there is no such job.
func (r *reader) versions(ctx context.Context, ref Ref) ([]*api.Job, error) {
	answer, err := get[api.JobVersionsResponse](ctx, r, ref.Namespace, jobPath(ref.Name)+"/versions")
	return ptr.Deref(answer).Versions, err
}

func (r *reader) submission(ctx context.Context, ref Ref, version *api.Job) (*api.JobSubmission, error) {
	return get[api.JobSubmission](ctx, r, ref.Namespace, fmt.Sprintf("%s/submission?version=%d", jobPath(ref.Name), ptr.Deref(version.Version)))
}

func (r *reader) allocations(ctx context.Context, ref Ref) ([]api.AllocationListStub, error) {
	allocs, err := get[[]api.AllocationListStub](ctx, r, ref.Namespace, jobPath(ref.Name)+"/allocations?all=true")
	return ptr.Deref(allocs), err
}

func isStarted(job *api.Job) bool { return !ptr.Deref(job.Stop) }

// runsOnce reports whether it is a batch or sysbatch job that is neither periodic nor parameterized.
func runsOnce(job *api.Job) bool {
	return slices.Contains([]string{api.JobTypeBatch, api.JobTypeSysbatch}, ptr.Deref(job.Type)) && job.Periodic == nil && job.ParameterizedJob == nil
}

// jobDigest is equal for jobs that Drover would store alike, stopped or not, in any region.
func jobDigest(job *api.Job) string {
	job = model.Copy(job)
	job.Region, job.Stop = nil, nil
	if admitted, err := admit.Job(job, admit.Options{MaxPriority: 1 << 15, MaxCount: -1, MemoryOversubscription: true}); err == nil {
		job = admitted.Spec
	}
	return digestOf(job)
}

func readJob(ctx context.Context, s *source, ref Ref) (*object, error) {
	// Only this answer has the job's present status.
	job, err := get[api.Job](ctx, s.reader, ref.Namespace, jobPath(ref.Name))
	if job == nil {
		return nil, err
	}
	o := &object{Ref: ref, stopped: !isStarted(job), needs: []Ref{namespaceRef(ref.Namespace), {Kind: kindPool, Name: ptr.Deref(job.NodePool)}}}
	if done, err := s.hasFinished(ctx, ref, job); err != nil || done {
		return o.exclude(Skipped, "it has finished, wholly or in part, and must not run again"), err
	}
	history, err := s.versions(ctx, ref)
	if err != nil {
		return nil, err
	}
	history = slices.DeleteFunc(history, func(v *api.Job) bool { return ptr.Deref(v.Version) > ptr.Deref(job.Version) })
	text, err := s.sourceText(ctx, ref, history)
	if err != nil {
		return nil, err
	}
	if err := s.noteDeployment(ctx, o, job); err != nil {
		return nil, err
	}
	o.history = history
	restoreScaling(job, history)
	job.Region, job.Stop = nil, new(true)
	o.digest, o.job = jobDigest(job), job
	verdicts, err := s.validate(ctx, ref, job)
	o.notes = append(o.notes, verdicts...)
	o.excluded = slices.ContainsFunc(verdicts, func(e Entry) bool { return e.Verdict == Refused })
	o.find = func(ctx context.Context, t *target) (*targetState, error) {
		theirs, err := t.versions(ctx, ref)
		if len(theirs) == 0 {
			return nil, err
		}
		found := jobState(theirs)
		found.same = jobDigest(theirs[0]) == o.digest
		return found, nil
	}
	o.write = func(ctx context.Context, t *target, over *targetState) (uint64, error) {
		answer, err := t.register(ctx, ref, job, text, ptr.Deref(over).index)
		if strings.Contains(answer.Warnings, "job_max_source_size") {
			o.note(Warning, "its source file is not kept, being larger than the target's job_max_source_size")
		}
		return answer.JobModifyIndex, err
	}
	return o, err
}

// jobState returns nil if there are no versions.
func jobState(versions []*api.Job) *targetState {
	if len(versions) == 0 {
		return nil
	}
	state := &targetState{
		index: ptr.Deref(versions[0].JobModifyIndex), versions: versions, running: isStarted(versions[0]), tagged: withTag(versions, holdTag) != nil,
	}
	// The order no longer shows a copy once the version above it is pruned, but its tag does.
	own := withoutCopies(versions)
	if i := slices.IndexFunc(own, func(v *api.Job) bool { return isStarted(v) && (v == own[0] || v.VersionTag == nil) }); i >= 0 {
		state.startedAt = ptr.Deref(own[i].JobModifyIndex)
	}
	return state
}

// withoutCopies leaves out the versions that came with a tag, and never ran here. Each was written after one above it.
func withoutCopies(versions []*api.Job) (own []*api.Job) {
	for _, version := range versions {
		if own == nil || ptr.Deref(version.JobModifyIndex) < ptr.Deref(own[len(own)-1].JobModifyIndex) {
			own = append(own, version)
		}
	}
	return own
}

// hasFinished reports whether starting a batch job again would repeat finished work. For
// a stopped job, only the task states show whether it finished before the stop.
func (s *source) hasFinished(ctx context.Context, ref Ref, job *api.Job) (bool, error) {
	if !runsOnce(job) || isStarted(job) {
		return runsOnce(job) && ptr.Deref(job.Status) == model.JobDead, nil
	}
	allocs, err := s.allocations(ctx, ref)
	for _, alloc := range allocs {
		for _, task := range ptr.Deref(job.LookupTaskGroup(alloc.TaskGroup)).Tasks {
			state := ptr.Deref(alloc.TaskStates[task.Name])
			killed := slices.ContainsFunc(state.Events, func(e *api.TaskEvent) bool { return e.Type == api.TaskKilling })
			if task.Lifecycle == nil && state.State == "dead" && !state.Failed && !state.StartedAt.IsZero() && !killed {
				return true, nil
			}
		}
	}
	return false, err
}

// sourceText finds the file that a job came from. A version that scaling made may have none of its own.
func (s *source) sourceText(ctx context.Context, ref Ref, history []*api.Job) (*api.JobSubmission, error) {
	unscaled := func(job *api.Job) string {
		job = model.Copy(job)
		for _, group := range job.TaskGroups {
			group.Count, group.Scaling, group.Volumes = nil, nil, nil
		}
		return jobDigest(job)
	}
	for i, version := range history {
		if i > 0 && unscaled(version) != unscaled(history[0]) {
			break
		}
		if text, err := s.submission(ctx, ref, version); err != nil || ptr.Deref(text).Source != "" {
			return text, err
		}
	}
	return nil, nil
}

// restoreScaling enables the policies that upstream disabled when it stopped the job.
func restoreScaling(job *api.Job, history []*api.Job) {
	last := slices.IndexFunc(history, isStarted)
	if isStarted(job) || last < 0 {
		return
	}
	for _, group := range job.TaskGroups {
		if was := ptr.Deref(history[last].LookupTaskGroup(ptr.Deref(group.Name))).Scaling; was != nil && group.Scaling != nil {
			group.Scaling.Enabled = was.Enabled
		}
	}
}

func (s *source) noteDeployment(ctx context.Context, o *object, job *api.Job) error {
	if ptr.Deref(job.Stable) || !isStarted(job) {
		return nil
	}
	latest, err := get[api.Deployment](ctx, s.reader, o.Namespace, jobPath(o.Name)+"/deployment")
	if latest != nil && latest.JobVersion == ptr.Deref(job.Version) && latest.Status != api.DeploymentStatusSuccessful {
		o.note(Warning, "the deployment of version %d is %s; on the target that version starts whole, without canaries", latest.JobVersion, latest.Status)
	}
	return err
}

// register stores a job if its modify index is still index, or if index is 0 and it does not exist.
func (t *target) register(ctx context.Context, ref Ref, job *api.Job, text *api.JobSubmission, index uint64) (api.JobRegisterResponse, error) {
	var answer api.JobRegisterResponse
	request := api.JobRegisterRequest{Job: job, Submission: text, EnforceIndex: true, JobModifyIndex: index}
	_, err := t.put(ctx, ref.Namespace, "jobs", request, &answer)
	return answer, err
}

// validate has the target check a job, with the target's own settings.
func (t *target) validate(ctx context.Context, ref Ref, job *api.Job) ([]Entry, error) {
	var answer api.JobValidateResponse
	if _, err := t.put(ctx, ref.Namespace, "validate/job", api.JobValidateRequest{Job: job}, &answer); isFatal(err) {
		return nil, err
	} else if err != nil {
		answer.ValidationErrors = []string{err.Error()}
	}
	warnings := strings.Split(answer.Warnings, "\n* ")[1:] // after their heading
	return append(ref.entries(Refused, answer.ValidationErrors), ref.entries(Warning, warnings)...), nil
}

// setHold tags a job, or takes the tag off.
func (t *target) setHold(ctx context.Context, ref Ref, held bool) error {
	path := tagPath(ref.Name, holdTag)
	if held {
		_, err := t.put(ctx, ref.Namespace, path, api.TagVersionRequest{Latest: true, Description: "Waits for nomad migrate release"}, nil)
		return err
	}
	return t.delete(ctx, ref.Namespace, path)
}
