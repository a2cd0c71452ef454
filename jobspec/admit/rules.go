package admit

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/internal/diag"
)

// groupDefaults fill in each group, in this order, after the general defaults.
// Running one twice must change nothing more.
var groupDefaults = []func(*api.Job, *api.TaskGroup){
	completeServices,
	completeVault,
	completeVolumes,
}

// groupChecks validate each group after checkJob. Their order is that of the messages.
var groupChecks = []func(diag.Scope, *api.Job, *api.TaskGroup){
	checkArtifacts,
	checkGroupIdentities,
	checkIsolation,
	checkNetworkModes,
	checkRedacted,
	checkServices,
	checkTemplates,
	checkVault,
	checkVolumes,
}

func completeGroups(job *api.Job) {
	for _, group := range job.TaskGroups {
		for _, complete := range groupDefaults {
			complete(job, group)
		}
	}
}

func runGroupChecks(at diag.Scope, job *api.Job) {
	for _, group := range job.TaskGroups {
		for _, check := range groupChecks {
			check(at.InGroup(group), job, group)
		}
	}
}
