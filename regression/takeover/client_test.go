//go:build regression

package takeover

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// clientFiles has the content of each file in a client's state directory, and "" for each folder.
func clientFiles(t *testing.T, agent *harness.Agent) map[string]string {
	files := map[string]string{}
	must.NoError(t, filepath.WalkDir(filepath.Join(agent.DataDir(), "client"), func(path string, entry fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		files[entry.Name()] = string(text)
		return err
	}))
	return files
}

func TestClientWaitsForItsServersAndAdoptsOnce(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 1})
	server, client := c.Server(), c.Clients()[0]
	c.Submit(groupJob("web", "service", c.probeTask(harness.Probe{Name: "web-main"})))
	c.Submit(groupJob("unheard", "batch", restartBlock(0, "0s"), c.probeTask(harness.Probe{Name: "unheard-main", Gate: "unheard", ExitCode: 7}, `service { provider = "nomad" }`)))
	c.Submit(groupJob("work", "batch", c.probeTask(harness.Probe{Name: "work-main", Gate: "work"})))
	c.Submit(groupJob("dropped", "service", c.probeTask(harness.Probe{Name: "dropped-main"})))
	web, work := c.AwaitEvent("web-main", harness.Started), c.AwaitEvent("work-main", harness.Started)
	unheard, dropped := c.AwaitEvent("unheard-main", harness.Started), c.AwaitEvent("dropped-main", harness.Started)
	for _, started := range []harness.Event{web, work, unheard, dropped} {
		c.awaitTaskEvent(started.Alloc, "main", api.TaskStarted)
	}
	nodeID := client.AwaitNode("ready").ID

	otherPort := c.File("ports.hcl", fmt.Sprintf("ports { http = %d }", harness.Port()))
	second := client.Run(slices.Concat([]string{"agent"}, client.ConfigFlags(), []string{"-config", otherPort})...)
	must.Eq(t, 1, second.Code)
	test.StrContains(t, second.Output(), "upstream's agent is still running")

	// Swapped too early, it changes nothing.
	client.Stop()
	files, helpers := clientFiles(t, client), c.helpers()
	c.swap(client)
	c.Await("the client's reason", func() bool {
		_, err := client.API().Agent().Self()
		return err != nil && strings.Contains(err.Error(), "waits for a Drover server")
	})
	health, err := http.Get(client.URL() + "/v1/agent/health")
	must.NoError(t, err)
	must.NoError(t, health.Body.Close())
	test.Eq(t, http.StatusInternalServerError, health.StatusCode)
	test.StrContains(t, client.Log(), "waits for a Drover server")
	client.Stop()
	test.Eq(t, files, clientFiles(t, client))
	test.Len(t, len(helpers), c.helpers())
	c.swapBack(client)
	c.Await("upstream's client", func() bool { return client.Run("alloc", "signal", "-s", "SIGHUP", web.Alloc).Code == 0 })
	c.AwaitEvent("web-main", harness.Signalled)

	// The servers and the client each know something that the other does not.
	c.takeover()
	c.swap(server)
	c.Open("unheard")
	c.Await("upstream's client to see the end", func() bool { return strings.Contains(client.Log(), "Not Restarting") })
	c.Await("the job to stop", func() bool { return c.Run("job", "stop", "-detach", "dropped").Code == 0 })
	// It can exit only if Drover's server leaves none of its reports open.
	client.Stop()
	files = clientFiles(t, client)
	c.swap(client)
	c.awaitTakenOver()
	c.awaitAdopted(client, 1)
	test.Eq(t, nodeID, client.AwaitNode("ready").ID)
	c.AwaitAllocs(1, "unheard", "failed")
	test.True(t, slices.ContainsFunc(c.TaskState(unheard.Alloc, "main").Events, func(e *api.TaskEvent) bool { return e.ExitCode == 7 }))
	c.AwaitAllocs(1, "dropped", "complete")
	test.False(t, dropped.Alive())
	test.Eq(t, files["state.db"], clientFiles(t, client)["state.db"])

	// Neither the loss of Drover's database nor that of upstream's makes it adopt again.
	must.True(t, web.Alive())
	test.Eq(t, 1, c.startsOf("web-main"))
	for _, name := range []string{"drover-client.db", "state.db"} {
		client.Kill()
		must.NoError(t, os.Remove(filepath.Join(client.DataDir(), "client", name)))
		client.Start()
		c.Await("the client", func() bool { return client.Run("alloc", "signal", "-s", "SIGHUP", work.Alloc).Code == 0 })
	}
	test.Eq(t, 1, strings.Count(client.Log(), "adopting the allocations"))
	must.True(t, work.Alive())
	c.Open("work")
	c.AwaitAllocs(1, "work", "complete")
	for _, probe := range []string{"work-main", "unheard-main", "dropped-main"} {
		test.Eq(t, 1, c.startsOf(probe))
	}
}

func TestATaskThatCannotBeAdoptedYetRunsOn(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Combined: 1, ClientConfig: busyboxChroot})
	agent := c.Server()
	c.Submit(groupJob("web", "service", c.probeTask(harness.Probe{Name: "web-main"})))
	c.Submit(groupJob("jailed", "service", taskBlock("main", jailedTask("exec /bin/busybox sleep 1000"), `kill_signal = "SIGKILL"`)))
	web, jailed := c.AwaitEvent("web-main", harness.Started), c.AwaitAllocs(1, "jailed", "running")[0]
	c.awaitTaskEvent(web.Alloc, "main", api.TaskStarted)
	c.takeover()
	agent.AddConfig(`client { options = { "driver.allowlist" = "exec" } }`)
	c.swap(agent)
	c.awaitTakenOver()

	c.awaitTaskEvent(web.Alloc, "main", api.TaskDriverMessage)
	test.StrContains(t, c.MustRun("alloc", "status", web.Alloc).Stdout, "to be adopted from upstream")
	c.MustRun("job", "stop", "jailed")
	harness.AwaitNoTraces(t, "NOMAD_ALLOC_ID="+jailed.ID)

	// The adoption needs upstream's database until it is complete.
	agent.Kill()
	database := filepath.Join(agent.DataDir(), "client", "state.db")
	must.NoError(t, os.Rename(database, database+".away"))
	agent.Launch()
	must.Eq(t, 1, agent.Wait())
	test.StrContains(t, agent.Log(), "yet to be adopted")
	must.NoError(t, os.Rename(database+".away", database))

	agent.AddConfig(`client { options = { "driver.allowlist" = "exec,raw_exec" } }`)
	agent.Start()
	c.awaitAdopted(agent, 1)
	must.True(t, web.Alive())
	test.SliceEmpty(t, c.Journal().Find("web-main", harness.Signalled))
	c.AwaitReady()
	c.MustRun("job", "stop", "web")
	test.False(t, web.Alive())
	test.Eq(t, 1, c.startsOf("web-main"))
}

func TestClientRefusesServersThatNeverTookOver(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 1})
	server, client := c.Server(), c.Clients()[0]
	server.Kill()
	client.Stop()
	must.NoError(t, os.RemoveAll(server.DataDir()))
	files := clientFiles(t, client)
	c.swap(server, client)
	must.Eq(t, 1, client.Wait())
	test.StrContains(t, client.Log(), "never took over")
	test.Eq(t, files, clientFiles(t, client))
}

func TestASuccessorStillWaitsForItsPredecessorAndItsDisk(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 2, ClientConfig: `client { max_kill_timeout = "10m" }`})
	server, from, to := c.Server(), c.Clients()[0], c.Clients()[1]
	moves := map[string]string{"disk": "ephemeral_disk { migrate = true }", "plain": ""}
	old := map[string]harness.Event{}
	for _, node := range c.Clients() {
		for name, disk := range moves {
			where := fmt.Sprintf("constraint {\nattribute = \"${node.unique.name}\"\nvalue = %q\n}", node.Name)
			c.Submit(groupJob(name, "service", where, disk, c.probeTask(harness.Probe{Name: name + "-main", Stubborn: true, Gate: node.Name}, `kill_timeout = "10m"`)))
			if node == from {
				old[name] = c.AwaitEvent(name+"-main", harness.Started)
				c.AwaitAllocs(1, name, "running")
			} else {
				c.AwaitEvent(name+"-main", harness.Signalled)
				// Upstream reports nothing of an allocation that waits.
				id := c.AwaitAllocs(1, name, "pending")[0].ID
				c.Await("upstream's client to get "+name, func() bool { return strings.Contains(to.Log(), "alloc_id="+id) })
			}
		}
	}
	must.NoError(t, os.WriteFile(filepath.Join(from.DataDir(), "alloc", old["disk"].Alloc, "alloc/data/file"), []byte("kept"), 0o644))

	c.takeover()
	from.Kill()
	to.Kill()
	c.swap(server, to)
	c.awaitAdopted(to, 1)
	for name := range moves {
		c.Await("the wait of "+name, func() bool {
			allocs, _, _ := c.API().Jobs().Allocations(name, false, nil)
			return slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool {
				return strings.Contains(c.Run("alloc", "status", a.ID).Stdout, old[name].Alloc[:8]+" to be released")
			})
		})
	}
	c.swap(from)
	c.awaitAdopted(from, 1)
	c.Open(from.Name)
	for name := range moves {
		next := c.AwaitEvents(2, name+"-main", harness.Started)[1]
		test.Eq(t, to.Name, next.Node)
		test.False(t, next.Overlaps(old[name]))
		if name == "disk" {
			test.FileContains(t, filepath.Join(to.DataDir(), "alloc", next.Alloc, "alloc/data/file"), "kept")
		}
	}
}

func TestANodeThatTheServersGaveUpStopsItsTasks(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, Clients: 1})
	client := c.Clients()[0]
	c.Submit(fmt.Sprintf("job \"web\" {\ngroup \"g\" {\nnetwork {\nport \"http\" { static = %d }\n}\n%s\n}\n}", harness.Port(), c.probeTask(harness.Probe{Name: "web-main", Port: "http"})))
	old := c.AwaitEvent("web-main", harness.Started)
	c.awaitTaskEvent(old.Alloc, "main", api.TaskStarted)
	nodeID := client.AwaitNode("ready").ID
	client.Kill()
	_, _, err := c.API().Nodes().Purge(nodeID, nil)
	must.NoError(t, err)
	c.AwaitAllocs(1, "web", "lost")

	c.takeOverAll()
	test.Eq(t, nodeID, client.AwaitNode("ready").ID)
	test.False(t, c.AwaitEvents(2, "web-main", harness.Started)[1].Overlaps(old))
	test.SliceEmpty(t, c.Journal().Find("web-main", harness.PortBusy))
	test.Len(t, 1, c.Journal().Find("web-main", harness.Signalled))
}
