package services

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	consulapi "github.com/hashicorp/consul/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

func TestServiceOutlivesAnAgentRestartWithoutServers(t *testing.T) {
	withEachProvider(t, harness.Layout{Servers: 1, Clients: 1}, func(t *testing.T, c catalog) {
		web{provider: c.provider, service: httpCheck("")}.deploy(c.Cluster)
		c.awaitListed(1)
		alloc, client := c.onlyAlloc(t), c.Clients()[0]
		c.Server().Kill()
		client.Restart()
		c.Await("the agent to miss its servers", func() bool { return strings.Contains(client.Log(), "cannot renew the node's lease") })
		c.Server().Start()
		c.AwaitReady()
		c.Await("the node to answer", func() bool { return c.Run("alloc", "exec", alloc, "/bin/true").Code == 0 })
		c.awaitListed(1)
		must.Eq(t, alloc, c.onlyAlloc(t))
		must.Zero(t, c.TaskState(alloc, "web").Restarts)
		c.MustRun("job", "stop", "web")
		c.awaitListed(0)
	})
}

func TestConsulTokenIsBackBeforeTheTaskAfterAReboot(t *testing.T) {
	t.Parallel()
	harness.RequireRoot(t)
	consul := peer.StartConsulForLogin(t)
	c := harness.Start(t, harness.Layout{Combined: 1, Config: fmt.Sprintf(`consul {
		address = %q
		token = %q
		task_identity { aud = ["for-tasks"], ttl = "1h" }
	}`, consul.Address, peer.ConsulRootToken)})
	consul.Trust(c, "nomad-workloads", "for-tasks")
	starts := c.File("starts", "")
	c.Submit(harness.OneTask("web", "service", "", `restart {
			attempts = 1
			delay    = "10ms"
		}
		template {
			destination = "secrets/out"
			data        = "{{ keyOrDefault \"a\" \"b\" }}"
		}
		`+harness.ShellTask(`echo $(cat secrets/out) $CONSUL_TOKEN $(cat secrets/consul_token) >>`+starts+`; exec sleep 1000`)))
	secrets := filepath.Join(c.Server().DataDir(), "alloc", c.AwaitAllocs(1, "web", "running")[0].ID, "main", "secrets")
	for start := range 2 {
		var lines []string
		c.Await("the task to start", func() bool {
			text, _ := os.ReadFile(starts)
			lines = slices.Collect(strings.Lines(string(text)))
			return len(lines) > start
		})
		seen := strings.Fields(lines[start])
		must.Len(t, 3, seen)
		must.Eq(t, []string{"b", seen[1], seen[1]}, seen)
		_, _, err := consul.KV().Get("a", &consulapi.QueryOptions{Token: seen[1]})
		must.NoError(t, err)
		if start == 0 {
			c.Server().PowerOff()
			must.NoError(t, syscall.Unmount(secrets, syscall.MNT_DETACH))
			c.Server().Start()
		}
	}
}
