package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/klauspost/compress/snappy"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
)

// maxPayloadBytes is well above what upstream lets a dispatch carry.
const maxPayloadBytes = 1 << 20

// admission has no limit that a server can set: upstream's servers have applied their own.
var admission = admit.Options{MaxPriority: math.MaxInt16, MaxCount: -1, MemoryOversubscription: true}

// A job has the fields that entries change or depend on. The rest stays encoded until it is converted.
type job struct {
	partial
	whole
	Namespace, ID, ParentID, Type, Status, NodePool   string
	Stop, Stable, Dispatched                          bool
	Version, CreateIndex, ModifyIndex, JobModifyIndex uint64
	SubmitTime                                        int64
	VersionTag                                        *api.JobVersionTag
	Periodic                                          *struct {
		partial
		Enabled bool
	}
	ParameterizedJob *struct{ partial }
	TaskGroups       []jobGroup
	// scalingOff says that a stop has disabled the scaling policies.
	scalingOff bool
}

type jobGroup struct {
	partial
	Name    string
	Count   int
	Scaling *scalingPolicy
	Tasks   []struct {
		partial
		Secrets         raw
		CSIPluginConfig *struct {
			partial
			ID, Type string
		}
	}
}

// jobIn reads the job that an allocation holds. Its conversion shows any error.
func jobIn(d *decoder, encoded raw) *job {
	stored, _ := decode[job](d, encoded)
	stored.encoded = encoded
	return stored
}

func (j *job) key() key { return key{Namespace: j.Namespace, ID: j.ID} }

func (j *job) describe() string {
	return fmt.Sprint(namedIn("job", j.Namespace, j.ID), ", version ", j.Version, " of entry ", j.JobModifyIndex)
}

func (j *job) versionKey() model.VersionKey {
	return model.VersionKey{JobKey: model.JobKey{Namespace: j.Namespace, ID: j.ID}, JobModifyIndex: j.JobModifyIndex}
}

type jobVersion struct{ job }

func (v *jobVersion) key() key { return key{v.Namespace, v.ID, v.Version} }

// readVersions converts those that have not been read, on every core. Of several copies it takes the first.
func (c *converter) readVersions(all []*job) {
	all = slices.DeleteFunc(all, func(j *job) bool {
		_, seen := c.versions[j.versionKey()]
		if !seen {
			c.versions[j.versionKey()] = nil
		}
		return seen
	})
	rows, faults := make([]*model.Job, len(all)), make([]error, len(all))
	inParallel(len(all), func(d *decoder, i int) { rows[i], faults[i] = all[i].convert(d) })
	for i, j := range all {
		c.refuse(j.describe(), faults[i])
		c.versions[j.versionKey()] = rows[i]
	}
}

// jobsOf returns the job of each allocation, with nil for one that is missing or refused.
func (c *converter) jobsOf(allocs []*allocation) []*model.Job {
	keys := make([]model.VersionKey, len(allocs))
	inParallel(len(allocs), func(d *decoder, i int) {
		name, _ := decode[struct {
			partial
			model.VersionKey
		}](d, allocs[i].Job) // the whole job shows any error
		keys[i] = name.VersionKey
	})
	rows := make([]*model.Job, len(allocs))
	for i, a := range allocs {
		// Only the allocations have a version that was pruned.
		if _, seen := c.versions[keys[i]]; !seen && len(a.Job) > 1 {
			c.readVersions([]*job{jobIn(&c.decoder, a.Job)})
		}
		rows[i] = c.versions[keys[i]]
	}
	return rows
}

func (j *job) convert(d *decoder) (*model.Job, error) {
	stored, err := decode[api.Job](d, j.encoded)
	if err != nil {
		return nil, err
	}
	job := &model.Job{
		JobKey: j.versionKey().JobKey, Version: j.Version, Stop: j.Stop, Stable: j.Stable, Tag: j.VersionTag,
		SubmitTime: unixNano(j.SubmitTime), TokenID: value(stored.NomadTokenID),
		CreateIndex: j.CreateIndex, RunIndex: j.CreateIndex, JobModifyIndex: j.JobModifyIndex, ModifyIndex: j.ModifyIndex,
	}
	if job.Namespace == "" || job.ID == "" {
		return nil, errors.New("it has no name")
	}
	for _, group := range stored.TaskGroups {
		keepDisconnect(group)
		if j.scalingOff && group.Scaling != nil {
			group.Scaling.Enabled = new(false)
		}
		if id := value(group.Scaling).ID; id != "" {
			if job.ScalingIDs == nil {
				job.ScalingIDs = map[string]string{}
			}
			job.ScalingIDs[value(group.Name)] = id
		}
	}
	payload, err := unpackPayload(stored.Payload)
	if err != nil {
		return nil, err
	}
	stored.Payload = nil
	dropOldDefaults(stored)
	admitted, err := admit.Job(stored, admission)
	if refusal, is := errors.AsType[*admit.Refusal](err); is {
		return nil, oneLine(refusal.Problems)
	} else if err != nil {
		return nil, err
	}
	spec := admitted.Spec
	spec.Stop = nil
	// Admission leaves out what only a server may set.
	if value(stored.ParentID) != "" {
		spec.ParentID, spec.Dispatched, spec.Payload, spec.DispatchIdempotencyToken = stored.ParentID, stored.Dispatched, payload, nil
		if value(stored.DispatchIdempotencyToken) != "" {
			spec.DispatchIdempotencyToken = stored.DispatchIdempotencyToken
		}
	}
	job.Spec, job.SpecHash = spec, model.Hash(spec)
	return job, nil
}

func unpackPayload(packed []byte) ([]byte, error) {
	if len(packed) == 0 {
		return nil, nil
	}
	if size, err := snappy.DecodedLen(packed); err != nil || size > maxPayloadBytes {
		return nil, errors.New("its payload is damaged or too large")
	}
	return snappy.Decode(nil, packed)
}

// keepDisconnect turns the settings that older releases obey into the block that took their place.
//
//nolint:staticcheck // They are deprecated.
func keepDisconnect(group *api.TaskGroup) {
	lostAfter, stopAfter, keep := value(group.MaxClientDisconnect), value(group.StopAfterClientDisconnect), value(group.PreventRescheduleOnLost)
	if lostAfter == 0 && stopAfter == 0 && !keep {
		return
	}
	block := value(group.Disconnect)
	block.LostAfter, block.StopOnClientAfter = new(cmp.Or(value(block.LostAfter), lostAfter)), new(cmp.Or(value(block.StopOnClientAfter), stopAfter))
	if keep {
		block.Replace = new(false)
	}
	group.Disconnect = &block
	group.MaxClientDisconnect, group.StopAfterClientDisconnect, group.PreventRescheduleOnLost = nil, nil, nil
}

func (c *converter) readJobs() {
	// The latest version comes first, since only that record of it is kept up to date.
	latest := slices.Collect(c.in.jobs.each(c))
	var earlier []*job
	for version := range c.in.versions.each(c) {
		earlier = append(earlier, &version.job)
	}
	c.readVersions(slices.Concat(latest, earlier))
	history := map[model.JobKey]map[uint64]*model.Job{}
	for _, stored := range latest {
		if job := c.versions[stored.versionKey()]; job != nil {
			c.jobs[job.JobKey], history[job.JobKey] = job, map[uint64]*model.Job{job.Version: job}
			c.out.Jobs = append(c.out.Jobs, job)
		}
	}
	for _, stored := range earlier {
		if version := c.versions[stored.versionKey()]; version != nil {
			if job := c.jobs[version.JobKey]; job != nil && version.Version < job.Version {
				history[job.JobKey][version.Version] = version
			}
		}
	}
	for _, job := range c.out.Jobs {
		var previous *model.Job
		for _, number := range slices.Sorted(maps.Keys(history[job.JobKey])) {
			version := history[job.JobKey][number]
			if previous != nil && previous.Stop && !version.Stop {
				version.RunIndex = version.JobModifyIndex
			} else if previous != nil {
				version.RunIndex = previous.RunIndex
			}
			c.out.Versions, previous = append(c.out.Versions, version), version
		}
	}
	c.readSources(history)
	c.readScalingPolicies()
	c.readActivities()
	c.readSummaries()
}

type source struct {
	api.JobSubmission
	Namespace, JobID        string
	Version, JobModifyIndex uint64
}

func (s *source) key() key { return key{s.Namespace, s.JobID, s.Version} }

func (s *source) describe() string { return namedIn("the source of job", s.Namespace, s.JobID) }

// readSources, like the readers below, passes over what has outlived its job or version.
func (c *converter) readSources(history map[model.JobKey]map[uint64]*model.Job) {
	for s := range c.in.sources.each(c) {
		if version := history[model.JobKey{Namespace: s.Namespace, ID: s.JobID}][s.Version]; version != nil {
			c.out.Sources = append(c.out.Sources, &model.JobSource{
				JobKey: version.JobKey, Version: s.Version, JobModifyIndex: s.JobModifyIndex, Submission: s.JobSubmission, ModifyIndex: s.JobModifyIndex,
			})
		}
	}
}

type scalingPolicy struct{ api.ScalingPolicy }

func (p *scalingPolicy) key() key { return key{ID: p.ID} }

func (p *scalingPolicy) describe() string { return named("scaling policy", p.ID) }

// readScalingPolicies takes only the IDs. The rest is in the job.
func (c *converter) readScalingPolicies() {
	for p := range c.in.scalingPolicies.each(c) {
		job := c.jobs[model.JobKey{Namespace: p.Target["Namespace"], ID: p.Target["Job"]}]
		if group := p.Target["Group"]; job != nil && job.ScalingIDs[group] != "" && p.Target["Task"] == "" {
			job.ScalingIDs[group] = p.ID
		}
	}
}

type launch struct {
	Namespace, ID string
	Launch        time.Time
	ModifyIndex   uint64
	CreateIndex   dropped
}

func (l *launch) key() key { return key{Namespace: l.Namespace, ID: l.ID} }

func (l *launch) describe() string { return namedIn("the last launch of job", l.Namespace, l.ID) }

type scalingEvents struct {
	Namespace, JobID string
	ScalingEvents    map[string][]api.ScalingEvent
	ModifyIndex      uint64
}

func (e *scalingEvents) key() key { return key{Namespace: e.Namespace, ID: e.JobID} }

func (e *scalingEvents) describe() string {
	return namedIn("the scaling events of job", e.Namespace, e.JobID)
}

func (c *converter) readActivities() {
	activities := map[model.JobKey]*model.JobActivity{}
	activityOf := func(key model.JobKey, index uint64) *model.JobActivity {
		if activities[key] == nil {
			activities[key] = &model.JobActivity{JobKey: key}
		}
		activities[key].ModifyIndex = max(activities[key].ModifyIndex, index)
		return activities[key]
	}
	for l := range c.in.launches.each(c) {
		activityOf(model.JobKey{Namespace: l.Namespace, ID: l.ID}, l.ModifyIndex).LastLaunch = l.Launch
	}
	for e := range c.in.scalingEvents.each(c) {
		activityOf(model.JobKey{Namespace: e.Namespace, ID: e.JobID}, e.ModifyIndex).ScalingEvents = e.ScalingEvents
	}
	for _, job := range c.out.Jobs {
		if job.IsPeriodic() && activityOf(job.JobKey, job.JobModifyIndex).LastLaunch.IsZero() {
			activities[job.JobKey].LastLaunch = job.SubmitTime
		}
		if activity := activities[job.JobKey]; activity != nil {
			c.out.Activities = append(c.out.Activities, activity)
		}
	}
}

type summary struct{ api.JobSummary }

func (s *summary) key() key { return key{Namespace: s.Namespace, ID: s.JobID} }

func (s *summary) describe() string { return namedIn("the summary of job", s.Namespace, s.JobID) }

// readSummaries takes only what cannot be counted from the allocations.
func (c *converter) readSummaries() {
	c.out.Queued = map[model.JobKey]map[string]int{}
	for s := range c.in.summaries.each(c) {
		queued := map[string]int{}
		for group, counts := range s.Summary {
			queued[group] = counts.Queued
		}
		c.out.Queued[model.JobKey{Namespace: s.Namespace, ID: s.JobID}] = queued
	}
}
