package command

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/command/internal/clitest"
	"github.com/drover/drover/command/internal/lookup"
)

func TestStatusWithoutStats(t *testing.T) {
	agent := newAgent(t)
	alloc := agent.WithAlloc(clitest.UUID("a1"), func(a *lookup.AllocInfo) {
		a.WaitingFor = "its volume"
		a.AllocatedResources = &api.AllocatedResources{Tasks: map[string]*api.AllocatedTaskResources{"t": {
			Cpu: api.AllocatedCpuResources{CpuShares: 50}, Memory: api.AllocatedMemoryResources{MemoryMB: 32},
		}}}
		a.Resources = &api.Resources{CPU: new(50), MemoryMB: new(32)} //nolint:staticcheck // agents still send it
	})
	node := api.Node{ID: clitest.UUID("dd"), DrainStrategy: &api.DrainStrategy{DrainSpec: api.DrainSpec{Deadline: -1, IgnoreSystemJobs: true}}}
	agent.On("GET /v1/nodes", []api.Node{node})
	agent.On("GET /v1/node/"+node.ID, node)
	agent.On("GET /v1/node/"+node.ID+"/allocations", []*lookup.AllocInfo{alloc})

	must.Eq(t, "", agent.Run("alloc status a1").Is(t, 0, "Waiting For         = its volume", "50 MHz  32 MiB").Err)
	must.Eq(t, "", agent.Run("node status dd").Is(t, 0, "true; force drain; ignoring system jobs", "50/0 MHz  32 MiB/0 B").Err)
	agent.Run("alloc status -stats -verbose a1").Is(t, 1, "The -stats flag", "Task Events")
	agent.Run("node status -stats -verbose dd").Is(t, 1, "The -stats flag", "Allocations")
}

func TestStatusSearches(t *testing.T) {
	agent := newAgent(t)
	agent.WithAlloc(clitest.UUID("abc"))
	agent.On("PUT /v1/search", api.SearchResponse{Matches: map[contexts.Context][]string{
		contexts.Allocs: {clitest.UUID("abc")}, contexts.Jobs: {"abbey"},
	}})
	agent.Run("status abc").Is(t, 0, "Client Status")
	agent.Run("status ab").Is(t, 1, "Multiple matches found for id \"ab\"\n\nAllocs:\n"+clitest.UUID("abc")+"\n\nJobs:\nabbey")
	agent.Run("status abx").Is(t, 1, "Unable to resolve")
}
