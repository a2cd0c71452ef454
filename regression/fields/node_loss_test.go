package fields

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// All jobs start on client1, since client2 joins later.
func TestDrainFields(t *testing.T) {
	t.Parallel()
	w := &world{Cluster: harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ClientConfig: roomy})}
	w.serveChecks(t, func(answer http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/client1" {
			http.NotFound(answer, r)
		}
	})
	w.proveAcross(t, drainProofs, func() {
		w.AddClient("")
		_, err := w.API().Nodes().UpdateDrain(w.Agent("client1").AwaitNode(api.NodeStatusReady).ID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
		must.NoError(t, err)
	})
}

var drainProofs = []proof{
	{field: "MigrateStrategy.MaxParallel", kind: "service", job: migrate(`min_healthy_time = "4m"`, "«max_parallel = 2¦»"), group: pair, then: deployed, see: nodes, want: "client1 client1 client2« client2¦»"},
	{field: "MigrateStrategy.MinHealthyTime", kind: "service", group: pair + migrate(`min_healthy_time = "«1ms¦4m»"`), then: deployed, see: nodes, want: "client1 client1 client2« client2¦»"},
	{field: "MigrateStrategy.HealthCheck", kind: "service", group: pair + passesOnClient1 + migrate(`min_healthy_time = "1ms"`, `«health_check = "task_states"¦»`),
		then: deployed, see: nodes, want: "client1 client1 client2« client2¦»"},
	{field: "MigrateStrategy.HealthyDeadline", kind: "service", group: quickUpdate() + passesOnClient1 + migrate(`min_healthy_time = "1ms"`, `«healthy_deadline = "1s"¦»`),
		then: deployed, see: health, want: "healthy «unhealthy¦undecided»"},
	{field: "EphemeralDisk.Migrate", kind: "service", group: quickUpdate() + block("ephemeral_disk", "«migrate = true¦»"), script: inherits, then: steps(started, deployed), see: printed, want: "started «inherited ¦»started"},
}

var (
	pair = "count = 2\n" + quickUpdate("max_parallel = 2")

	// passesOnClient1 is a service whose check asks for its node's name, as a path that exists only for client1.
	passesOnClient1 = service(`address = "127.0.0.1"`, `port = "@CHECKED"`,
		block("check", `type = "http"`, `path = "/${node.unique.name}"`, `interval = "1s"`, `timeout = "30s"`))
)

func migrate(lines ...string) string { return block("migrate", lines...) }

// client1 is silent until the servers have given it up, and then returns.
func TestDisconnectFields(t *testing.T) {
	t.Parallel()
	heartbeats := block("server", `min_heartbeat_ttl = "2s"`, `heartbeat_grace = "4s"`)
	w := &world{Cluster: harness.Start(t, harness.Layout{Servers: 1, Clients: 1, ServerConfig: heartbeats, ClientConfig: roomy})}
	w.proveAcross(t, disconnectProofs, func() {
		w.AddClient("")
		silent := w.Agent("client1")
		silent.Pause()
		silent.AwaitNode(api.NodeStatusDisconnected)
		w.Await("the servers to have dealt with every job", func() bool {
			allocs, _, err := w.API().Allocations().List(nil)
			evals, _, _ := w.API().Evaluations().List(nil)
			return err == nil && !slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool {
				return a.ClientStatus == api.AllocClientStatusPending || a.NodeName == silent.Name && a.ClientStatus == api.AllocClientStatusRunning
			}) && !slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusPending && e.WaitUntil.IsZero() })
		})
		allocs, _, err := w.API().Allocations().List(nil)
		must.NoError(t, err)
		w.duringOutage = allocs
		silent.Resume()
	})
}

var disconnectProofs = []proof{
	{field: "DisconnectStrategy.LostAfter", kind: "service", group: disconnect(`«lost_after = "1h"¦»`), then: deployed, see: duringOutage, want: "«running unknown¦lost running»"},
	{field: "DisconnectStrategy.Replace", kind: "service", group: disconnect(`lost_after = "1h"`, "«replace = false¦»"), then: deployed, see: duringOutage, want: "«¦running »unknown"},
	{field: "DisconnectStrategy.StopOnClientAfter", kind: "service", group: disconnect(`«stop_on_client_after = "1h"¦»`), then: deployed, see: duringOutage, want: "lost«¦ running»"},
	{field: "DisconnectStrategy.Reconcile", kind: "service", group: disconnect(`lost_after = "1h"`, `reconcile = "«keep_replacement¦keep_original»"`), then: deployed, see: statuses, want: "«complete running¦running complete»"},
}

func disconnect(lines ...string) string { return quickUpdate() + block("disconnect", lines...) }

// duringOutage is the statuses that the job's allocations had before client1 returned.
var duringOutage = sorted(func(r *run) (text string) {
	for _, alloc := range r.duringOutage {
		if alloc.JobID == r.id {
			text += " " + alloc.ClientStatus
		}
	}
	return text
})
