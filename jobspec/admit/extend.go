package admit

import "github.com/hashicorp/nomad/api"

// A subject with a file of its own declares there what it adds to admission.
var (
	groupDefaults []func(*api.Job, *api.TaskGroup)
	groupChecks   []func(place, *api.Job, *api.TaskGroup)
)

// completesGroups has complete fill in each group, after the general defaults.
// Running it twice must change nothing more.
func completesGroups(complete func(job *api.Job, group *api.TaskGroup)) struct{} {
	groupDefaults = append(groupDefaults, complete)
	return struct{}{}
}

// checksGroups has check judge each group, after all defaults.
func checksGroups(check func(p place, job *api.Job, group *api.TaskGroup)) struct{} {
	groupChecks = append(groupChecks, check)
	return struct{}{}
}

func completeGroups(job *api.Job) {
	for _, group := range job.TaskGroups {
		for _, complete := range groupDefaults {
			complete(job, group)
		}
	}
}

func checkSubjects(p place, job *api.Job) {
	for _, group := range job.TaskGroups {
		for _, check := range groupChecks {
			check(p.inGroup(group), job, group)
		}
	}
}
