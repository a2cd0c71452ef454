package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
)

// keptScalingEvents is how many scaling events each group remembers.
const keptScalingEvents = 20

func jobNotFound(k model.JobKey) error {
	return model.NotFound.Errorf("job not found: %q in namespace %q", k.ID, k.Namespace)
}

func registerJob(w *write, cmd *model.RegisterJob) error {
	job := &model.Job{
		JobKey:   model.JobKey{Namespace: *cmd.Spec.Namespace, ID: *cmd.Spec.ID},
		Spec:     cmd.Spec,
		SpecHash: cmd.SpecHash,
		Stop:     cmd.Stop,
		Stable:   cmd.Stable,
		TokenID:  cmd.TokenID,
	}
	if twin := dispatchedWithSameToken(w, job); twin != nil {
		w.outcome.Job = twin
		return nil
	}
	current := w.Job(job.JobKey)
	if err := CheckJobIndex(current, cmd.EnforceIndex); err != nil {
		return err
	}
	if err := w.CheckJobFits(job); err != nil {
		return err
	}

	if current != nil && current.SpecHash == job.SpecHash && current.Stop == job.Stop {
		job = current
		// Other text, such as a new comment, can give the same job.
		putSource(w, job, cmd.Source)
	} else {
		source := cmd.Source
		if cmd.SourceVersion != nil {
			source = submission(w, job.JobKey, *cmd.SourceVersion)
		}
		addVersion(w, job, current, source, cmd.KeepVersions)
		if job.Stop {
			stopAllWork(w, job.JobKey, false)
		}
	}
	w.outcome.Job = job
	recordLaunch(w, job, current, cmd)

	w.evaluateAtPriority(job, cmd.Trigger, cmd.EvalPriority)
	if cmd.Scaling != nil {
		if id := w.outcome.EvalID(); id != "" {
			cmd.Scaling.Event.EvalID = &id
		}
		return recordScaling(w, cmd.Scaling)
	}
	return nil
}

// CheckJobIndex returns an error unless want is nil or is the job's
// JobModifyIndex, where 0 stands for no job.
func CheckJobIndex(current *model.Job, want *uint64) error {
	const prefix = api.RegisterEnforceIndexErrPrefix
	switch {
	case want == nil:
	case current == nil && *want != 0:
		return model.Stale.Errorf("%s %d: job does not exist", prefix, *want)
	case current != nil && *want == 0:
		return model.Stale.Errorf("%s 0: job already exists", prefix)
	case current != nil && *want != current.JobModifyIndex:
		return model.Stale.Errorf("%s %d: job exists with conflicting job modify index: %d", prefix, *want, current.JobModifyIndex)
	}
	return nil
}

// CheckJobFits holds an admitted job against the rest of the state.
func (v *View) CheckJobFits(job *model.Job) error {
	if v.Namespace(job.Namespace) == nil {
		return model.Invalid.Errorf("job %q is in nonexistent namespace %q", job.ID, job.Namespace)
	}
	if pool := job.NodePool(); v.NodePool(pool) == nil {
		return model.Invalid.Errorf("job %q is in nonexistent node pool %q", job.ID, pool)
	}
	current := v.Job(job.JobKey)
	switch {
	case current == nil:
	case current.Type() != job.Type():
		return model.Conflict.Errorf("cannot update job from type %q to %q", current.Type(), job.Type())
	case (current.Periodic() == nil) != (job.Periodic() == nil):
		return model.Conflict.Errorf("cannot add or remove the periodic block of job %q; purge the job first", job.ID)
	case current.IsParameterized() != job.IsParameterized():
		return model.Conflict.Errorf("cannot change whether job %q is parameterized; purge the job first", job.ID)
	case parentOf(current) != parentOf(job):
		return model.Conflict.Errorf("a job named %q exists and has another parent", job.ID)
	}
	return nil
}

func parentOf(job *model.Job) model.JobKey {
	parent, _ := job.Parent()
	return parent
}

func dispatchedWithSameToken(w *write, job *model.Job) *model.Job {
	token := job.DispatchToken()
	parent, isChild := job.Parent()
	if !isChild || token == "" {
		return nil
	}
	for _, sibling := range w.Children(parent) {
		if sibling.DispatchToken() == token && sibling.ID != job.ID {
			return sibling
		}
	}
	return nil
}

// addVersion makes job the latest version, after current if there is one.
func addVersion(w *write, job, current *model.Job, source *api.JobSubmission, keep int) {
	job.SubmitTime = w.now
	job.CreateIndex, job.RunIndex = w.index, w.index
	job.JobModifyIndex, job.ModifyIndex = w.index, w.index
	if current != nil {
		job.Version = current.Version + 1
		job.CreateIndex, job.ScalingIDs = current.CreateIndex, current.ScalingIDs
		if job.Stop || !current.Stop {
			job.RunIndex = current.RunIndex
		}
	}
	jobs.Put(w.txn, job)
	versions.Put(w.txn, job)
	putSource(w, job, source)
	if current == nil {
		w.summaries[job.JobKey] = w.CountSummary(job)
	}
	w.summary(job.JobKey)
	pruneVersions(w, job.JobKey, keep)
}

func putSource(w *write, job *model.Job, source *api.JobSubmission) {
	if source != nil {
		sources.Put(w.txn, &model.JobSource{
			JobKey: job.JobKey, Version: job.Version, JobModifyIndex: job.JobModifyIndex, Submission: *source, ModifyIndex: w.index,
		})
	}
}

func submission(w *write, k model.JobKey, version uint64) *api.JobSubmission {
	if source := w.JobSource(k, version); source != nil {
		return &source.Submission
	}
	return nil
}

// pruneVersions keeps the newest versions, every tagged one, and the newest
// stable one, which an automatic revert may need.
func pruneVersions(w *write, k model.JobKey, keep int) {
	all := w.JobVersions(k)
	stable := slices.IndexFunc(all, func(j *model.Job) bool { return j.Stable })
	for i, version := range all {
		if version.Tag != nil {
			continue
		}
		if keep <= 0 && i > 0 && i != stable {
			deleteVersion(w, version)
		}
		keep--
	}
}

func deleteVersion(w *write, version *model.Job) {
	versions.Delete(w.txn, version)
	if source := w.JobSource(version.JobKey, version.Version); source != nil {
		sources.Delete(w.txn, source)
	}
}

// recordLaunch moves a periodic job's clock: to a child's scheduled time, or to
// now when the job itself changes, so that no launch from before is made up for.
func recordLaunch(w *write, job, current *model.Job, cmd *model.RegisterJob) {
	owner, at := job.JobKey, w.now
	if parent, ok := job.Parent(); ok && !cmd.Launch.IsZero() && w.Job(parent) != nil {
		owner, at = parent, cmd.Launch
	} else if !job.IsPeriodic() || job == current {
		return
	}
	activity := edit(w.JobActivity(owner))
	if at.After(activity.LastLaunch) {
		activity.LastLaunch, activity.ModifyIndex = at, w.index
		activities.Put(w.txn, activity)
	}
}

func stopJob(w *write, cmd *model.StopJob) error {
	job := w.Job(cmd.Job)
	if job == nil {
		return nil
	}
	if !job.Stop {
		current := job
		job = &model.Job{JobKey: job.JobKey, Spec: job.Spec, SpecHash: job.SpecHash, Stop: true, TokenID: job.TokenID}
		addVersion(w, job, current, submission(w, job.JobKey, current.Version), cmd.KeepVersions)
	}
	w.outcome.Job = job
	stopAllWork(w, job.JobKey, cmd.NoShutdownDelay)
	w.evaluateAtPriority(job, model.TriggerJobDeregister, cmd.EvalPriority)
	if cmd.Purge {
		w.deleteJob(job)
	}
	return nil
}

// stopAllWork ends all that a stopped job has under way.
func stopAllWork(w *write, k model.JobKey, noShutdownDelay bool) {
	for _, alloc := range w.AllocsByJob(k) {
		w.changeAlloc(alloc.ID, func(a *model.Allocation) bool {
			hurry := noShutdownDelay && !a.Transition.NoShutdownDelay
			if a.Released() || !a.Wanted() && !hurry {
				return false
			}
			a.Transition.NoShutdownDelay = a.Transition.NoShutdownDelay || hurry
			markStopped(a, "alloc not needed as job is stopped")
			return true
		})
	}
	for _, eval := range w.EvalsByJob(k) {
		if eval.Status == api.EvalStatusBlocked || model.EvalIsOpen(eval) && !eval.WaitUntil.IsZero() {
			canceled := edit(eval)
			canceled.Status, canceled.StatusDescription = api.EvalStatusCancelled, "job was stopped"
			w.putEval(canceled)
		}
	}
	for _, deployment := range w.DeploymentsByJob(k) {
		w.endDeployment(deployment, api.DeploymentStatusCancelled, "Cancelled because job is stopped")
	}
	w.setQueued(k, nil)
}

// deleteJob leaves the job's allocations and evaluations to garbage collection.
func (w *write) deleteJob(job *model.Job) {
	for _, version := range w.JobVersions(job.JobKey) {
		deleteVersion(w, version)
	}
	for _, deployment := range w.DeploymentsByJob(job.JobKey) {
		deployments.Delete(w.txn, deployment)
	}
	if activity := activities.Get(w.txn, jobKey(job.JobKey)); activity != nil {
		activities.Delete(w.txn, activity)
	}
	deleteSummary(w, job)
	jobs.Delete(w.txn, job)
}

func evaluateJob(w *write, cmd *model.EvaluateJob) error {
	job := w.Job(cmd.Job)
	switch {
	case job == nil:
		return jobNotFound(cmd.Job)
	case job.IsPeriodic():
		return model.Invalid.Errorf("can't evaluate periodic job")
	case job.IsParameterized():
		return model.Invalid.Errorf("can't evaluate parameterized job")
	}
	if cmd.ForceReschedule {
		for _, alloc := range w.AllocsByJob(cmd.Job) {
			if alloc.Failed() && !alloc.Replaced() {
				w.transition(alloc.ID, model.Transition{ForceReschedule: true})
			}
		}
	}
	w.outcome.Job = job
	w.evaluate(job.JobKey, model.TriggerJobRegister, nil)
	return nil
}

// changeVersion changes what may change of a stored version.
func (w *write) changeVersion(version *model.Job, change func(*model.Job)) {
	version = version.Clone()
	change(version)
	version.ModifyIndex = w.index
	versions.Put(w.txn, version)
	if w.Job(version.JobKey).Version == version.Version {
		jobs.Put(w.txn, version)
	}
}

func markJobStable(w *write, cmd *model.MarkJobStable) error {
	version := w.JobVersion(cmd.Job, cmd.Version)
	if version == nil {
		return model.NotFound.Errorf("job %q in namespace %q at version %d not found", cmd.Job.ID, cmd.Job.Namespace, cmd.Version)
	}
	w.changeVersion(version, func(j *model.Job) { j.Stable = cmd.Stable })
	return nil
}

func tagJobVersion(w *write, cmd *model.TagJobVersion) error {
	all := w.JobVersions(cmd.Job)
	if len(all) == 0 {
		return jobNotFound(cmd.Job)
	}
	holder := slices.IndexFunc(all, func(j *model.Job) bool { return j.Tag != nil && j.Tag.Name == cmd.Name })
	if cmd.Remove {
		if holder < 0 {
			return model.NotFound.Errorf("tag %q not found on job %q", cmd.Name, cmd.Job.ID)
		}
		w.changeVersion(all[holder], func(j *model.Job) { j.Tag = nil })
		return nil
	}

	if cmd.Past != nil {
		if holder >= 0 {
			return model.Conflict.Errorf("tag %q already exists on a different version of job %q", cmd.Name, cmd.Job.ID)
		}
		return addPastVersion(w, all[0], cmd)
	}

	number := *cmp.Or(cmd.Version, &all[0].Version)
	version := w.JobVersion(cmd.Job, number)
	if version == nil {
		return model.NotFound.Errorf("job %q version %d not found", cmd.Job.ID, number)
	}
	if holder >= 0 && all[holder].Version != number {
		return model.Conflict.Errorf("tag %q already exists on a different version of job %q", cmd.Name, cmd.Job.ID)
	}
	w.changeVersion(version, func(j *model.Job) {
		j.Tag = &api.JobVersionTag{Name: cmd.Name, Description: cmd.Description, TaggedTime: w.now.UnixNano()}
	})
	return nil
}

// addPastVersion puts a version just below the latest, which moves up by one and is otherwise
// unchanged. The job must be stopped, since no allocation or deployment has the number of such a version.
func addPastVersion(w *write, current *model.Job, cmd *model.TagJobVersion) error {
	if !current.Stop {
		return model.Conflict.Errorf("job %q must be stopped to be given a past version", current.ID)
	}
	past := &model.Job{
		JobKey: current.JobKey, Spec: cmd.Past.Spec, SpecHash: cmd.Past.SpecHash, Stop: cmd.Past.Stop, Version: current.Version,
		Tag:        &api.JobVersionTag{Name: cmd.Name, Description: cmd.Description, TaggedTime: cmp.Or(cmd.Past.TaggedTime, w.now.UnixNano())},
		SubmitTime: current.SubmitTime, CreateIndex: current.CreateIndex, RunIndex: current.RunIndex, JobModifyIndex: w.index, ModifyIndex: w.index,
	}
	if err := w.CheckJobFits(past); err != nil {
		return err
	}
	latest, source := current.Clone(), submission(w, current.JobKey, current.Version)
	latest.Version, latest.ModifyIndex = current.Version+1, w.index
	deleteVersion(w, current)
	versions.Put(w.txn, past)
	putSource(w, past, cmd.Past.Source)
	versions.Put(w.txn, latest)
	putSource(w, latest, source)
	jobs.Put(w.txn, latest)
	return nil
}

func recordScaling(w *write, cmd *model.RecordScaling) error {
	job := w.Job(cmd.Job)
	if job == nil {
		return jobNotFound(cmd.Job)
	}
	event := cmd.Event
	event.Time, event.CreateIndex = uint64(w.now.UnixNano()), w.index

	activity := edit(w.JobActivity(cmd.Job))
	events := map[string][]api.ScalingEvent{}
	maps.Copy(events, activity.ScalingEvents)
	if w.ClusterVersion() >= 2 {
		maps.DeleteFunc(events, func(group string, _ []api.ScalingEvent) bool { return job.Group(group) == nil })
	}
	older := events[cmd.Group]
	events[cmd.Group] = append([]api.ScalingEvent{event}, older[:min(len(older), keptScalingEvents-1)]...)
	activity.ScalingEvents, activity.ModifyIndex = events, w.index
	activities.Put(w.txn, activity)
	return nil
}
