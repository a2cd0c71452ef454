package command

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var (
	_ = registerGroup("scaling", "Examine the scaling blocks of jobs")
	_ = registerGroup("scaling policy", "Examine scaling policies")
)

var _ = register[scalingPolicyList](&command{
	name:     "scaling policy list",
	synopsis: "List scaling policies",
})

type scalingPolicyList struct {
	job, kind string
	data      dataFlags
}

func (o *scalingPolicyList) flags(f *flagSet) {
	f.string(&o.job, "job=<id>", "List only the policies of this job.").completes(completeIDs(contexts.Jobs))
	f.string(&o.kind, "type=<type>", `List only the policies of this type, such as "horizontal".`)
	o.data.flags(f)
	f.verbose()
}

func (o *scalingPolicyList) run(c *call, _ []string) error {
	q := c.query("")
	q.Params = map[string]string{"job": o.job, "type": o.kind}
	policies, _, err := c.client.Scaling().ListPolicies(q)
	if err != nil {
		return failf("Error listing scaling policies: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, policies)
	}
	c.println(c.scalingPolicyTable(policies))
	return nil
}

func (c *call) scalingPolicyTable(policies []*api.ScalingPolicyListStub) string {
	if len(policies) == 0 {
		return "No policies found"
	}
	table := format.NewTable("ID|Enabled|Type|Target")
	for _, p := range policies {
		table.Row(c.id(p.ID), p.Enabled, p.Type, scalingTargetText(p.Target))
	}
	return table.String()
}

func scalingTargetText(target map[string]string) string {
	var parts []string
	for _, key := range []string{"Namespace", "Job", "Group", "Task"} {
		if value, found := target[key]; found {
			parts = append(parts, key+":"+value)
		}
	}
	return strings.Join(parts, ",")
}

var _ = register[scalingPolicyInfo](&command{
	name:     "scaling policy info",
	args:     "[<policy>]",
	synopsis: "Show a scaling policy",
	help:     "With -json or -t and no policy, all are listed.",
	complete: completeIDs(contexts.ScalingPolicies),
})

type scalingPolicyInfo struct{ data dataFlags }

func (o *scalingPolicyInfo) flags(f *flagSet) {
	o.data.flags(f)
	f.verbose()
}

func (o *scalingPolicyInfo) run(c *call, args []string) error {
	switch {
	case len(args) == 0 && o.data.wanted():
		return (&scalingPolicyList{data: o.data}).run(c, nil)
	case len(args) == 0:
		return usagef("This command takes one argument: <policy>")
	}
	stub, err := uuidKind[*api.ScalingPolicyListStub]{
		noun:     "scaling policy ID",
		notFound: "No scaling policies with prefix or ID %q found",
		list:     c.client.Scaling().ListPolicies,
		id:       func(p *api.ScalingPolicyListStub) string { return p.ID },
		table:    c.scalingPolicyTable,
	}.find(c, args[0])
	if err != nil {
		return err
	}
	policy, _, err := c.client.Scaling().GetPolicy(stub.ID, c.query(stub.Target["Namespace"]))
	if err != nil {
		return failf("Error querying scaling policy: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, policy)
	}
	document := format.None
	if len(policy.Policy) > 0 {
		if document, err = format.JSON(policy.Policy); err != nil {
			return failf("Error formatting the data: %w", err)
		}
	}
	var pairs format.Pairs
	pairs.Add("ID", c.id(policy.ID))
	pairs.Add("Enabled", deref(policy.Enabled))
	pairs.Add("Target", scalingTargetText(policy.Target))
	pairs.Add("Min", deref(policy.Min))
	pairs.Add("Max", deref(policy.Max))
	c.println(pairs.String())
	c.section("Policy:", document)
	return nil
}
