package acl

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/ptr"
)

const (
	clientToken     = "client"
	managementToken = "management"

	maxSecretFileBytes = 4 << 10
)

func printToken(c *cli.Call, data cli.DataFlags, token *api.ACLToken) error {
	if data.Wanted() {
		return data.Print(c, token)
	}
	var p format.Pairs
	p.Add("Accessor ID", token.AccessorID)
	p.Add("Secret ID", token.SecretID)
	p.Add("Name", token.Name)
	p.Add("Type", token.Type)
	p.Add("Global", token.Global)
	p.Add("Create Time", token.CreateTime.String())
	if expiry := ptr.Deref(token.ExpirationTime); expiry.IsZero() {
		p.Add("Expiry Time", "")
	} else {
		p.Add("Expiry Time", expiry.String())
	}
	p.Add("Create Index", token.CreateIndex)
	p.Add("Modify Index", token.ModifyIndex)
	if token.Type == managementToken {
		p.Add("Policies", "n/a")
		p.Add("Roles", "n/a")
		c.Println(p.String())
		return nil
	}
	p.Add("Policies", fmt.Sprint(token.Policies))
	c.Println(p.String())
	roles := format.NewTable("ID|Name")
	for _, role := range token.Roles {
		roles.Row(role.ID, role.Name)
	}
	c.Println("\n" + c.Paint(cli.Bold, "Roles"))
	c.PrintTableOr(roles, format.None)
	return nil
}

var aclBootstrapCommand = &cli.Command{
	Name:     "acl bootstrap",
	Args:     "[<path>]",
	Synopsis: "Create the first management token",
	Help:     `This works once. The file, or standard input for "-", may hold a UUID to use as the token's secret.`,
	Complete: cli.CompleteFiles("*"),
	New:      func() cli.Runner { return new(aclBootstrap) },
}

type aclBootstrap struct{ cli.DataFlags }

func (o *aclBootstrap) Run(c *cli.Call, args []string) error {
	var secret string
	if len(args) > 0 {
		text, err := c.ReadText(args[0], maxSecretFileBytes)
		if err != nil {
			return cli.Failf("Error reading provided token: %w", err)
		}
		// Bootstrap works only once, and an empty secret would make the server choose one.
		if secret = strings.TrimSpace(text); secret == "" {
			return cli.Failf("Error reading provided token: %q is empty", args[0])
		}
	}
	token, _, err := c.Client.ACLTokens().BootstrapOpts(secret, c.Write(""))
	if err != nil {
		return cli.Failf("Error bootstrapping: %w", err)
	}
	return printToken(c, o.DataFlags, token)
}

// tokenFlags set the fields of a token that can be updated.
type tokenFlags struct {
	cli.DataFlags
	name, kind                   string
	policies, roleIDs, roleNames []string
}

func (o *tokenFlags) Flags(f *cli.FlagSet) {
	f.String(&o.name, "name=<text>", "What the token is for.")
	f.String(&o.kind, "type=<type>", `"client", as a new token is by default, or "management", which may do everything.`).
		Completes(cli.CompleteWords(clientToken, managementToken))
	f.Strings(&o.policies, "policy=<name>", "A policy of a client token. It may be repeated.")
	f.Strings(&o.roleIDs, "role-id=<id>", "A role of a client token. It may be repeated.")
	f.Strings(&o.roleNames, "role-name=<name>", "The same, by the role's name.")
	o.DataFlags.Flags(f)
}

// applyTo replaces the fields for which flags were given.
func (o *tokenFlags) applyTo(token *api.ACLToken) *api.ACLToken {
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

var aclTokenCreateCommand = &cli.Command{
	Name:     "acl token create",
	Synopsis: "Create a token",
	New:      func() cli.Runner { return new(aclTokenCreate) },
}

type aclTokenCreate struct {
	tokenFlags
	global bool
	ttl    time.Duration
}

func (o *aclTokenCreate) Flags(f *cli.FlagSet) {
	o.tokenFlags.Flags(f)
	f.Bool(&o.global, "global", "Mark the token as meant for every region.")
	f.Duration(&o.ttl, "ttl=<duration>", "How long the token lasts. Default: until it is deleted.")
}

func (o *aclTokenCreate) Run(c *cli.Call, _ []string) error {
	token, _, err := c.Client.ACLTokens().Create(o.applyTo(&api.ACLToken{Type: clientToken, Global: o.global, ExpirationTTL: o.ttl}), c.Write(""))
	if err != nil {
		return cli.Failf("Error creating token: %w", err)
	}
	return printToken(c, o.DataFlags, token)
}

var aclTokenUpdateCommand = &cli.Command{
	Name:     "acl token update",
	Args:     "<token_accessor_id>",
	Synopsis: "Change a token",
	Help:     "What is left out stays as it is. Policies that are given replace all of the token's, and so do roles.",
	New:      func() cli.Runner { return new(aclTokenUpdate) },
}

type aclTokenUpdate struct{ tokenFlags }

func (o *aclTokenUpdate) Run(c *cli.Call, args []string) error {
	token, _, err := c.Client.ACLTokens().Info(url.PathEscape(args[0]), c.Query(""))
	if err != nil {
		return cli.Failf("Error fetching token: %w", err)
	}
	if token, _, err = c.Client.ACLTokens().Update(o.applyTo(token), c.Write("")); err != nil {
		return cli.Failf("Error updating token: %w", err)
	}
	return printToken(c, o.DataFlags, token)
}

var aclTokenInfoCommand = &cli.Command{
	Name:     "acl token info",
	Args:     "<token_accessor_id>",
	Synopsis: "Show a token, with its secret",
	New:      func() cli.Runner { return new(aclTokenInfo) },
}

type aclTokenInfo struct{ cli.DataFlags }

func (o *aclTokenInfo) Run(c *cli.Call, args []string) error {
	token, _, err := c.Client.ACLTokens().Info(url.PathEscape(args[0]), c.Query(""))
	if err != nil {
		return cli.Failf("Error fetching token: %w", err)
	}
	return printToken(c, o.DataFlags, token)
}

var aclTokenSelfCommand = &cli.Command{
	Name:     "acl token self",
	Synopsis: "Show the token in use",
	New:      func() cli.Runner { return new(aclTokenSelf) },
}

type aclTokenSelf struct{ cli.DataFlags }

func (o *aclTokenSelf) Run(c *cli.Call, _ []string) error {
	token, _, err := c.Client.ACLTokens().Self(c.Query(""))
	switch {
	case cli.IsNotFound(err):
		return cli.Failf(`No ACL token found: this is a workload identity. "nomad acl policy self" lists its policies.`)
	case err != nil:
		return cli.Failf("Error fetching self token: %w", err)
	}
	return printToken(c, o.DataFlags, token)
}

var aclTokenListCommand = &cli.Command{
	Name:     "acl token list",
	Synopsis: "List tokens, without their secrets",
	New:      func() cli.Runner { return new(aclTokenList) },
}

type aclTokenList struct{ cli.DataFlags }

func (o *aclTokenList) Run(c *cli.Call, _ []string) error {
	tokens, _, err := c.Client.ACLTokens().List(c.Query(""))
	if err != nil {
		return cli.Failf("Error listing ACL tokens: %w", err)
	} else if o.Wanted() {
		return o.Print(c, tokens)
	}
	table := format.NewTable("Name|Type|Global|Accessor ID|Expired")
	for _, token := range tokens {
		expiry := ptr.Deref(token.ExpirationTime)
		table.Row(token.Name, token.Type, token.Global, token.AccessorID, !expiry.IsZero() && expiry.Before(time.Now()))
	}
	c.PrintTableOr(table, "No tokens found")
	return nil
}

var aclTokenDeleteCommand = &cli.Command{
	Name:     "acl token delete",
	Args:     "<token_accessor_id>",
	Synopsis: "Revoke a token, and end its streams",
	New:      func() cli.Runner { return new(aclTokenDelete) },
}

type aclTokenDelete struct{}

func (*aclTokenDelete) Flags(*cli.FlagSet) {}

func (*aclTokenDelete) Run(c *cli.Call, args []string) error {
	if _, err := c.Client.ACLTokens().Delete(url.PathEscape(args[0]), c.Write("")); err != nil {
		return cli.Failf("Error deleting token: %w", err)
	}
	c.Printf("Token %s successfully deleted", args[0])
	return nil
}
