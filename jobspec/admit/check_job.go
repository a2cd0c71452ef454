package admit

import (
	"strings"

	"github.com/hashicorp/nomad/api"
)

// checkJob validates a job that has its defaults.
func checkJob(p place, job *api.Job, opts Options) {
	checkName(p, "id", *job.ID, maxNameBytes)
	if strings.Contains(*job.ID, " ") {
		p.refuse("id", "%s must not contain a space", quote(*job.ID))
	}
	checkName(p, "name", *job.Name, maxNameBytes)
	p.oneOf("type", *job.Type, api.JobTypeService, api.JobTypeBatch, api.JobTypeSystem, api.JobTypeSysbatch)
	p.between("priority", *job.Priority, 1, opts.MaxPriority)
	for _, datacenter := range job.Datacenters {
		if datacenter == "" {
			p.refuse("datacenters", "must not hold an empty name")
		}
	}
	p.few("datacenters", len(job.Datacenters))
	p.short("ui.description", value(job.UI).Description, maxUIDescription)
	if job.Periodic != nil {
		checkPeriodic(p.in("periodic"), job)
	}
	if job.ParameterizedJob != nil {
		checkParameterized(p.in("parameterized"), job)
	}
	checkConstraints(p, job.Constraints)
	checkPreferences(p, *job.Type, job.Affinities, job.Spreads)
	checkGroups(p, job, opts)
	checkAutoPromote(p, job.TaskGroups)
}

func checkName(p place, field, name string, longest int) {
	p.require(field, name)
	p.short(field, name, longest)
}

func checkGroups(p place, job *api.Job, opts Options) {
	if len(job.TaskGroups) == 0 {
		p.refuse("group", "is required: a job needs at least one")
	}
	names := seen[string]{}
	var total int64
	for _, group := range job.TaskGroups {
		if names.again(*group.Name) {
			p.refuse("group", "%s is defined more than once", quote(*group.Name))
		}
		total += int64(min(max(*group.Count, 0), maxAmount))
		checkGroup(p.inGroup(group), *job.Type, group, opts)
	}
	if opts.MaxCount > 0 && total > int64(opts.MaxCount) {
		p.refuse("count", "adds up to %d over all groups; the limit (job_max_count) is %d", total, opts.MaxCount)
	}
}

func checkAutoPromote(p place, groups []*api.TaskGroup) {
	var automatic bool
	var manual []*api.TaskGroup
	for _, group := range groups {
		switch update := group.Update; {
		case update == nil:
		case *update.AutoPromote:
			automatic = true
		case *update.Canary > 0:
			manual = append(manual, group)
		}
	}
	if !automatic {
		return
	}
	for _, group := range manual {
		p.inGroup(group).warn("update.auto_promote", "is off here, so no group of the job is promoted automatically")
	}
}

func runsToCompletion(jobType string) bool {
	return jobType == api.JobTypeBatch || jobType == api.JobTypeSysbatch
}

func runsOnEveryNode(jobType string) bool {
	return jobType == api.JobTypeSystem || jobType == api.JobTypeSysbatch
}

func (p place) refuseForType(field, jobType string) {
	p.refuse(field, "is not allowed in a job of type %s", quote(jobType))
}

func checkParameterized(p place, job *api.Job) {
	if !runsToCompletion(*job.Type) {
		p.refuseForType("", *job.Type)
	}
	config := job.ParameterizedJob
	p.oneOf("payload", config.Payload, "optional", "required", "forbidden")
	required := seen[string]{}
	for _, key := range config.MetaRequired {
		required[key] = true
	}
	for _, key := range config.MetaOptional {
		if required[key] {
			p.refuse("meta_optional", "holds %s, which is also in meta_required", quote(key))
		}
	}
}
