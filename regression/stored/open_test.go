package stored

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	raftSnapshots = "server/raft/snapshots"
	webGreeting   = "for-web downloaded\n"
)

func TestServerDirectoryOpens(t *testing.T) {
	onEachSet(t, func(t *testing.T, s set) {
		c := newCluster(t)
		unpack(t, s.file(serverFile), c.server.Dir)
		taken, err := os.ReadDir(filepath.Join(c.server.DataDir(), raftSnapshots))
		must.NoError(t, err)
		must.SliceNotEmpty(t, taken)
		c.startServer()
		c.Await("the log and the snapshots to lose the plain secret", func() bool { return !holdsCSISecret(c.server.DataDir()) })
		c.checkState(s)
	})
}

// A set's log is whole, so without raft's snapshot the server applies every command again.
func TestLogReplaysToTheSameState(t *testing.T) {
	onEachSet(t, func(t *testing.T, s set) {
		c := newCluster(t)
		unpack(t, s.file(serverFile), c.server.Dir)
		must.NoError(t, os.RemoveAll(filepath.Join(c.server.DataDir(), raftSnapshots)))
		c.startServer()
		c.checkState(s)
	})
}

func TestSnapshotRestoresIntoANewCluster(t *testing.T) {
	onEachSet(t, func(t *testing.T, s set) {
		c := newCluster(t)
		c.startServer()
		c.bootstrapACLs()
		c.MustRun("operator", "snapshot", "inspect", s.file(snapshotFile))
		c.MustRun("operator", "snapshot", "restore", s.file(snapshotFile))
		c.checkState(s)
	})
}

// checkState requires that all is there, and then that it works.
func (c cluster) checkState(s set) {
	t := c.t
	c.Await("the last write", func() bool { return c.variable(harness.ManagementToken, "default", "after-snapshot") == "late" })
	c.MustRun("operator", "snapshot", "save", "now.snap")
	checkRows(t, s, filepath.Join(c.Dir, "now.snap"))

	must.Eq(t, "geheim-ß", c.variable(s.RoleToken, "team", "resealed"))
	must.Eq(t, "for-web", c.variable(s.Identity, "default", "nomad/jobs/web"))
	must.NotEq(t, "for-web", c.variable(s.RoleToken, "default", "nomad/jobs/web"))
	_, _, err := c.API().Nodes().List(&api.QueryOptions{AuthToken: s.RevokedToken})
	must.ErrorContains(t, err, "403")
	must.StrContains(t, c.Run("acl", "bootstrap").Stderr, "already done")

	must.NonZero(t, c.Run("var", "put", "-force", "locked", "value=x").Code)
	_, _, err = c.API().Variables().ReleaseLock(&api.Variable{Path: "locked", Lock: &api.VariableLock{ID: s.LockID}}, nil)
	must.NoError(t, err)

	source, _, err := c.API().Jobs().Submission("web", 0, nil)
	must.NoError(t, err)
	must.StrContains(t, source.Source, `edition = "first"`)
	services, _, err := c.API().Services().Get("web", nil)
	must.NoError(t, err)
	must.Len(t, 1, services)
	must.Eq(t, s.Allocs["web"], services[0].AllocID)

	// An unchanged job must not look changed to a later build, or it would be deployed again.
	current, _, err := c.API().Jobs().Submission("web", 1, nil)
	must.NoError(t, err)
	c.Submit(current.Source)
	job, _, err := c.API().Jobs().Info("web", nil)
	must.NoError(t, err)
	must.Eq(t, 1, *job.Version)
	c.MustRun("job", "revert", "-detach", "web", "golden")
}

// variable returns the item "value", or the error.
func (c cluster) variable(token, namespace, path string) string {
	found, _, err := c.API().Variables().Read(path, &api.QueryOptions{AuthToken: token, Namespace: namespace})
	if err != nil {
		return err.Error()
	}
	return found.Items["value"]
}

func (c cluster) logs(alloc string) string { return c.Run("alloc", "logs", alloc).Stdout }

func (c cluster) hasPeerAttributes(nodeID string) bool {
	node, _, err := c.API().Nodes().Info(nodeID, nil)
	return err == nil && node.Attributes["consul.version"] != "" && node.Attributes["vault.version"] != ""
}

// The client's directory is as a power cut left it.
func TestClientDirectoryOpens(t *testing.T) {
	onEachSet(t, func(t *testing.T, s set) {
		c := newCluster(t)
		unpack(t, s.file(serverFile), c.server.Dir)
		unpack(t, s.file(clientFile), c.client.Dir)
		storage := c.installPlugin()
		// Consul and Vault are down, so the node has their attributes only from its own records.
		c.client.AddConfig(fmt.Sprintf("consul { address = \"127.0.0.1:%d\" }\nvault {\nenabled = true\naddress = \"http://127.0.0.1:%d\"\n}\n%s",
			harness.Port(), harness.Port(), findPeers))
		c.startServer()
		started := time.Now()
		c.client.Start()

		// The artifact's server is gone, so the task starts only if the download is remembered.
		c.Await("the service to start again", func() bool { return c.logs(s.Allocs["web"]) == webGreeting+webGreeting })
		c.Await("the server to hear of it", func() bool {
			task := c.TaskState(s.Allocs["web"], "main")
			return task.StartedAt.After(started) && task.State == "running"
		})
		token := c.MustRun("alloc", "exec", "-i=false", "-t=false", s.Allocs["web"], "printenv", "NOMAD_TOKEN").Stdout
		must.Eq(t, "for-web", c.variable(strings.TrimSpace(token), "default", "nomad/jobs/web"))
		must.Eq(t, "once\n", c.logs(s.Allocs["done"]))
		must.True(t, c.TaskState(s.Allocs["failed"], "main").Failed)

		node, _, err := c.API().Nodes().Info(s.NodeID, nil)
		must.NoError(t, err)
		must.StrHasSuffix(t, fmt.Sprint(":", c.client.HTTPPort), node.HTTPAddr)
		must.Eq(t, "top", node.Meta["shelf"])
		must.MapContainsKey(t, node.HostVolumes, "disk")
		must.True(t, c.hasPeerAttributes(s.NodeID))

		// The consumer starts again if the data is from an earlier boot, and else has failed. Its volume goes with its end.
		consumer, _, err := c.API().Allocations().Info(s.Allocs["consumer"], nil)
		must.NoError(t, err)
		c.MustRun("job", "stop", "-detach", "-namespace="+consumer.Namespace, consumer.JobID)
		c.Await("the CSI volume to be unmounted", func() bool {
			return slices.ContainsFunc(storage.Journal(), func(call harness.CSICall) bool {
				return call.Method == "NodeUnpublishVolume" && call.Code == "OK" && strings.Contains(call.Request, s.Allocs["consumer"])
			})
		})
	})
}
