// Package containers tests the docker and podman drivers on real agents and engines.
package containers

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// node is an agent with an engine.
type node struct {
	*harness.Cluster
	t      *testing.T
	engine *harness.Engine
}

func onEachEngine(t *testing.T, test func(*testing.T, *harness.Engine)) {
	t.Parallel()
	for name, start := range harness.Engines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func startNode(t *testing.T, engine *harness.Engine, plugin string) node {
	config := engine.Config(plugin) + `client { cni_path = "/usr/lib/cni:/opt/cni/bin" }`
	return node{harness.Start(t, harness.Layout{Combined: 1, Config: config}), t, engine}
}

func (n node) await(job, status string) string { return n.AwaitAllocs(1, job, status)[0].ID }

func (n node) logs(alloc string, more ...string) string {
	return n.MustRun(append(append([]string{"alloc", "logs"}, more...), alloc)...).Stdout
}

func (n node) events(alloc string) string {
	var text strings.Builder
	for _, event := range n.TaskState(alloc, "main").Events {
		fmt.Fprintf(&text, "%s: %s\n", event.Type, event.DisplayMessage)
	}
	return text.String()
}

// stop stops a job, and requires that the engine and the node keep nothing of it.
func (n node) stop(job, alloc string) {
	n.MustRun("job", "stop", job)
	n.engine.AwaitClean(alloc, n.Server().DataDir()+"/client/"+n.engine.Driver)
}

func (n node) awaitPage(address, want string) {
	n.Await("the page at "+address, func() bool {
		resp, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + address)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		page, _ := io.ReadAll(resp.Body)
		return string(page) == want
	})
}

func (n node) info(alloc string) *api.Allocation {
	found, _, err := n.API().Allocations().Info(alloc, nil)
	must.NoError(n.t, err)
	return found
}
