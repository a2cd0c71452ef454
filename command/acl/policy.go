package acl

import (
	"cmp"
	"net/url"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/ptr"
)

var aclPolicyApplyCommand = &cli.Command{
	Name:     "acl policy apply",
	Args:     "<name> <path>",
	Synopsis: "Create or replace a policy",
	Help: `The file holds the rules, in HCL or JSON; "-" reads standard input.

With -namespace on the command line, the policy is attached to that namespace's workloads, whose identities then have it. -job, -group and -task narrow that down.`,
	Complete: cli.CompleteFiles("*.hcl", "*.json"),
	New:      func() cli.Runner { return new(aclPolicyApply) },
}

type aclPolicyApply struct {
	description string
	workload    api.JobACL
}

func (o *aclPolicyApply) Flags(f *cli.FlagSet) {
	f.String(&o.description, "description=<text>", "What the policy is for.")
	f.String(&o.workload.JobID, "job=<job>", "Attach the policy to this job. It needs -namespace.")
	f.String(&o.workload.Group, "group=<group>", "Attach it to only this group of the job.")
	f.String(&o.workload.Task, "task=<task>", "Attach it to only this task of the group.")
}

func (o *aclPolicyApply) Run(c *cli.Call, args []string) error {
	policy := &api.ACLPolicy{Name: args[0], Description: o.description}
	// NOMAD_NAMESPACE does not count: a leftover variable must not attach the policy to workloads.
	switch o.workload.Namespace = c.General.Namespace; {
	case o.workload.JobID != "" && o.workload.Namespace == "":
		return cli.Usagef("-namespace is required if -job is set")
	case o.workload.Group != "" && o.workload.JobID == "":
		return cli.Usagef("-job is required if -group is set")
	case o.workload.Task != "" && o.workload.Group == "":
		return cli.Usagef("-group is required if -task is set")
	case policy.Name != url.PathEscape(policy.Name):
		return cli.Failf("Invalid policy name %q: use letters, digits and dashes", policy.Name)
	case o.workload.Namespace != "":
		policy.JobACL = &o.workload
	}
	var err error
	if policy.Rules, err = c.ReadText(args[1], acl.MaxPolicyBytes); err != nil {
		return cli.Failf("Failed to read file: %w", err)
	}
	if _, err := c.Client.ACLPolicies().Upsert(policy, c.Write("")); err != nil {
		return cli.Failf("Error writing ACL policy: %w", err)
	}
	c.Printf("Successfully wrote %q ACL policy!", policy.Name)
	return nil
}

var aclPolicyDeleteCommand = &cli.Command{
	Name:     "acl policy delete",
	Args:     "<name>",
	Synopsis: "Delete a policy",
	New:      func() cli.Runner { return new(aclPolicyDelete) },
}

type aclPolicyDelete struct{}

func (*aclPolicyDelete) Flags(*cli.FlagSet) {}

func (*aclPolicyDelete) Run(c *cli.Call, args []string) error {
	if _, err := c.Client.ACLPolicies().Delete(url.PathEscape(args[0]), c.Write("")); err != nil {
		return cli.Failf("Error deleting ACL policy: %w", err)
	}
	c.Printf("Successfully deleted %s policy!", args[0])
	return nil
}

var aclPolicyInfoCommand = &cli.Command{
	Name:     "acl policy info",
	Args:     "<name>",
	Synopsis: "Show a policy and its rules",
	New:      func() cli.Runner { return new(aclPolicyInfo) },
}

type aclPolicyInfo struct{ cli.DataFlags }

func (o *aclPolicyInfo) Run(c *cli.Call, args []string) error {
	policy, _, err := c.Client.ACLPolicies().Info(url.PathEscape(args[0]), c.Query(""))
	if err != nil {
		return cli.Failf("Error fetching info on ACL policy: %w", err)
	} else if o.Wanted() {
		return o.Print(c, policy)
	}
	var p format.Pairs
	p.Add("Name", policy.Name)
	p.Add("Description", policy.Description)
	p.Add("CreateIndex", policy.CreateIndex)
	p.Add("ModifyIndex", policy.ModifyIndex)
	c.Println(p.String())
	if to := ptr.Deref(policy.JobACL); to != (api.JobACL{}) {
		var p format.Pairs
		p.Add("Namespace", to.Namespace)
		p.Add("JobID", to.JobID)
		p.Add("Group", to.Group)
		p.Add("Task", to.Task)
		c.Section("Associated Workload", p.String())
	}
	c.Section("Rules", "\n"+policy.Rules)
	return nil
}

var aclPolicyListCommand = &cli.Command{
	Name:     "acl policy list",
	Synopsis: "List the policies that the token may read",
	New:      func() cli.Runner { return new(aclPolicyList) },
}

type aclPolicyList struct{ cli.DataFlags }

func (o *aclPolicyList) Run(c *cli.Call, _ []string) error {
	policies, _, err := c.Client.ACLPolicies().List(c.Query(""))
	if err != nil {
		return cli.Failf("Error listing ACL policies: %w", err)
	} else if o.Wanted() {
		return o.Print(c, policies)
	}
	table := format.NewTable("Name|Description")
	for _, policy := range policies {
		table.Row(policy.Name, policy.Description)
	}
	c.PrintTableOr(table, "No policies found")
	return nil
}

var aclPolicySelfCommand = &cli.Command{
	Name:     "acl policy self",
	Synopsis: "List the policies of the token or workload identity in use",
	New:      func() cli.Runner { return new(aclPolicySelf) },
}

type aclPolicySelf struct{ cli.DataFlags }

func (o *aclPolicySelf) Run(c *cli.Call, _ []string) error {
	policies, _, err := c.Client.ACLPolicies().Self(c.Query(""))
	if err != nil {
		return cli.Failf("Error fetching the token's policies: %w", err)
	} else if o.Wanted() {
		return o.Print(c, policies)
	}
	// A workload identity has no token to look up.
	if token, _, err := c.Client.ACLTokens().Self(c.Query("")); err == nil && token.Type == managementToken {
		c.Println("This is a management token. No individual policies are assigned.")
		return nil
	}
	const unset = "<unavailable>"
	table := format.NewTable("Name|Job ID|Group Name|Task Name")
	for _, policy := range policies {
		to := ptr.Deref(policy.JobACL)
		table.Row(policy.Name, cmp.Or(to.JobID, unset), cmp.Or(to.Group, unset), cmp.Or(to.Task, unset))
	}
	c.PrintTableOr(table, "No policies found")
	return nil
}
