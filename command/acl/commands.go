// Package acl has the commands for ACL policies, roles and tokens.
package acl

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("acl", "Manage who may do what"),
		aclBootstrapCommand,
		aclDisableCommand,
		cli.Group("acl policy", "Manage policies, which are named sets of rules"),
		aclPolicyApplyCommand,
		aclPolicyDeleteCommand,
		aclPolicyInfoCommand,
		aclPolicyListCommand,
		aclPolicySelfCommand,
		cli.Group("acl role", "Manage roles, which give several policies one name"),
		aclRoleCreateCommand,
		aclRoleDeleteCommand,
		aclRoleInfoCommand,
		aclRoleListCommand,
		aclRoleUpdateCommand,
		cli.Group("acl token", "Manage tokens, whose secrets callers show"),
		aclTokenCreateCommand,
		aclTokenDeleteCommand,
		aclTokenInfoCommand,
		aclTokenListCommand,
		aclTokenSelfCommand,
		aclTokenUpdateCommand,
	}
}
