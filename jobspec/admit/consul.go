package admit

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

const noConnect = "this version of Drover does not run Consul Connect, the service mesh"

var _ = addFeatures([]feature{
	{verdict: honoured, name: "`consul`", fields: "TaskGroup.Consul Task.Consul"},
	{verdict: ignored, name: "`consul.namespace`, `ConsulNamespace`", fields: "Consul.Namespace Job.ConsulNamespace", note: "Drover uses the Consul namespace of each agent's `consul` block"},
	{verdict: refused, name: "Consul Connect: `connect`, `check.expose`, `kind`", fields: "Service.Connect.* Kind ServiceCheck.Expose Task.Kind", note: noConnect},
	{verdict: refused, name: "`consul.partition`", fields: "Consul.Partition", note: notBuilt},
	{verdict: refused, name: "`cluster` other than `default`, in `consul` or `service`", fields: "Consul.Cluster Service.Cluster", when: isCustomName, note: enterprise},
})

// constrainToConsul asks for the oldest Consul that Drover is tested with. A job
// that was read back from upstream already asks for a newer one.
func constrainToConsul(constraints *[]*api.Constraint) {
	upstreams := api.NewConstraint("${attr.consul.version}", api.ConstraintSemver, ">= 1.8.0")
	if !slices.ContainsFunc(*constraints, func(c *api.Constraint) bool { return *c == *upstreams }) {
		implyOnce(constraints, api.NewConstraint(upstreams.LTarget, upstreams.Operand, ">= 1.7.0"))
	}
}
