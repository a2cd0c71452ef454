package acl

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

func policyNames(links []*api.ACLRolePolicyLink) string {
	var names []string
	for _, link := range links {
		names = append(names, link.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

func printRole(c *cli.Call, data cli.DataFlags, role *api.ACLRole) error {
	if data.Wanted() {
		return data.Print(c, role)
	}
	var p format.Pairs
	p.Add("ID", role.ID)
	p.Add("Name", role.Name)
	p.Add("Description", role.Description)
	p.Add("Policies", policyNames(role.Policies))
	p.Add("Create Index", role.CreateIndex)
	p.Add("Modify Index", role.ModifyIndex)
	c.Println(p.String())
	return nil
}

// roleFlags describe a role.
type roleFlags struct {
	cli.DataFlags
	name, description string
	policies          []string
}

func (o *roleFlags) Flags(f *cli.FlagSet) {
	f.String(&o.name, "name=<name>", "The role's name: letters, digits and dashes.")
	f.String(&o.description, "description=<text>", "What the role is for.")
	f.Strings(&o.policies, "policy=<name>", "A policy of the role. It may be repeated.")
	o.DataFlags.Flags(f)
}

// applyTo sets the name and description that were given, and adds the policies.
func (o *roleFlags) applyTo(role *api.ACLRole) error {
	role.Name, role.Description = cmp.Or(o.name, role.Name), cmp.Or(o.description, role.Description)
	for _, name := range o.policies {
		role.Policies = append(role.Policies, &api.ACLRolePolicyLink{Name: name})
	}
	switch {
	case role.Name == "":
		return cli.Failf("ACL role name must be specified using the -name flag")
	case len(role.Policies) == 0:
		return cli.Failf("At least one policy name must be specified using the -policy flag")
	}
	return nil
}

var aclRoleCreateCommand = &cli.Command{
	Name:     "acl role create",
	Synopsis: "Create a role",
	New:      func() cli.Runner { return new(aclRoleCreate) },
}

type aclRoleCreate struct{ roleFlags }

func (o *aclRoleCreate) Run(c *cli.Call, _ []string) error {
	role := new(api.ACLRole)
	if err := o.applyTo(role); err != nil {
		return err
	}
	role, _, err := c.Client.ACLRoles().Create(role, c.Write(""))
	if err != nil {
		return cli.Failf("Error creating ACL role: %w", err)
	}
	return printRole(c, o.DataFlags, role)
}

var aclRoleUpdateCommand = &cli.Command{
	Name:     "acl role update",
	Args:     "<acl_role_id>",
	Synopsis: "Change a role",
	Help:     "What is left out stays as it is, and policies are added to those that the role has.",
	New:      func() cli.Runner { return new(aclRoleUpdate) },
}

type aclRoleUpdate struct {
	roleFlags
	replace bool
}

func (o *aclRoleUpdate) Flags(f *cli.FlagSet) {
	o.roleFlags.Flags(f)
	f.Bool(&o.replace, "no-merge", "Keep nothing of the role but its ID.")
}

func (o *aclRoleUpdate) Run(c *cli.Call, args []string) error {
	if o.name == "" && o.description == "" && len(o.policies) == 0 {
		return cli.Usagef("Give at least one of -name, -description and -policy")
	}
	role, _, err := c.Client.ACLRoles().Get(url.PathEscape(args[0]), c.Query(""))
	if err != nil {
		return cli.Failf("Error reading ACL role: %w", err)
	}
	if o.replace {
		role = &api.ACLRole{ID: role.ID}
	}
	if err := o.applyTo(role); err != nil {
		return err
	}
	if role, _, err = c.Client.ACLRoles().Update(role, c.Write("")); err != nil {
		return cli.Failf("Error updating ACL role: %w", err)
	}
	return printRole(c, o.DataFlags, role)
}

var aclRoleInfoCommand = &cli.Command{
	Name:     "acl role info",
	Args:     "<acl_role_id>",
	Synopsis: "Show a role",
	New:      func() cli.Runner { return new(aclRoleInfo) },
}

type aclRoleInfo struct {
	cli.DataFlags
	byName bool
}

func (o *aclRoleInfo) Flags(f *cli.FlagSet) {
	f.Bool(&o.byName, "by-name", "Take the argument for the role's name.")
	o.DataFlags.Flags(f)
}

func (o *aclRoleInfo) Run(c *cli.Call, args []string) error {
	find := c.Client.ACLRoles().Get
	if o.byName {
		find = c.Client.ACLRoles().GetByName
	}
	role, _, err := find(url.PathEscape(args[0]), c.Query(""))
	if err != nil {
		return cli.Failf("Error reading ACL role: %w", err)
	}
	return printRole(c, o.DataFlags, role)
}

var aclRoleListCommand = &cli.Command{
	Name:     "acl role list",
	Synopsis: "List the roles that the token may read",
	New:      func() cli.Runner { return new(aclRoleList) },
}

type aclRoleList struct{ cli.DataFlags }

func (o *aclRoleList) Run(c *cli.Call, _ []string) error {
	roles, _, err := c.Client.ACLRoles().List(c.Query(""))
	if err != nil {
		return cli.Failf("Error listing ACL roles: %w", err)
	} else if o.Wanted() {
		return o.Print(c, roles)
	}
	table := format.NewTable("ID|Name|Description|Policies")
	for _, role := range roles {
		table.Row(role.ID, role.Name, role.Description, policyNames(role.Policies))
	}
	c.PrintTableOr(table, "No ACL roles found")
	return nil
}

var aclRoleDeleteCommand = &cli.Command{
	Name:     "acl role delete",
	Args:     "<acl_role_id>",
	Synopsis: "Delete a role, and take it from every token",
	New:      func() cli.Runner { return new(aclRoleDelete) },
}

type aclRoleDelete struct{}

func (*aclRoleDelete) Flags(*cli.FlagSet) {}

func (*aclRoleDelete) Run(c *cli.Call, args []string) error {
	if _, err := c.Client.ACLRoles().Delete(url.PathEscape(args[0]), c.Write("")); err != nil {
		return cli.Failf("Error deleting ACL role: %w", err)
	}
	c.Printf("ACL role %s successfully deleted", args[0])
	return nil
}
