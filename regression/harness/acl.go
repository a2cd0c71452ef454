package harness

import "github.com/hashicorp/nomad/api"

// ManagementToken is the secret of the bootstrap token in a layout with ACLs.
const ManagementToken = "11111111-2222-4333-8444-555555555555"

func (c *Cluster) token() string {
	if c.layout.ACLs {
		return ManagementToken
	}
	return ""
}

func bootstrapACLs(c *Cluster) {
	c.t.Helper()
	_, _, err := c.API().ACLTokens().BootstrapOpts(ManagementToken, nil)
	c.check(err)
}

// Token stores a policy with these rules, and returns a new token that has it.
func (c *Cluster) Token(policy, rules string) *api.ACLToken {
	c.t.Helper()
	_, err := c.API().ACLPolicies().Upsert(&api.ACLPolicy{Name: policy, Rules: rules}, nil)
	c.check(err)
	token, _, err := c.API().ACLTokens().Create(&api.ACLToken{Name: policy, Type: "client", Policies: []string{policy}}, nil)
	c.check(err)
	return token
}
