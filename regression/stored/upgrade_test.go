package stored

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// newFeatures returns commands that need this build's cluster version. Once they
// are allowed, they are run in this order, and only the last may replace the state.
func newFeatures(t *testing.T) [][]string {
	other := harness.Dev(t)
	other.MustRun("operator", "snapshot", "save", snapshotFile)
	return [][]string{{"operator", "snapshot", "restore", filepath.Join(other.Dir, snapshotFile)}}
}

func TestRollingUpgradeFromTheFirstRelease(t *testing.T) {
	t.Parallel()
	release, features := harness.Release(t), newFeatures(t)
	// A short log has a restarted server catch up from the snapshot of a leader of the other build.
	c := harness.New(t, harness.Layout{Servers: 3, Clients: 2, ACLs: true, ServerConfig: `server {
		raft_snapshot_threshold = 16
		raft_snapshot_interval  = "200ms"
		raft_trailing_logs      = 8
	}
	autopilot { cleanup_dead_servers = false }`})
	for _, agent := range c.Agents {
		agent.Binary = release
		agent.Start()
	}
	c.Leader()
	_, _, err := c.API().ACLTokens().BootstrapOpts(harness.ManagementToken, nil)
	must.NoError(t, err)
	c.AwaitReady()
	c.Submit(`job "steady" {
		type = "system"
		task "main" {
			` + c.Probe(harness.Probe{Name: "steady"}) + `
		}
	}`)
	steady := c.AwaitEvents(len(c.Clients()), "steady", harness.Started)
	work := newLoad(t, c)

	upgrade := func(agent *harness.Agent) {
		work.during(func() {
			agent.Stop()
			work.awaitProgress()
			agent.Binary = c.Binary
			agent.Start()
			c.AwaitReady()
			awaitHealthy(c)
		})
	}
	lead := func(agent *harness.Agent) {
		work.during(func() {
			c.Await(agent.Name+" to lead", func() bool {
				c.Run("operator", "raft", "transfer-leadership", "-peer-address="+agent.RPCAddress())
				return c.Leader() == agent
			})
		})
	}
	refused := func(old *harness.Agent) {
		for _, through := range c.Servers() {
			for _, feature := range features {
				result := through.Run(feature...)
				must.NonZero(t, result.Code)
				must.StrContains(t, result.Stderr, "upgrade server "+old.Name+".global first:")
			}
		}
	}

	// Each build leads followers of the other.
	first, second, last := c.Servers()[0], c.Servers()[1], c.Servers()[2]
	lead(last)
	upgrade(first)
	must.Eq(t, 1, awaitEqualReplicas(t, c))
	lead(first)
	upgrade(second)
	lead(first)
	refused(last)
	must.True(t, takesRaftWithoutProof(t, first))
	work.during(func() {
		last.Kill()
		work.awaitProgress()
		last.Start()
		awaitHealthy(c)
	})
	must.Eq(t, 1, awaitEqualReplicas(t, c))

	lead(last)
	upgrade(last)
	c.Await("the cluster version to rise", func() bool { return awaitEqualReplicas(t, c) > 1 })
	for _, server := range c.Servers() {
		c.Await(server.Name+" to ask for proof", func() bool { return !takesRaftWithoutProof(t, server) })
	}
	for _, client := range c.Clients() {
		upgrade(client)
	}

	work.check()
	awaitEqualReplicas(t, c)
	must.Eq(t, steady.PIDs(), c.Journal().Find("steady", harness.Started, harness.Signalled, harness.Exited).PIDs())
	for _, task := range steady {
		must.True(t, task.Alive())
		must.Zero(t, c.TaskState(task.Alloc, "main").Restarts)
	}

	// The release cannot be put back, and trying does no harm.
	last.Stop()
	last.Binary = release
	last.Launch()
	must.NonZero(t, last.Wait())
	must.StrContains(t, last.Log(), "written by a newer Drover")
	last.Binary = c.Binary
	last.Start()
	awaitHealthy(c)
	awaitEqualReplicas(t, c)

	for _, feature := range features {
		c.MustRun(feature...)
	}
}

// takesRaftWithoutProof greets a server as one of 0.1.0 does.
func takesRaftWithoutProof(t *testing.T, server *harness.Agent) bool {
	conn, err := net.Dial("tcp", server.RPCAddress())
	must.NoError(t, err)
	defer conn.Close()
	greeting, reply := []byte{0xD1, 1}, make([]byte, 2)
	_, err = conn.Write(greeting)
	must.NoError(t, err)
	_, err = io.ReadFull(conn, reply)
	must.NoError(t, err)
	return reply[0] == greeting[0]
}

func awaitHealthy(c *harness.Cluster) {
	c.Await("three healthy voters", func() bool {
		health, _, err := c.API().Operator().AutopilotServerHealth(nil)
		return err == nil && health.Healthy && health.FailureTolerance == 1
	})
}

// awaitEqualReplicas compares the servers' own states at one index, and returns their cluster version.
func awaitEqualReplicas(t *testing.T, c *harness.Cluster) (version int) {
	var states []string
	c.Await("the servers to be at one index", func() bool {
		var indexes []uint64
		states = nil
		for _, server := range c.Servers() {
			index, state := replicaOf(t, server)
			indexes, states = append(indexes, index), append(states, state)
		}
		return len(slices.Compact(indexes)) == 1
	})
	for _, state := range states[1:] {
		must.Eq(t, states[0], state)
	}
	_, err := fmt.Sscanf(states[0], "drover-snapshot %d", &version)
	must.NoError(t, err)
	return version
}

// replicaOf returns a server's own state, which ends in its SHA-256.
func replicaOf(t *testing.T, server *harness.Agent) (index uint64, state string) {
	packed, err := server.API().Operator().Snapshot(&api.QueryOptions{AllowStale: true})
	must.NoError(t, err)
	defer packed.Close()
	unpacker, err := gzip.NewReader(packed)
	must.NoError(t, err)
	plain, err := io.ReadAll(unpacker)
	must.NoError(t, err)
	parts := bytes.SplitN(plain, []byte("\n"), 3)
	var info struct{ Index uint64 }
	decode(t, parts[1], &info)
	return info.Index, string(parts[2])
}
