package upstream

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	jobPending = "pending"
	jobRunning = "running"
	jobDead    = "dead"

	defaultKeepVersions = 6
	keepScalingEvents   = 20
)

func registerJob(r *replay, e *struct {
	request
	Job        job
	Eval       *evaluation
	Submission *source
	Deployment *deployment
	// The leader has acted on these.
	EnforceIndex, JobModifyIndex, EvalPriority, PolicyOverride, PreserveCounts, PreserveResources dropped
}) {
	j := &e.Job
	if !r.mayHold(j) {
		return
	}
	r.putJob(j, e.Submission)
	r.noteLaunch(j)
	if e.Eval != nil {
		e.Eval.JobModifyIndex = r.index
		r.putEvals(e.Eval)
	}
	if e.Deployment != nil {
		r.putDeployment(e.Deployment)
	}
}

func (r *replay) mayHold(j *job) bool {
	return r.namespaces.get(j.Namespace) != nil && (j.NodePool == "" || r.pools.get(j.NodePool) != nil)
}

// putJob stores the next version. One that comes without a source gets that of the version from which it was made.
func (r *replay) putJob(j *job, given *source) {
	r.noteRelease(j)
	j.CreateIndex, j.JobModifyIndex = r.index, r.index
	if old := r.jobs.rows[j.key()]; old == nil {
		j.Version = 0
	} else {
		given = cmp.Or(given, r.sources.rows[key{j.Namespace, j.ID, j.Version}])
		j.CreateIndex, j.Version = old.CreateIndex, old.Version+1
	}
	r.storeJob(j)
	if given != nil {
		r.putSource(&source{given.JobSubmission, j.Namespace, j.ID, j.Version, r.index})
	}
}

// noteRelease goes by a field that 1.11 writes into every task.
func (r *replay) noteRelease(j *job) {
	for _, group := range j.TaskGroups {
		r.modern = r.modern || len(group.Tasks) > 0 && group.Tasks[0].Secrets != nil
	}
}

// storeJob makes a version the job's latest.
func (r *replay) storeJob(j *job) {
	old := r.jobs.rows[j.key()]
	j.ModifyIndex, j.Status = r.index, r.statusOf(j, false)
	r.jobs.put(j)
	r.versions.put(&jobVersion{*j})
	r.pruneVersions(j)
	pluginsFollowJob(r, old, j)

	counts := r.summaries.rows[j.key()]
	if counts == nil {
		counts = &summary{api.JobSummary{Namespace: j.Namespace, JobID: j.ID}}
		r.summaries.put(counts)
	}
	if counts.Summary == nil {
		counts.Summary = map[string]api.TaskGroupSummary{}
	}
	for _, group := range j.TaskGroups {
		counts.Summary[group.Name] = api.TaskGroupSummary{Queued: counts.Summary[group.Name].Queued}
	}
	policiesFollowJob(r, old, j)
}

// pruneVersions counts no version that has a tag, and spares the newest that is stable.
func (r *replay) pruneVersions(j *job) {
	all := slices.DeleteFunc(r.versions.newestFirst(j.key()), func(v *jobVersion) bool { return v.VersionTag != nil })
	if len(all) <= r.keepVersions {
		return
	}
	oldest := r.keepVersions
	if slices.IndexFunc(all, func(v *jobVersion) bool { return v.Stable }) == oldest {
		oldest--
	}
	r.versions.remove(all[oldest])
}

func (r *replay) putSource(s *source) {
	if r.sources.rows[s.key()] != nil {
		return
	}
	r.sources.put(s)
	all := r.sources.newestFirst(key{Namespace: s.Namespace, ID: s.JobID})
	for _, old := range all[min(len(all), r.keepVersions):] {
		r.sources.remove(old)
	}
}

// policiesFollowJob keeps the ID of a group's scaling policy for as long as the group has one.
func policiesFollowJob(r *replay, old, j *job) {
	scales := func(group jobGroup) bool { return group.Scaling != nil }
	if !slices.ContainsFunc(slices.Concat(value(old).TaskGroups, value(j).TaskGroups), scales) {
		return
	}
	owner, kept := cmp.Or(j, old), map[string]bool{}
	r.scalingPolicies.removeIf(func(p *scalingPolicy) bool {
		if p.Target["Namespace"] != owner.Namespace || p.Target["Job"] != owner.ID {
			return false
		}
		name := p.Target["Group"]
		kept[name] = slices.ContainsFunc(value(j).TaskGroups, func(group jobGroup) bool { return group.Name == name && scales(group) })
		return !kept[name]
	})
	for _, group := range value(j).TaskGroups {
		if scales(group) && !kept[group.Name] {
			r.scalingPolicies.put(group.Scaling)
		}
	}
}

// noteLaunch starts a periodic job's schedule, or moves it on to the child that was launched.
func (r *replay) noteLaunch(j *job) {
	if j.launches() && !j.Stop && r.launches.rows[j.key()] == nil {
		r.launches.put(&launch{Namespace: j.Namespace, ID: j.ID, Launch: r.now, ModifyIndex: r.index})
	}
	const infix = "/periodic-"
	at := strings.LastIndex(j.ID, infix)
	if parent := r.jobs.in(j.Namespace, j.ParentID); parent != nil && parent.Periodic != nil && !parent.parameterized() && at >= 0 {
		if seconds, err := strconv.ParseUint(j.ID[at+len(infix):], 10, 36); err == nil {
			r.launches.put(&launch{Namespace: j.Namespace, ID: parent.ID, Launch: time.Unix(int64(seconds), 0).UTC(), ModifyIndex: r.index})
		}
	}
}

func (j *job) parameterized() bool { return j.ParameterizedJob != nil && !j.Dispatched }

func (j *job) launches() bool { return value(j.Periodic).Enabled && !j.parameterized() }

type stopOptions struct {
	Purge, NoShutdownDelay bool
	SubmitTime             int64
}

func stopJob(r *replay, e *struct {
	request
	stopOptions
	JobID                string
	Eval                 *evaluation
	EvalPriority, Global dropped
}) {
	r.stop(key{Namespace: e.Namespace, ID: e.JobID}, e.stopOptions)
	if e.Eval != nil {
		e.Eval.JobModifyIndex = r.index
		r.putEvals(e.Eval)
	}
}

func stopJobs(r *replay, e *struct {
	request
	Jobs       map[key]stopOptions
	Evals      []*evaluation
	SubmitTime int64
}) {
	for _, k := range slices.SortedFunc(maps.Keys(e.Jobs), key.compare) {
		options := e.Jobs[k]
		options.SubmitTime = e.SubmitTime
		r.stop(k, options)
	}
	r.putEvals(e.Evals...)
}

func (r *replay) stop(k key, options stopOptions) {
	j := r.jobs.rows[k]
	if j == nil {
		return
	}
	if options.NoShutdownDelay {
		for _, a := range r.allocsOf[k] {
			a.DesiredTransition.NoShutdownDelay = true
			a.ModifyIndex, a.AllocModifyIndex = r.index, r.index
		}
	}
	if !options.Purge {
		stopped := *j
		stopped.scalingOff = r.modern
		stopped.Stop, stopped.SubmitTime = true, cmp.Or(options.SubmitTime, j.SubmitTime)
		r.putJob(&stopped, nil)
		return
	}
	r.jobs.remove(j)
	for _, version := range r.versions.newestFirst(k) {
		r.versions.remove(version)
	}
	for _, s := range r.sources.newestFirst(k) {
		r.sources.remove(s)
	}
	r.summaries.remove(r.summaries.rows[k])
	r.launches.remove(r.launches.rows[k])
	r.scalingEvents.remove(r.scalingEvents.rows[k])
	policiesFollowJob(r, j, nil)
	pluginsFollowJob(r, j, nil)
	for _, e := range r.evalsOf[k] {
		if e.Status == api.EvalStatusPending {
			e.Status, e.StatusDescription = api.EvalStatusComplete, "job "+j.ID+" deleted"
		}
	}
	// Even allocations that still run go. Their clients stop what the servers no longer list.
	for _, a := range r.allocsOf[k] {
		r.allocs.remove(a)
	}
	delete(r.allocsOf, k)
	for _, d := range r.deploymentsOf[k] {
		r.deployments.remove(d)
	}
	delete(r.deploymentsOf, k)
}

func setStability(r *replay, e *struct {
	request
	JobID      string
	JobVersion uint64
	Stable     bool
}) {
	r.markStable(key{e.Namespace, e.JobID, e.JobVersion}, e.Stable)
}

// markStable makes the version the job's latest, even if it is an older one. That is what upstream does.
func (r *replay) markStable(version key, stable bool) {
	if stored := r.versions.rows[version]; stored != nil && stored.Stable != stable {
		changed := stored.job
		changed.Stable = stable
		r.storeJob(&changed)
	}
}

func tagVersion(r *replay, e *struct {
	request
	JobID, Name string
	Version     uint64
	// Tag is nil to remove the one of that Name.
	Tag *api.JobVersionTag
}) {
	k := key{Namespace: e.Namespace, ID: e.JobID}
	var tagged *jobVersion
	for _, version := range r.versions.newestFirst(k) {
		if version.VersionTag != nil && version.VersionTag.Name == e.Name {
			tagged = cmp.Or(tagged, version)
		}
	}
	target := tagged
	if e.Tag != nil {
		target = r.versions.rows[key{e.Namespace, e.JobID, e.Version}]
	}
	if target == nil || tagged != nil && tagged != target {
		return
	}
	target.VersionTag, target.ModifyIndex = e.Tag, r.index
	if latest := r.jobs.rows[k]; latest != nil && latest.Version == target.Version {
		latest.VersionTag, latest.ModifyIndex = e.Tag, r.index
	}
}

func addScalingEvent(r *replay, e *struct {
	request
	JobID, TaskGroup string
	ScalingEvent     api.ScalingEvent
}) {
	row := value(r.scalingEvents.in(e.Namespace, e.JobID))
	// A snapshot can have events that came while it was being written.
	if slices.ContainsFunc(row.ScalingEvents[e.TaskGroup], func(had api.ScalingEvent) bool { return had.CreateIndex == r.index && had.Time == e.ScalingEvent.Time }) {
		return
	}
	if row.ScalingEvents == nil {
		row.ScalingEvents = map[string][]api.ScalingEvent{}
	}
	e.ScalingEvent.CreateIndex = r.index
	events := append([]api.ScalingEvent{e.ScalingEvent}, row.ScalingEvents[e.TaskGroup]...)
	row.Namespace, row.JobID, row.ModifyIndex, row.ScalingEvents[e.TaskGroup] = e.Namespace, e.JobID, r.index, events[:min(len(events), keepScalingEvents)]
	r.scalingEvents.put(&row)
}

// statusOf is not carried over, since Drover works out its own. A change of it moves the job's index.
func (r *replay) statusOf(j *job, collected bool) string {
	if j.Type == api.JobTypeSystem || j.Periodic != nil || j.parameterized() {
		if j.Stop {
			return jobDead
		}
		return jobRunning
	}
	allocs, evals := r.allocsOf[j.key()], r.evalsOf[j.key()]
	for _, a := range allocs {
		if !a.over() {
			return jobRunning
		}
	}
	for _, e := range evals {
		if e.Status == api.EvalStatusPending || e.Status == api.EvalStatusBlocked {
			return jobPending
		}
	}
	if collected || len(allocs)+len(evals) > 0 {
		return jobDead
	}
	return jobPending
}

func (r *replay) refreshStatus(k key, collected bool) {
	j := r.jobs.rows[k]
	if j == nil {
		return
	}
	if status := r.statusOf(j, collected); status != j.Status {
		r.setStatus(j, status)
	}
}

func (r *replay) setStatus(j *job, status string) {
	j.Status, j.ModifyIndex = status, r.index
	if version := r.versions.rows[key{j.Namespace, j.ID, j.Version}]; version != nil {
		version.ModifyIndex = r.index
	}
}

// recountSummaries works out what is queued. Drover counts the rest itself.
func recountSummaries(r *replay, _ *struct{ partial }) {
	for k, j := range r.jobs.rows {
		counts := r.summaries.rows[k]
		if counts == nil {
			continue
		}
		counts.Summary = map[string]api.TaskGroupSummary{}
		for _, group := range j.TaskGroups {
			missing := group.Count
			for _, a := range r.allocsOf[k] {
				if a.TaskGroup == group.Name && a.DesiredStatus == api.AllocDesiredStatusRun && a.NextAllocation == "" {
					missing--
				}
			}
			if j.Stop || j.Periodic != nil || j.parameterized() || j.Type == api.JobTypeSystem || j.Type == api.JobTypeSysbatch {
				missing = 0
			}
			counts.Summary[group.Name] = api.TaskGroupSummary{Queued: max(missing, 0)}
		}
	}
}
