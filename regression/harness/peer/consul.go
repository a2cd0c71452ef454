package peer

import (
	"fmt"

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
	c.config = fmt.Sprintf(`disable_update_check = true
		ports { http = %d, server = %d, serf_lan = %d, serf_wan = %d, dns = -1, grpc = -1 }
		%s`, port, harness.Port(), harness.Port(), harness.Port(), config)
	var err error
	c.Client, err = consulapi.NewClient(&consulapi.Config{Address: c.Address, Token: ConsulRootToken})
	must.NoError(t, err)
	c.Start()
	return c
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
