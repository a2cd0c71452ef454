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

// jobName is enough of a job to tell whether that version has been read.
type jobName struct {
	Namespace, ID           string
	Version, JobModifyIndex uint64
}

func (n *jobName) describe() string {
	return fmt.Sprint(namedIn("job", n.Namespace, n.ID), ", version ", n.Version)
}

// version returns a job of any record, or nil if it is refused. Each version is read once.
func (c *converter) version(encoded raw) *model.Job {
	name, _ := decode[jobName](&c.decoder, encoded) // the whole job shows any error
	key := model.VersionKey{JobKey: model.JobKey{Namespace: name.Namespace, ID: name.ID}, JobModifyIndex: name.JobModifyIndex}
	job, seen := c.versions[key]
	if !seen {
		stored, err := decode[api.Job](&c.decoder, encoded)
		if err == nil {
			job, err = convertJob(stored)
		}
		c.refuse(name.describe(), err)
		c.versions[key] = job
	}
	return job
}

func convertJob(stored *api.Job) (*model.Job, error) {
	job := &model.Job{
		JobKey:  model.JobKey{Namespace: value(stored.Namespace), ID: value(stored.ID)},
		Version: value(stored.Version), Stop: value(stored.Stop), Stable: value(stored.Stable), Tag: stored.VersionTag,
		SubmitTime: unixNano(value(stored.SubmitTime)), TokenID: value(stored.NomadTokenID),
		CreateIndex: value(stored.CreateIndex), RunIndex: value(stored.CreateIndex),
		JobModifyIndex: value(stored.JobModifyIndex), ModifyIndex: value(stored.ModifyIndex),
	}
	if job.Namespace == "" || job.ID == "" {
		return nil, errors.New("it has no name")
	}
	for _, group := range stored.TaskGroups {
		keepDisconnect(group)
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
	history := map[model.JobKey]map[uint64]*model.Job{}
	for _, encoded := range c.records[kindJob] {
		if job := c.version(encoded); job != nil {
			c.jobs[job.JobKey], history[job.JobKey] = job, map[uint64]*model.Job{job.Version: job}
			c.out.Jobs = append(c.out.Jobs, job)
		}
	}
	for _, encoded := range c.records[kindVersion] {
		if version := c.version(encoded); version != nil {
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

func (s *source) describe() string { return namedIn("the source of job", s.Namespace, s.JobID) }

// readSources, like the readers below, passes over what has outlived its job or version.
func (c *converter) readSources(history map[model.JobKey]map[uint64]*model.Job) {
	for s := range each[source](c, kindSource) {
		if version := history[model.JobKey{Namespace: s.Namespace, ID: s.JobID}][s.Version]; version != nil {
			c.out.Sources = append(c.out.Sources, &model.JobSource{
				JobKey: version.JobKey, Version: s.Version, JobModifyIndex: s.JobModifyIndex, Submission: s.JobSubmission, ModifyIndex: s.JobModifyIndex,
			})
		}
	}
}

type scalingPolicy struct{ api.ScalingPolicy }

func (p *scalingPolicy) describe() string { return named("scaling policy", p.ID) }

// readScalingPolicies takes only the IDs. The rest is in the job.
func (c *converter) readScalingPolicies() {
	for p := range each[scalingPolicy](c, kindScalingPolicy) {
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

func (l *launch) describe() string { return namedIn("the last launch of job", l.Namespace, l.ID) }

type scalingEvents struct {
	Namespace, JobID string
	ScalingEvents    map[string][]api.ScalingEvent
	ModifyIndex      uint64
}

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
	for l := range each[launch](c, kindLaunch) {
		activityOf(model.JobKey{Namespace: l.Namespace, ID: l.ID}, l.ModifyIndex).LastLaunch = l.Launch
	}
	for e := range each[scalingEvents](c, kindScalingEvents) {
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

func (s *summary) describe() string { return namedIn("the summary of job", s.Namespace, s.JobID) }

// readSummaries takes only what cannot be counted from the allocations.
func (c *converter) readSummaries() {
	c.out.Queued = map[model.JobKey]map[string]int{}
	for s := range each[summary](c, kindSummary) {
		queued := map[string]int{}
		for group, counts := range s.Summary {
			queued[group] = counts.Queued
		}
		c.out.Queued[model.JobKey{Namespace: s.Namespace, ID: s.JobID}] = queued
	}
}
