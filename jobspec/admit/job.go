package admit

import (
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

// checkJob validates a job that has its defaults.
func checkJob(at diag.Scope, job *api.Job, opts Options) {
	checkName(at, "id", *job.ID, maxNameBytes)
	if strings.Contains(*job.ID, " ") {
		at.Refuse("id", "%s must not contain a space", diag.Quote(*job.ID))
	}
	checkName(at, "name", *job.Name, maxNameBytes)
	at.OneOf("type", *job.Type, api.JobTypeService, api.JobTypeBatch, api.JobTypeSystem, api.JobTypeSysbatch)
	at.Between("priority", *job.Priority, 1, opts.MaxPriority)
	for _, datacenter := range job.Datacenters {
		if datacenter == "" {
			at.Refuse("datacenters", "must not hold an empty name")
		}
	}
	checkListLength(at, "datacenters", len(job.Datacenters))
	at.MaxBytes("ui.description", value(job.UI).Description, maxUIDescription)
	if job.Periodic != nil {
		checkPeriodic(at.In("periodic"), job)
	}
	if job.ParameterizedJob != nil {
		checkParameterized(at.In("parameterized"), job)
	}
	CheckConstraints(at, job.Constraints)
	checkPreferences(at, *job.Type, job.Affinities, job.Spreads)
	checkGroups(at, job, opts)
	checkAutoPromote(at, job.TaskGroups)
}

func checkName(at diag.Scope, field, name string, longest int) {
	at.Require(field, name)
	at.MaxBytes(field, name, longest)
}

func checkGroups(at diag.Scope, job *api.Job, opts Options) {
	if len(job.TaskGroups) == 0 {
		at.Refuse("group", "is required: a job needs at least one")
	}
	names := seen[string]{}
	var total int64
	for _, group := range job.TaskGroups {
		if names.again(*group.Name) {
			at.Refuse("group", "%s is defined more than once", diag.Quote(*group.Name))
		}
		total += int64(min(max(*group.Count, 0), maxAmount))
		checkGroup(at.InGroup(group), *job.Type, group, opts)
	}
	if opts.MaxCount > 0 && total > int64(opts.MaxCount) {
		at.Refuse("count", "adds up to %d over all groups; the limit (job_max_count) is %d", total, opts.MaxCount)
	}
}

func checkAutoPromote(at diag.Scope, groups []*api.TaskGroup) {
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
		at.InGroup(group).Warn("update.auto_promote", "is off here, so no group of the job is promoted automatically")
	}
}

func runsToCompletion(jobType string) bool {
	return jobType == api.JobTypeBatch || jobType == api.JobTypeSysbatch
}

func runsOnEveryNode(jobType string) bool {
	return jobType == api.JobTypeSystem || jobType == api.JobTypeSysbatch
}

func refuseForType(at diag.Scope, field, jobType string) {
	at.Refuse(field, "is not allowed in a job of type %s", diag.Quote(jobType))
}

func checkParameterized(at diag.Scope, job *api.Job) {
	if !runsToCompletion(*job.Type) {
		refuseForType(at, "", *job.Type)
	}
	config := job.ParameterizedJob
	at.OneOf("payload", config.Payload, "optional", "required", "forbidden")
	required := seen[string]{}
	for _, key := range config.MetaRequired {
		required[key] = true
	}
	for _, key := range config.MetaOptional {
		if required[key] {
			at.Refuse("meta_optional", "holds %s, which is also in meta_required", diag.Quote(key))
		}
	}
}
