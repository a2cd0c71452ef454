package command

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

const (
	clientToken     = "client"
	managementToken = "management"

	maxSecretFileBytes = 4 << 10
)

var _ = registerGroup("acl token", "Manage tokens, whose secrets callers show")

func (d *dataFlags) printToken(c *call, token *api.ACLToken) error {
	if d.wanted() {
		return d.print(c, token)
	}
	var p format.Pairs
	p.Add("Accessor ID", token.AccessorID)
	p.Add("Secret ID", token.SecretID)
	p.Add("Name", token.Name)
	p.Add("Type", token.Type)
	p.Add("Global", token.Global)
	p.Add("Create Time", token.CreateTime.String())
	if expiry := deref(token.ExpirationTime); expiry.IsZero() {
		p.Add("Expiry Time", "")
	} else {
		p.Add("Expiry Time", expiry.String())
	}
	p.Add("Create Index", token.CreateIndex)
	p.Add("Modify Index", token.ModifyIndex)
	if token.Type == managementToken {
		p.Add("Policies", "n/a")
		p.Add("Roles", "n/a")
		c.println(p.String())
		return nil
	}
	p.Add("Policies", fmt.Sprint(token.Policies))
	c.println(p.String())
	roles := format.NewTable("ID|Name")
	for _, role := range token.Roles {
		roles.Row(role.ID, role.Name)
	}
	c.println("\n" + c.paint(bold, "Roles"))
	c.printTableOr(roles, format.None)
	return nil
}

var _ = register[aclBootstrap](&command{
	name:     "acl bootstrap",
	args:     "[<path>]",
	synopsis: "Create the first management token",
	help:     `This works once. The file, or standard input for "-", may hold a UUID to use as the token's secret.`,
	complete: completeFiles("*"),
})

type aclBootstrap struct{ dataFlags }

func (o *aclBootstrap) run(c *call, args []string) error {
	var secret string
	if len(args) > 0 {
		text, err := c.readText(args[0], maxSecretFileBytes)
		if err != nil {
			return failf("Error reading provided token: %w", err)
		}
		// Going on would spend the one bootstrap on a secret that the caller does not expect.
		if secret = strings.TrimSpace(text); secret == "" {
			return failf("Error reading provided token: %q is empty", args[0])
		}
	}
	token, _, err := c.client.ACLTokens().BootstrapOpts(secret, c.write(""))
	if err != nil {
		return failf("Error bootstrapping: %w", err)
	}
	return o.printToken(c, token)
}

// tokenFlags describe what may change of a token.
type tokenFlags struct {
	dataFlags
	name, kind                   string
	policies, roleIDs, roleNames []string
}

func (o *tokenFlags) flags(f *flagSet) {
	f.string(&o.name, "name=<text>", "What the token is for.")
	f.string(&o.kind, "type=<type>", `"client", as a new token is by default, or "management", which may do everything.`).
		completes(completeWords(clientToken, managementToken))
	f.strings(&o.policies, "policy=<name>", "A policy of a client token. It may be repeated.")
	f.strings(&o.roleIDs, "role-id=<id>", "A role of a client token. It may be repeated.")
	f.strings(&o.roleNames, "role-name=<name>", "The same, by the role's name.")
	o.dataFlags.flags(f)
}

// layOver replaces what the flags name.
func (o *tokenFlags) layOver(token *api.ACLToken) *api.ACLToken {
	token.Name, token.Type = cmp.Or(o.name, token.Name), cmp.Or(o.kind, token.Type)
	if len(o.policies) > 0 {
		token.Policies = o.policies
	}
	if len(o.roleIDs)+len(o.roleNames) > 0 {
		token.Roles = nil
	}
	for _, id := range o.roleIDs {
		token.Roles = append(token.Roles, &api.ACLTokenRoleLink{ID: id})
	}
	for _, name := range o.roleNames {
		token.Roles = append(token.Roles, &api.ACLTokenRoleLink{Name: name})
	}
	return token
}

var _ = register[aclTokenCreate](&command{name: "acl token create", synopsis: "Create a token"})

type aclTokenCreate struct {
	tokenFlags
	global bool
	ttl    time.Duration
}

func (o *aclTokenCreate) flags(f *flagSet) {
	o.tokenFlags.flags(f)
	f.bool(&o.global, "global", "Mark the token as meant for every region.")
	f.duration(&o.ttl, "ttl=<duration>", "How long the token lasts. Default: until it is deleted.")
}

func (o *aclTokenCreate) run(c *call, _ []string) error {
	token, _, err := c.client.ACLTokens().Create(o.layOver(&api.ACLToken{Type: clientToken, Global: o.global, ExpirationTTL: o.ttl}), c.write(""))
	if err != nil {
		return failf("Error creating token: %w", err)
	}
	return o.printToken(c, token)
}

var _ = register[aclTokenUpdate](&command{
	name:     "acl token update",
	args:     "<token_accessor_id>",
	synopsis: "Change a token",
	help:     "What is left out stays as it is. Policies that are given replace all of the token's, and so do roles.",
})

type aclTokenUpdate struct{ tokenFlags }

func (o *aclTokenUpdate) run(c *call, args []string) error {
	token, _, err := c.client.ACLTokens().Info(url.PathEscape(args[0]), c.query(""))
	if err != nil {
		return failf("Error fetching token: %w", err)
	}
	if token, _, err = c.client.ACLTokens().Update(o.layOver(token), c.write("")); err != nil {
		return failf("Error updating token: %w", err)
	}
	return o.printToken(c, token)
}

var _ = register[aclTokenInfo](&command{name: "acl token info", args: "<token_accessor_id>", synopsis: "Show a token, with its secret"})

type aclTokenInfo struct{ dataFlags }

func (o *aclTokenInfo) run(c *call, args []string) error {
	token, _, err := c.client.ACLTokens().Info(url.PathEscape(args[0]), c.query(""))
	if err != nil {
		return failf("Error fetching token: %w", err)
	}
	return o.printToken(c, token)
}

var _ = register[aclTokenSelf](&command{name: "acl token self", synopsis: "Show the token in use"})

type aclTokenSelf struct{ dataFlags }

func (o *aclTokenSelf) run(c *call, _ []string) error {
	token, _, err := c.client.ACLTokens().Self(c.query(""))
	switch {
	case isNotFound(err):
		return failf(`No ACL token found: this is a workload identity. "nomad acl policy self" lists its policies.`)
	case err != nil:
		return failf("Error fetching self token: %w", err)
	}
	return o.printToken(c, token)
}

var _ = register[aclTokenList](&command{name: "acl token list", synopsis: "List tokens, without their secrets"})

type aclTokenList struct{ dataFlags }

func (o *aclTokenList) run(c *call, _ []string) error {
	tokens, _, err := c.client.ACLTokens().List(c.query(""))
	if err != nil {
		return failf("Error listing ACL tokens: %w", err)
	} else if o.wanted() {
		return o.print(c, tokens)
	}
	table := format.NewTable("Name|Type|Global|Accessor ID|Expired")
	for _, token := range tokens {
		expiry := deref(token.ExpirationTime)
		table.Row(token.Name, token.Type, token.Global, token.AccessorID, !expiry.IsZero() && expiry.Before(time.Now()))
	}
	c.printTableOr(table, "No tokens found")
	return nil
}

var _ = register[aclTokenDelete](&command{name: "acl token delete", args: "<token_accessor_id>", synopsis: "Revoke a token, and end its streams"})

type aclTokenDelete struct{}

func (*aclTokenDelete) flags(*flagSet) {}

func (*aclTokenDelete) run(c *call, args []string) error {
	if _, err := c.client.ACLTokens().Delete(url.PathEscape(args[0]), c.write("")); err != nil {
		return failf("Error deleting token: %w", err)
	}
	c.printf("Token %s successfully deleted", args[0])
	return nil
}
