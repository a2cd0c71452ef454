package command

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("acl role", "Manage roles, which give several policies one name")

func policyNames(links []*api.ACLRolePolicyLink) string {
	var names []string
	for _, link := range links {
		names = append(names, link.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}

func (d *dataFlags) printRole(c *call, role *api.ACLRole) error {
	if d.wanted() {
		return d.print(c, role)
	}
	var p format.Pairs
	p.Add("ID", role.ID)
	p.Add("Name", role.Name)
	p.Add("Description", role.Description)
	p.Add("Policies", policyNames(role.Policies))
	p.Add("Create Index", role.CreateIndex)
	p.Add("Modify Index", role.ModifyIndex)
	c.println(p.String())
	return nil
}

// roleFlags describe a role.
type roleFlags struct {
	dataFlags
	name, description string
	policies          []string
}

func (o *roleFlags) flags(f *flagSet) {
	f.string(&o.name, "name=<name>", "The role's name: letters, digits and dashes.")
	f.string(&o.description, "description=<text>", "What the role is for.")
	f.strings(&o.policies, "policy=<name>", "A policy of the role. It may be repeated.")
	o.dataFlags.flags(f)
}

// layOver adds what the flags say to a role.
func (o *roleFlags) layOver(role *api.ACLRole) error {
	role.Name, role.Description = cmp.Or(o.name, role.Name), cmp.Or(o.description, role.Description)
	for _, name := range o.policies {
		role.Policies = append(role.Policies, &api.ACLRolePolicyLink{Name: name})
	}
	switch {
	case role.Name == "":
		return failf("ACL role name must be specified using the -name flag")
	case len(role.Policies) == 0:
		return failf("At least one policy name must be specified using the -policy flag")
	}
	return nil
}

var _ = register[aclRoleCreate](&command{name: "acl role create", synopsis: "Create a role"})

type aclRoleCreate struct{ roleFlags }

func (o *aclRoleCreate) run(c *call, _ []string) error {
	role := new(api.ACLRole)
	if err := o.layOver(role); err != nil {
		return err
	}
	role, _, err := c.client.ACLRoles().Create(role, c.write(""))
	if err != nil {
		return failf("Error creating ACL role: %w", err)
	}
	return o.printRole(c, role)
}

var _ = register[aclRoleUpdate](&command{
	name:     "acl role update",
	args:     "<acl_role_id>",
	synopsis: "Change a role",
	help:     "What is left out stays as it is, and policies are added to those that the role has.",
})

type aclRoleUpdate struct {
	roleFlags
	replace bool
}

func (o *aclRoleUpdate) flags(f *flagSet) {
	o.roleFlags.flags(f)
	f.bool(&o.replace, "no-merge", "Keep nothing of the role but its ID.")
}

func (o *aclRoleUpdate) run(c *call, args []string) error {
	if o.name == "" && o.description == "" && len(o.policies) == 0 {
		return usagef("Give at least one of -name, -description and -policy")
	}
	role, _, err := c.client.ACLRoles().Get(url.PathEscape(args[0]), c.query(""))
	if err != nil {
		return failf("Error reading ACL role: %w", err)
	}
	if o.replace {
		role = &api.ACLRole{ID: role.ID}
	}
	if err := o.layOver(role); err != nil {
		return err
	}
	if role, _, err = c.client.ACLRoles().Update(role, c.write("")); err != nil {
		return failf("Error updating ACL role: %w", err)
	}
	return o.printRole(c, role)
}

var _ = register[aclRoleInfo](&command{name: "acl role info", args: "<acl_role_id>", synopsis: "Show a role"})

type aclRoleInfo struct {
	dataFlags
	byName bool
}

func (o *aclRoleInfo) flags(f *flagSet) {
	f.bool(&o.byName, "by-name", "Take the argument for the role's name.")
	o.dataFlags.flags(f)
}

func (o *aclRoleInfo) run(c *call, args []string) error {
	find := c.client.ACLRoles().Get
	if o.byName {
		find = c.client.ACLRoles().GetByName
	}
	role, _, err := find(url.PathEscape(args[0]), c.query(""))
	if err != nil {
		return failf("Error reading ACL role: %w", err)
	}
	return o.printRole(c, role)
}

var _ = register[aclRoleList](&command{name: "acl role list", synopsis: "List the roles that the token may read"})

type aclRoleList struct{ dataFlags }

func (o *aclRoleList) run(c *call, _ []string) error {
	roles, _, err := c.client.ACLRoles().List(c.query(""))
	if err != nil {
		return failf("Error listing ACL roles: %w", err)
	} else if o.wanted() {
		return o.print(c, roles)
	}
	table := format.NewTable("ID|Name|Description|Policies")
	for _, role := range roles {
		table.Row(role.ID, role.Name, role.Description, policyNames(role.Policies))
	}
	c.printTableOr(table, "No ACL roles found")
	return nil
}

var _ = register[aclRoleDelete](&command{name: "acl role delete", args: "<acl_role_id>", synopsis: "Delete a role, and take it from every token"})

type aclRoleDelete struct{}

func (*aclRoleDelete) flags(*flagSet) {}

func (*aclRoleDelete) run(c *call, args []string) error {
	if _, err := c.client.ACLRoles().Delete(url.PathEscape(args[0]), c.write("")); err != nil {
		return failf("Error deleting ACL role: %w", err)
	}
	c.printf("ACL role %s successfully deleted", args[0])
	return nil
}
