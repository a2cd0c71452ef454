package containers

import (
	"fmt"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestPauseContainerGoesWithAJobThatWasPurgedInTheAgentsAbsence(t *testing.T) {
	t.Parallel()
	const pause = "localhost/pause:1"
	engine := harness.Docker(t)
	engine.Import(pause, harness.ImageConfig{"Cmd": []string{"sh", "-c", "trap exit TERM; sleep 3000 & wait"}})
	c := harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ClientConfig: engine.Config(fmt.Sprintf("infra_image = %q", pause)) + `client {
		cni_path = "/usr/lib/cni:/opt/cni/bin"
		bridge_network_name = "absent"
		bridge_network_subnet = "172.26.42.0/24"
	}`})
	c.Submit(harness.OneTask("web", "service", `network { mode = "bridge" }`, engine.Task("trap exit INT TERM; sleep 1000 & wait", "")))
	alloc, client := c.AwaitAllocs(1, "web", "running")[0], c.Clients()[0]
	must.Len(t, 2, engine.Containers())
	client.Kill()
	c.MustRun("job", "stop", "-purge", "-detach", "web")
	_, _, err := c.API().Nodes().Purge(alloc.NodeID, nil)
	must.NoError(t, err)
	c.MustRun("system", "gc")
	must.NonZero(t, c.Run("alloc", "status", alloc.ID).Code)
	client.Start()
	engine.AwaitClean(alloc.ID)
	must.SliceEmpty(t, engine.Containers())
}
