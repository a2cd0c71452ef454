package e2e

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// A busy machine must not make a server look unhealthy or dead.
const patientAutopilot = `autopilot {
  last_contact_threshold = "5s"
  cleanup_dead_servers   = false
}`

func runEverywhere(c *harness.Cluster, name string) harness.Journal {
	c.Submit(fmt.Sprintf("job %q {\ntype = \"system\"\ngroup \"g\" {\ntask \"main\" {\n%s}\n}\n}", name, c.Probe(harness.Probe{Name: name})))
	c.AwaitAllocs(len(c.Clients()), name, api.AllocClientStatusRunning)
	return c.AwaitEvents(len(c.Clients()), name, harness.Started)
}

func serversBut(c *harness.Cluster, left *harness.Agent) []*harness.Agent {
	return slices.DeleteFunc(c.Servers(), func(a *harness.Agent) bool { return a == left })
}

// awaitVoters waits until raft holds exactly these servers, all with a vote.
func awaitVoters(c *harness.Cluster, want ...*harness.Agent) {
	c.Await(fmt.Sprintf("%d voters", len(want)), func() bool {
		raft, err := want[0].API().Operator().RaftGetConfiguration(nil)
		return err == nil && len(raft.Servers) == len(want) && !slices.ContainsFunc(want, func(a *harness.Agent) bool {
			return !slices.ContainsFunc(raft.Servers, func(s *api.RaftServer) bool {
				return s.Voter && s.Address == a.RPCAddress() && s.Node == a.Name+".global"
			})
		})
	})
}

func awaitMemberStatus(c *harness.Cluster, asked, about *harness.Agent, status string) {
	c.Await(fmt.Sprintf("%s to be %s on %s", about.Name, status, asked.Name), func() bool {
		reply, err := asked.API().Agent().Members()
		return err == nil && slices.ContainsFunc(reply.Members, func(m *api.AgentMember) bool {
			return m.Name == about.Name+".global" && m.Status == status
		})
	})
}

// registerIdleJob stores a job that runs nothing.
func registerIdleJob(client *api.Client, id string) error {
	task := &api.Task{Name: "main", Driver: "raw_exec", Config: map[string]any{"command": "/bin/true"}}
	_, _, err := client.Jobs().Register(api.NewServiceJob(id, id, "global", 50).AddTaskGroup(api.NewTaskGroup("g", 0).AddTask(task)), nil)
	return err
}

func awaitStaleJob(c *harness.Cluster, a *harness.Agent, id string) {
	c.Await(fmt.Sprintf("job %s on %s", id, a.Name), func() bool {
		_, _, err := a.API().Jobs().Info(id, &api.QueryOptions{AllowStale: true})
		return err == nil
	})
}

func TestClusterServesEverythingThroughAnyAgent(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 3, Clients: 1, ServerConfig: patientAutopilot})
	awaitVoters(c, c.Servers()...)
	c.Submit("job \"talk\" {\ntype = \"system\"\ngroup \"g\" {\ntask \"main\" {\n" + harness.ShellTask("echo I am $NOMAD_ALLOC_ID; exec sleep 1000") + "}\n}\n}")
	allocs := c.AwaitAllocs(len(c.Clients()), "talk", api.AllocClientStatusRunning)

	for _, a := range c.Agents {
		c.Await("a write through "+a.Name, func() bool { return registerIdleJob(a.API(), "via-"+a.Name) == nil })
		awaitStaleJob(c, a, "via-agent1")
		for _, alloc := range allocs {
			// Unlike the CLI, this does not dial the node itself.
			c.Await(fmt.Sprintf("the log on %s through %s", alloc.NodeName, a.Name), func() bool {
				log, err := a.API().Raw().Response("/v1/client/fs/logs/"+alloc.ID+"?task=main&type=stdout&plain=true", nil)
				if err != nil {
					return false
				}
				defer log.Close()
				text, _ := io.ReadAll(log)
				return string(text) == "I am "+alloc.ID+"\n"
			})
		}
	}

	client := c.Agent("client1")
	members := client.Run("server", "members")
	must.Eq(t, 3, strings.Count(members.Stdout, " alive "), must.Sprint(members))
	must.Eq(t, 1, strings.Count(members.Stdout, " true "), must.Sprint(members))
	c.Await("a healthy cluster", func() bool {
		return strings.Contains(client.Run("operator", "autopilot", "health").Stdout, "FailureTolerance: 1")
	})
	must.StrContains(t, c.MustRun("agent-info").Stdout, "  members = 3\n")
	must.Eq(t, 3, strings.Count(client.Run("node", "config", "-servers").Stdout, "127.0.0.1:"))
}

func TestClusterLosesNothingWhenKilled(t *testing.T) {
	t.Parallel()
	// Snapshots are taken and the log is cut all along.
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 2, ServerConfig: patientAutopilot + `
server {
  raft_snapshot_threshold = 16
  raft_snapshot_interval  = "200ms"
  raft_trailing_logs      = 8
}`})
	started := runEverywhere(c, "steady")

	var acknowledged sync.Map
	var count atomic.Int64
	var writers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for _, a := range c.Agents {
		writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				if id := fmt.Sprint(a.Name, "-", i); registerIdleJob(a.API(), id) == nil {
					acknowledged.Store(id, true)
					count.Add(1)
				} else {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	awaitMoreWrites := func() {
		want := count.Load() + 50
		c.Await("more writes", func() bool { return count.Load() >= want })
	}
	awaitMoreWrites()
	first := c.Leader()
	first.Kill()
	awaitMoreWrites()
	for _, a := range c.Agents {
		if a != first {
			a.Kill()
		}
	}
	stop()
	writers.Wait()

	for _, a := range c.Agents {
		a.Start()
	}
	c.AwaitReady()
	stored := map[string]bool{}
	c.Await("the jobs", func() bool {
		jobs, _, err := c.API().Jobs().List(nil)
		for _, job := range jobs {
			stored[job.ID] = true
		}
		return err == nil
	})
	for id := range acknowledged.Range {
		must.True(t, stored[id.(string)], must.Sprintf("job %s was acknowledged and is lost", id))
	}
	// Once both clients have acted on a newer job, they have dealt with the old one.
	runEverywhere(c, "later")
	must.Eq(t, started.PIDs(), c.Journal().Find("steady", harness.Started, harness.Signalled).Alive().PIDs())
	must.Len(t, 2, c.Journal().Find("steady", harness.Started, harness.Signalled))
}

func TestClusterClientsFailOver(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*harness.Agent){"killed": (*harness.Agent).Kill, "paused": (*harness.Agent).Pause} {
		for _, role := range []string{"leader", "follower"} {
			t.Run(name+" "+role, func(t *testing.T) {
				t.Parallel()
				c := harness.Start(t, harness.Layout{Servers: 3, Clients: 1, ServerConfig: patientAutopilot})
				client := c.Agent("client1")
				started := runEverywhere(c, "steady")

				servers, err := client.API().Agent().Servers()
				must.NoError(t, err)
				inUse := c.Servers()[slices.IndexFunc(c.Servers(), func(a *harness.Agent) bool { return a.RPCAddress() == servers[0] })]
				if role == "leader" {
					makeLeader(c, inUse)
				} else {
					makeLeader(c, serversBut(c, inUse)[0])
				}
				lose(inUse)
				c.Leader()
				c.Await("a write", func() bool { return registerIdleJob(c.API(), "idle") == nil })
				runEverywhere(c, "later")
				must.Eq(t, started, c.Journal().Find("steady", harness.Started, harness.Signalled))
				must.Eq(t, 0, client.Run("job", "status", "later").Code)
			})
		}
	}
}

// makeLeader asks again until it holds, since a transfer may time out on a busy machine.
func makeLeader(c *harness.Cluster, a *harness.Agent) {
	c.Await(a.Name+" to lead", func() bool {
		return c.Run("operator", "raft", "transfer-leadership", "-peer-address="+a.RPCAddress()).Code == 0 && c.Leader() == a
	})
}

func TestClusterTransfersLeadership(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Combined: 3, ServerConfig: patientAutopilot})
	started := runEverywhere(c, "steady")
	next := serversBut(c, c.Leader())[0]
	makeLeader(c, next)
	must.RegexMatch(t, regexp.MustCompile(next.RPCAddress()+` +leader +true`), c.MustRun("operator", "raft", "list-peers").Stdout)
	runEverywhere(c, "later")
	must.Eq(t, started, c.Journal().Find("steady", harness.Started, harness.Signalled))

	refused := c.Run("operator", "raft", "transfer-leadership", "-peer-address=127.0.0.1:1")
	must.Eq(t, 1, refused.Code)
	must.StrContains(t, refused.Stderr, "127.0.0.1:1")
}

func TestClusterMonitorFollowsAnyAgent(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 1, ServerConfig: patientAutopilot})
	client, servers := c.Agent("client1"), c.Servers()
	awaitVoters(c, servers...)
	node := client.AwaitNode(api.NodeStatusReady)
	for target, monitor := range map[*harness.Agent]*harness.Command{
		client:     servers[0].Spawn("monitor", "-log-level=warn", "-node-id="+node.ID[:8]),
		servers[1]: client.Spawn("monitor", "-json", "-server-id="+servers[1].Name),
	} {
		// An agent warns, at each SIGHUP, of a setting that needs a restart.
		files, err := filepath.Glob(filepath.Join(target.Dir, "config*.hcl"))
		must.NoError(t, err)
		must.NoError(t, os.WriteFile(files[0], append(fileBytes(t, files[0]), "\ndatacenter = \"elsewhere\"\n"...), 0o644))
		c.Await("a line from "+target.Name, func() bool {
			target.Signal(syscall.SIGHUP)
			return strings.Contains(monitor.Output(), "only after a restart")
		})
		monitor.Signal(os.Interrupt)
		must.Eq(t, 0, monitor.Wait().Code)
	}
	must.StrContains(t, c.Run("monitor", "-server-id=nobody").Stderr, "unknown Nomad server nobody")
}

func fileBytes(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must.NoError(t, err)
	return content
}
