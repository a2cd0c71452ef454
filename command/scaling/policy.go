package scaling

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

var scalingPolicyListCommand = &cli.Command{
	Name:     "scaling policy list",
	Synopsis: "List scaling policies",
	New:      func() cli.Runner { return new(scalingPolicyList) },
}

type scalingPolicyList struct {
	job, kind string
	data      cli.DataFlags
}

func (o *scalingPolicyList) Flags(f *cli.FlagSet) {
	f.String(&o.job, "job=<id>", "List only the policies of this job.").Completes(cli.CompleteIDs(contexts.Jobs))
	f.String(&o.kind, "type=<type>", `List only the policies of this type, such as "horizontal".`)
	o.data.Flags(f)
	f.Verbose()
}

func (o *scalingPolicyList) Run(c *cli.Call, _ []string) error {
	q := c.Query("")
	q.Params = map[string]string{"job": o.job, "type": o.kind}
	policies, _, err := c.Client.Scaling().ListPolicies(q)
	if err != nil {
		return cli.Failf("Error listing scaling policies: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, policies)
	}
	c.Println(scalingPolicyTable(c, policies))
	return nil
}

func scalingPolicyTable(c *cli.Call, policies []*api.ScalingPolicyListStub) string {
	if len(policies) == 0 {
		return "No policies found"
	}
	table := format.NewTable("ID|Enabled|Type|Target")
	for _, p := range policies {
		table.Row(c.ID(p.ID), p.Enabled, p.Type, scalingTargetText(p.Target))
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

var scalingPolicyInfoCommand = &cli.Command{
	Name:     "scaling policy info",
	Args:     "[<policy>]",
	Synopsis: "Show a scaling policy",
	Help:     "With -json or -t and no policy, all are listed.",
	Complete: cli.CompleteIDs(contexts.ScalingPolicies),
	New:      func() cli.Runner { return new(scalingPolicyInfo) },
}

type scalingPolicyInfo struct{ data cli.DataFlags }

func (o *scalingPolicyInfo) Flags(f *cli.FlagSet) {
	o.data.Flags(f)
	f.Verbose()
}

func (o *scalingPolicyInfo) Run(c *cli.Call, args []string) error {
	switch {
	case len(args) == 0 && o.data.Wanted():
		return (&scalingPolicyList{data: o.data}).Run(c, nil)
	case len(args) == 0:
		return cli.Usagef("This command takes one argument: <policy>")
	}
	stub, err := lookup.UUIDKind[*api.ScalingPolicyListStub]{
		Noun:     "scaling policy ID",
		NotFound: "No scaling policies with prefix or ID %q found",
		List:     c.Client.Scaling().ListPolicies,
		ID:       func(p *api.ScalingPolicyListStub) string { return p.ID },
		Table:    scalingPolicyTable,
	}.Find(c, args[0])
	if err != nil {
		return err
	}
	policy, _, err := c.Client.Scaling().GetPolicy(stub.ID, c.Query(stub.Target["Namespace"]))
	if err != nil {
		return cli.Failf("Error querying scaling policy: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, policy)
	}
	document := format.None
	if len(policy.Policy) > 0 {
		if document, err = format.JSON(policy.Policy); err != nil {
			return cli.Failf("Error formatting the data: %w", err)
		}
	}
	var pairs format.Pairs
	pairs.Add("ID", c.ID(policy.ID))
	pairs.Add("Enabled", ptr.Deref(policy.Enabled))
	pairs.Add("Target", scalingTargetText(policy.Target))
	pairs.Add("Min", ptr.Deref(policy.Min))
	pairs.Add("Max", ptr.Deref(policy.Max))
	c.Println(pairs.String())
	c.Section("Policy:", document)
	return nil
}
