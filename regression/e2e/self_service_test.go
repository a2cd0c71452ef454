package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestWorkloadsAndClientsDrainWithoutAnOperatorsToken(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1, ACLs: true})
	node := c.AddClient("leave_on_interrupt = true\nclient {\ndrain_on_shutdown { deadline = \"1m\" }\n}")
	nodeID := node.AwaitNode(api.NodeStatusReady).ID
	c.MustRun("var", "put", "nomad/jobs/web", "word=sesame")
	c.MustRun("acl", "policy", "apply", "-namespace=default", "-job=web", "drainer", c.File("drainer.hcl", `node { policy = "write" }`))
	seen := filepath.Join(c.Dir, "seen")
	c.Submit(`job "web" {
		update { max_parallel = 0 }
		group "g" {
			migrate { min_healthy_time = "10ms" }
			task "main" {
				identity { file = true }
				` + c.Probe(harness.Probe{Name: "web"}) + `
			}
			task "last" {
				lifecycle { hook = "poststop" }
				identity { env = true }
				template {
					destination = "local/word"
					data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .word }}{{ end }}"
				}
				` + harness.ShellTask(`test -n "$NOMAD_TOKEN" && cat local/word >>`+seen) + `
			}
		}
	}`)
	first := c.AwaitEvent("web", harness.Started)
	token, err := os.ReadFile(filepath.Join(node.DataDir(), "alloc", first.Alloc, "main/secrets/nomad_token"))
	must.NoError(t, err)
	_, err = c.API().Nodes().UpdateDrain(nodeID, &api.DrainSpec{Deadline: time.Minute}, false, &api.WriteOptions{AuthToken: string(token)})
	must.NoError(t, err)
	c.AwaitAllocs(1, "web", "complete")
	must.FileContains(t, seen, "sesame")

	c.Await("the drain to end", func() bool { return c.Run("node", "eligibility", "-enable", nodeID).Code == 0 })
	second := c.AwaitEvents(2, "web", harness.Started)[1]
	must.Zero(t, node.Stop())
	must.False(t, second.Alive())
	must.FileContains(t, seen, "sesamesesame")
}
