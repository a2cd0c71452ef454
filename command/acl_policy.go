package command

import (
	"cmp"
	"net/url"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/acl"
	"github.com/drover/drover/command/format"
	"github.com/drover/drover/internal/textfile"
)

var (
	_ = registerGroup("acl", "Manage who may do what")
	_ = registerGroup("acl policy", "Manage policies, which are named sets of rules")
)

// readText reads a small file as an editor may have saved it.
func (c *call) readText(path string, limit int64) (string, error) {
	text, err := c.readSource(path, limit)
	if err == nil {
		text, err = textfile.Normalize(text)
	}
	return string(text), err
}

var _ = register[aclPolicyApply](&command{
	name:     "acl policy apply",
	args:     "<name> <path>",
	synopsis: "Create or replace a policy",
	help: `The file holds the rules, in HCL or JSON; "-" reads standard input.

With -namespace on the command line, the policy is attached to that namespace's workloads, whose identities then have it. -job, -group and -task narrow that down.`,
	complete: completeFiles("*.hcl", "*.json"),
})

type aclPolicyApply struct {
	description string
	workload    api.JobACL
}

func (o *aclPolicyApply) flags(f *flagSet) {
	f.string(&o.description, "description=<text>", "What the policy is for.")
	f.string(&o.workload.JobID, "job=<job>", "Attach the policy to this job. It needs -namespace.")
	f.string(&o.workload.Group, "group=<group>", "Attach it to only this group of the job.")
	f.string(&o.workload.Task, "task=<task>", "Attach it to only this task of the group.")
}

func (o *aclPolicyApply) run(c *call, args []string) error {
	policy := &api.ACLPolicy{Name: args[0], Description: o.description}
	// NOMAD_NAMESPACE does not count: a leftover variable must not hand out a policy.
	switch o.workload.Namespace = c.general.namespace; {
	case o.workload.JobID != "" && o.workload.Namespace == "":
		return usagef("-namespace is required if -job is set")
	case o.workload.Group != "" && o.workload.JobID == "":
		return usagef("-job is required if -group is set")
	case o.workload.Task != "" && o.workload.Group == "":
		return usagef("-group is required if -task is set")
	case policy.Name != url.PathEscape(policy.Name):
		return failf("Invalid policy name %q: use letters, digits and dashes", policy.Name)
	case o.workload.Namespace != "":
		policy.JobACL = &o.workload
	}
	var err error
	if policy.Rules, err = c.readText(args[1], acl.MaxPolicyBytes); err != nil {
		return failf("Failed to read file: %w", err)
	}
	if _, err := c.client.ACLPolicies().Upsert(policy, c.write("")); err != nil {
		return failf("Error writing ACL policy: %w", err)
	}
	c.printf("Successfully wrote %q ACL policy!", policy.Name)
	return nil
}

var _ = register[aclPolicyDelete](&command{name: "acl policy delete", args: "<name>", synopsis: "Delete a policy"})

type aclPolicyDelete struct{}

func (*aclPolicyDelete) flags(*flagSet) {}

func (*aclPolicyDelete) run(c *call, args []string) error {
	if _, err := c.client.ACLPolicies().Delete(url.PathEscape(args[0]), c.write("")); err != nil {
		return failf("Error deleting ACL policy: %w", err)
	}
	c.printf("Successfully deleted %s policy!", args[0])
	return nil
}

var _ = register[aclPolicyInfo](&command{name: "acl policy info", args: "<name>", synopsis: "Show a policy and its rules"})

type aclPolicyInfo struct{ dataFlags }

func (o *aclPolicyInfo) run(c *call, args []string) error {
	policy, _, err := c.client.ACLPolicies().Info(url.PathEscape(args[0]), c.query(""))
	if err != nil {
		return failf("Error fetching info on ACL policy: %w", err)
	} else if o.wanted() {
		return o.print(c, policy)
	}
	var p format.Pairs
	p.Add("Name", policy.Name)
	p.Add("Description", policy.Description)
	p.Add("CreateIndex", policy.CreateIndex)
	p.Add("ModifyIndex", policy.ModifyIndex)
	c.println(p.String())
	if to := deref(policy.JobACL); to != (api.JobACL{}) {
		var p format.Pairs
		p.Add("Namespace", to.Namespace)
		p.Add("JobID", to.JobID)
		p.Add("Group", to.Group)
		p.Add("Task", to.Task)
		c.section("Associated Workload", p.String())
	}
	c.section("Rules", "\n"+policy.Rules)
	return nil
}

var _ = register[aclPolicyList](&command{name: "acl policy list", synopsis: "List the policies that the token may read"})

type aclPolicyList struct{ dataFlags }

func (o *aclPolicyList) run(c *call, _ []string) error {
	policies, _, err := c.client.ACLPolicies().List(c.query(""))
	if err != nil {
		return failf("Error listing ACL policies: %w", err)
	} else if o.wanted() {
		return o.print(c, policies)
	}
	table := format.NewTable("Name|Description")
	for _, policy := range policies {
		table.Row(policy.Name, policy.Description)
	}
	c.printTableOr(table, "No policies found")
	return nil
}

func (c *call) printTableOr(table *format.Table, ifEmpty string) {
	if table.Empty() {
		c.println(ifEmpty)
	} else {
		c.println(table.String())
	}
}

var _ = register[aclPolicySelf](&command{name: "acl policy self", synopsis: "List the policies of the token or workload identity in use"})

type aclPolicySelf struct{ dataFlags }

func (o *aclPolicySelf) run(c *call, _ []string) error {
	policies, _, err := c.client.ACLPolicies().Self(c.query(""))
	if err != nil {
		return failf("Error fetching the token's policies: %w", err)
	} else if o.wanted() {
		return o.print(c, policies)
	}
	// A workload identity has no token to look up.
	if token, _, err := c.client.ACLTokens().Self(c.query("")); err == nil && token.Type == managementToken {
		c.println("This is a management token. No individual policies are assigned.")
		return nil
	}
	const unset = "<unavailable>"
	table := format.NewTable("Name|Job ID|Group Name|Task Name")
	for _, policy := range policies {
		to := deref(policy.JobACL)
		table.Row(policy.Name, cmp.Or(to.JobID, unset), cmp.Or(to.Group, unset), cmp.Or(to.Task, unset))
	}
	c.printTableOr(table, "No policies found")
	return nil
}
