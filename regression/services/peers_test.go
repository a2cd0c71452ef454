package services

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestPeersWhoseTemplatesWaitForEachOtherStart(t *testing.T) {
	withEachProvider(t, dev, func(t *testing.T, c catalog) {
		peers, never := `nomadService "web"`, `nomadVar "nomad/jobs/web"`
		if c.consul != nil {
			peers, never = `service "web|any"`, `key "never"`
		}
		c.Submit(web{provider: c.provider, count: 2, service: httpCheck(""), task: fmt.Sprintf(`restart { render_templates = true }
		template {
			data        = %q
			destination = "local/peers"
			change_mode = "noop"
		}`, fmt.Sprintf(`{{ if lt (len (%[1]s)) 2 }}{{ %s }}{{ end }}{{ range %[1]s }}{{ .Port }} {{ end }}`, peers, never))}.text(c.Cluster))
		c.awaitListed(2)
		alloc := c.AwaitAllocs(2, "web", api.AllocClientStatusRunning)[0].ID

		// The template waits again, and for its own allocation's service too.
		c.MustRun("alloc", "restart", alloc)
		c.Await("the task to be back with both peers", func() bool {
			state := c.TaskState(alloc, "web")
			return state.Restarts == 1 && state.State == "running" && len(strings.Fields(c.Run("alloc", "fs", alloc, "web/local/peers").Stdout)) == 2
		})
	})
}
