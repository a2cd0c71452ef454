package upstream

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

// ImpliedConstraints are those that some release adds to a job, because they follow from the rest
// of it. An LTarget that ends in a dot is a prefix, and an empty RTarget stands for any.
var ImpliedConstraints = []api.Constraint{
	{LTarget: "${attr.os.signals}", Operand: api.ConstraintSetContains},
	{LTarget: "${attr.nomad.service_discovery}", Operand: "=", RTarget: "true"},
	{LTarget: "${attr.nomad.version}", Operand: api.ConstraintSemver, RTarget: ">= 1.4.0"},
	{LTarget: "${attr.nomad.version}", Operand: api.ConstraintSemver, RTarget: ">= 1.7.0-a"},
	{LTarget: "${attr.consul.version}", Operand: api.ConstraintSemver, RTarget: ">= 1.7.0"},
	{LTarget: "${attr.consul.version}", Operand: api.ConstraintSemver, RTarget: ">= 1.8.0"},
	{LTarget: "${attr.vault.version}", Operand: api.ConstraintSemver, RTarget: ">= 0.6.1"},
	{LTarget: "${attr.plugins.cni.version.", Operand: api.ConstraintSemver, RTarget: ">= 0.4.0"},
}

// dropOldDefaults takes out what 1.9 and earlier put into every job, and what would mean something else now.
func dropOldDefaults(job *api.Job) {
	jobType := value(job.Type)
	onEveryNode, anyUpdate := jobType == api.JobTypeSystem || jobType == api.JobTypeSysbatch, false
	for _, group := range job.TaskGroups {
		if group == nil {
			continue
		}
		// It would have each task log in to Consul. Where it was meant to, each has an identity for that.
		if value(group.Consul) == (api.Consul{Cluster: "default"}) && slices.ContainsFunc(group.Tasks, lacksConsulIdentity) {
			group.Consul = nil
		}
		if onEveryNode {
			group.ReschedulePolicy = nil
		}
		anyUpdate = anyUpdate || group.Update != nil
	}
	// Those releases have no default for it, and Drover would read the zeros as "all at once".
	if jobType == api.JobTypeSystem && !anyUpdate && value(value(job.Update).MaxParallel) == 0 {
		job.Update = nil
	}
}

func lacksConsulIdentity(task *api.Task) bool {
	return !slices.ContainsFunc(value(task).Identities, func(identity *api.WorkloadIdentity) bool { return value(identity).Name == "consul_default" })
}
