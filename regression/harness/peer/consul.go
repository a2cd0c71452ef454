package peer

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// ConsulRootToken may do everything in a Consul with ConsulACLs.
const ConsulRootToken = "0f6a1c52-7c1e-4b0e-9d53-3a7e5b1c9e11"

// ConsulACLs is the HCL for a Consul that denies whatever no token allows.
const ConsulACLs = `primary_datacenter = "dc1"
acl {
	enabled = true
	default_policy = "deny"
	tokens {
		master = "` + ConsulRootToken + `"
		agent = "` + ConsulRootToken + `"
	}
}`

// Consul is a real Consul of one test's own, in dev mode.
type Consul struct {
	// Client has the root token.
	*consulapi.Client
	// Address is "host:port".
	Address string

	process *process
	config  string
}

// StartConsul starts Consul with more HCL, or ends a test that cannot have one.
func StartConsul(t harness.T, config string) *Consul {
	t.Helper()
	port := harness.Port()
	c := &Consul{process: newProcess(t, "consul"), Address: fmt.Sprintf("127.0.0.1:%d", port)}
	unused := "dns = -1, grpc = -1"
	if !oldConsul() {
		unused += ", grpc_tls = -1"
	}
	c.config = fmt.Sprintf(`disable_update_check = true
		ports { http = %d, server = %d, serf_lan = %d, serf_wan = %d, %s }
		%s`, port, harness.Port(), harness.Port(), harness.Port(), unused, config)
	var err error
	c.Client, err = consulapi.NewClient(&consulapi.Config{Address: c.Address, Token: ConsulRootToken})
	must.NoError(t, err)
	c.Start()
	return c
}

// oldConsul reports whether the consul on the PATH is older than the one that scripts/consul-peer builds.
var oldConsul = sync.OnceValue(func() bool {
	printed, _ := exec.Command("consul", "version").Output() // one that cannot run fails the test at its start
	var major, minor int
	_, _ = fmt.Sscanf(string(printed), "Consul v%d.%d", &major, &minor)
	return major == 1 && minor < 14
})

// StartConsulForLogin starts a Consul with ConsulACLs, or ends a test that cannot have one with JWT auth methods.
func StartConsulForLogin(t harness.T) *Consul {
	t.Helper()
	if oldConsul() {
		const reason = "the test needs Consul 1.14, which scripts/consul-peer builds"
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s", reason)
		}
		t.Skipf("%s", reason)
	}
	return StartConsul(t, ConsulACLs)
}

// Trust adds an auth method for the cluster's workloads with that audience. A service
// may register under its own name, and a task may read keys.
func (c *Consul) Trust(cluster *harness.Cluster, method, audience string) {
	t, acl := c.process.t, c.ACL()
	t.Helper()
	role := method + "-tasks"
	_, _, err := acl.PolicyCreate(&consulapi.ACLPolicy{Name: role, Rules: `key_prefix "" { policy = "read" }`}, nil)
	must.NoError(t, err)
	_, _, err = acl.RoleCreate(&consulapi.ACLRole{Name: role, Policies: []*consulapi.ACLRolePolicyLink{{Name: role}}}, nil)
	must.NoError(t, err)
	_, _, err = acl.AuthMethodCreate(&consulapi.ACLAuthMethod{Name: method, Type: "jwt", Config: map[string]any{
		"JWKSURL": cluster.Server().URL() + "/.well-known/jwks.json", "JWTSupportedAlgs": []string{"RS256"}, "BoundAudiences": []string{audience},
		"ClaimMappings": map[string]string{"nomad_service": "nomad_service", "nomad_task": "nomad_task"},
	}}, nil)
	must.NoError(t, err)
	for _, rule := range []*consulapi.ACLBindingRule{
		{AuthMethod: method, Selector: `"nomad_service" in value`, BindType: consulapi.BindingRuleBindTypeService, BindName: "${value.nomad_service}"},
		{AuthMethod: method, Selector: `"nomad_service" not in value`, BindType: consulapi.BindingRuleBindTypeRole, BindName: role},
	} {
		_, _, err = acl.BindingRuleCreate(rule, nil)
		must.NoError(t, err)
	}
}

// Logins returns the tokens that came from a login and still exist.
func (c *Consul) Logins() []*consulapi.ACLTokenListEntry {
	c.process.t.Helper()
	tokens, _, err := c.ACL().TokenList(nil)
	must.NoError(c.process.t, err)
	return slices.DeleteFunc(tokens, func(token *consulapi.ACLTokenListEntry) bool { return token.AuthMethod == "" })
}

// DeleteLogins deletes those tokens, as an operator might.
func (c *Consul) DeleteLogins() {
	c.process.t.Helper()
	for _, token := range c.Logins() {
		_, err := c.ACL().TokenDelete(token.AccessorID, nil)
		must.NoError(c.process.t, err)
	}
}

// Start undoes Kill. Consul comes back with nothing in it.
func (c *Consul) Start() {
	c.process.t.Helper()
	c.process.start(func() bool {
		nodes, _, err := c.Catalog().Nodes(nil)
		return err == nil && len(nodes) > 0
	}, "consul", "agent", "-dev", "-bind=127.0.0.1", "-log-level=info", "-disable-host-node-id", "-hcl", c.config)
}

// Kill starts an outage.
func (c *Consul) Kill() { c.process.kill() }

// Config is the HCL that makes an agent use this Consul, with more for its consul block.
func (c *Consul) Config(more string) string {
	return fmt.Sprintf(`consul { address = %q }
	consul {
		%s
	}
	client { options { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,vault" } }
	`, c.Address, more)
}

// Instances returns the catalog's entries for a service, with their checks, or nil if Consul does not answer.
func (c *Consul) Instances(service string) []*consulapi.ServiceEntry {
	entries, _, _ := c.Health().Service(service, "", false, nil)
	return entries
}

// Passing is Instances without those that have a check which does not pass.
func (c *Consul) Passing(service string) []*consulapi.ServiceEntry {
	entries, _, _ := c.Health().Service(service, "", true, nil)
	return entries
}
