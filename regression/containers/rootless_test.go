package containers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestRootlessPodman(t *testing.T) {
	t.Parallel()
	engine, port := harness.RootlessPodman(t), harness.Port()
	n := startNode(t, engine, "")
	n.Submit(harness.OneTask("web", "service", fmt.Sprintf("network {\nport \"http\" {\nstatic = %d\nto = 80\n}\n}", port), engine.Task(
		`trap 'echo stopped; exit' TERM; awk '{ print $2; exit }' /proc/self/uid_map >/local/index.html; httpd -f -p 80 -h /local & wait`,
		`ports = ["http"]`)))
	alloc, address := n.await("web", "running"), fmt.Sprint("127.0.0.1:", port)
	n.awaitPage(address, "65534\n")
	found, err := engine.Client.ContainerInspect(engine.Context(), "main-"+alloc, client.ContainerInspectOptions{})
	must.NoError(t, err)
	must.Eq(t, "pasta", found.Container.HostConfig.NetworkMode)
	self, _, err := n.API().Nodes().Info(n.info(alloc).NodeID, nil)
	must.NoError(t, err)
	must.Eq(t, "true", self.Attributes["driver.podman.rootless"])

	n.Server().Restart()
	n.AwaitReady()
	must.Eq(t, "65534\n", n.MustRun("alloc", "exec", "-i=false", "-t=false", alloc, "cat", "/local/index.html").Stdout)
	n.stop("web", alloc)
	must.False(t, harness.Listening(port))
	must.Eq(t, "stopped\n", n.logs(alloc))
	must.Eq(t, 1, strings.Count(n.events(alloc), "Started:"))
}
