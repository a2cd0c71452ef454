// Package around tests what the client sets up around tasks: artifacts, networks,
// host volumes and Vault tokens.
package around

import (
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// finish runs a batch job with one task, "main", to its end.
func finish(c *harness.Cluster, name, group, task string) *api.AllocationListStub {
	c.Submit(harness.OneTask(name, "batch", group, task))
	var ended *api.AllocationListStub
	c.Await("the end of "+name, func() bool {
		allocs, _, _ := c.API().Jobs().Allocations(name, false, nil)
		if len(allocs) == 1 && (allocs[0].ClientStatus == "complete" || allocs[0].ClientStatus == "failed") {
			ended = allocs[0]
		}
		return ended != nil
	})
	return ended
}

// output is what the task of a job that must complete prints.
func output(t *testing.T, c *harness.Cluster, name, group, task string) string {
	t.Helper()
	alloc := finish(c, name, group, task)
	must.Eq(t, "complete", alloc.ClientStatus, must.Sprint(events(alloc.TaskStates["main"]), c.Run("alloc", "logs", "-stderr", alloc.ID, "main").Stdout))
	return c.MustRun("alloc", "logs", alloc.ID, "main").Stdout
}

// failure is the events of the task of a job that must fail.
func failure(t *testing.T, c *harness.Cluster, name, group, task string) string {
	t.Helper()
	alloc := finish(c, name, group, task)
	must.Eq(t, "failed", alloc.ClientStatus)
	return events(alloc.TaskStates["main"])
}

func events(state *api.TaskState) string {
	var text strings.Builder
	for _, event := range state.Events {
		text.WriteString(event.Type + ": " + event.DisplayMessage + "\n")
	}
	return text.String()
}
