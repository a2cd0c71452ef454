package crash

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"
	"golang.org/x/sys/unix"

	"github.com/drover/drover/regression/harness"
)

const noSpace = "no space left on device"

// smallDisk gives an agent that has not started a disk of its own, and returns the way to fill it.
func smallDisk(t *testing.T, agent *harness.Agent) (fill func() (free func())) {
	harness.RequireRoot(t)
	must.NoError(t, os.MkdirAll(agent.DataDir(), 0o755))
	must.NoError(t, unix.Mount("tmpfs", agent.DataDir(), "tmpfs", 0, "size=48m,mode=755"))
	filler := filepath.Join(agent.DataDir(), "filler")
	return func() func() {
		must.ErrorIs(t, os.WriteFile(filler, make([]byte, 48<<20), 0o600), unix.ENOSPC)
		return func() { must.NoError(t, os.Remove(filler)) }
	}
}

// mustStop waits for an agent to fail by itself, without a panic, and to say why in its last lines.
func mustStop(t *testing.T, agent *harness.Agent, why ...string) {
	t.Helper()
	must.Eq(t, 1, agent.Wait())
	log := agent.Log()
	must.StrNotContains(t, log, "panic")
	for _, words := range why {
		must.StrContains(t, log[max(0, len(log)-1500):], words)
	}
}

func mustHoldAll(t *testing.T, c *harness.Cluster, l *ledger, server *harness.Agent) {
	t.Helper()
	c.AwaitReady()
	c.Await("a write to succeed", func() bool { return l.writeText(t.Context(), server, "x") == nil })
	awaitNone(t, c, server.Name+" to hold every write", func() []string { return l.missingFrom(server) })
}

func TestServerWithAFullDiskStopsAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Servers: 1, ServerConfig: `server {
  raft_snapshot_threshold = 8
  raft_snapshot_interval  = "100ms"
}`})
	server, l := c.Server(), &ledger{}
	fill := smallDisk(t, server)
	server.Start()
	mustHoldAll(t, c, l, server)
	fill()

	// The log has room set aside, so snapshots fail first.
	c.Await("a snapshot to fail", func() bool {
		must.NoError(t, l.writeText(t.Context(), server, "x"))
		return strings.Contains(server.Log(), noSpace)
	})

	// Without that room, as on a file system that copies on write, the log fails too.
	server.Pause()
	segment, err := os.OpenFile(onlyFile(t, server.DataDir(), "server/raft/log/*.wal"), os.O_RDWR, 0)
	must.NoError(t, err)
	defer segment.Close()
	content, err := io.ReadAll(segment)
	must.NoError(t, err)
	must.NoError(t, unix.Fallocate(int(segment.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(endOfLog(content)), int64(len(content))))
	free := fill()
	server.Resume()
	must.Error(t, l.writeText(t.Context(), server, strings.Repeat("x", 60<<10)))
	mustStop(t, server, "cannot write the raft log", noSpace)
	unfinished, _ := filepath.Glob(filepath.Join(server.DataDir(), "server/raft/snapshots/*.tmp"))
	must.SliceEmpty(t, unfinished)

	free()
	server.Start()
	mustHoldAll(t, c, l, server)
}

func TestClientWithAFullDiskKeepsAndStopsItsTasks(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Layout{Servers: 1, Clients: 1})
	client := c.Clients()[0]
	fill := smallDisk(t, client)
	c.Server().Start()
	c.Leader()
	client.Start()
	submit := func(name string) {
		job := newJob(name, api.JobTypeService, c.ProbeConfig(harness.Probe{Name: name}))
		_, _, err := c.API().Jobs().Register(job, nil)
		must.NoError(t, err)
	}
	submit("kept")
	submit("stopped")
	kept := c.AwaitEvent("kept", harness.Started)
	c.AwaitAllocs(1, "kept", api.AllocClientStatusRunning)
	c.AwaitAllocs(1, "stopped", api.AllocClientStatusRunning)

	free := fill()
	submit("new")
	c.Await("the new allocation to say why it does not run", func() bool {
		allocs, _, err := c.API().Jobs().Allocations("new", true, nil)
		must.NoError(t, err)
		return slices.ContainsFunc(allocs, func(a *api.AllocationListStub) bool {
			return strings.Contains(c.MustRun("alloc", "status", a.ID).Stdout, noSpace)
		})
	})
	c.MustRun("job", "stop", "-detach", "stopped")
	c.AwaitEvent("stopped", harness.Exited)

	free()
	c.AwaitAllocs(1, "new", api.AllocClientStatusRunning)
	c.AwaitAllocs(1, "stopped", api.AllocClientStatusComplete)

	free = fill()
	client.Restart()
	c.MustRun("job", "stop", "-detach", "new")
	c.AwaitEvent("new", harness.Exited)
	free()
	c.AwaitAllocs(1, "new", api.AllocClientStatusComplete)
	must.True(t, kept.Alive())
	for _, name := range []string{"kept", "stopped", "new"} {
		must.Len(t, 1, c.AwaitEvents(1, name, harness.Started))
	}
}

// damage edits the last file that matches, below an agent's raft directory.
func damage(t *testing.T, agent *harness.Agent, pattern string, edit func(content []byte)) (path string, undo func()) {
	found, _ := filepath.Glob(filepath.Join(agent.DataDir(), "server", "raft", pattern))
	must.SliceNotEmpty(t, found)
	path = found[len(found)-1]
	whole, err := os.ReadFile(path)
	must.NoError(t, err)
	damaged := slices.Clone(whole)
	edit(damaged)
	must.NoError(t, os.WriteFile(path, damaged, 0o600))
	return path, func() { must.NoError(t, os.WriteFile(path, whole, 0o600)) }
}

// endOfLog is where the next write to a segment goes.
func endOfLog(segment []byte) int { return (len(bytes.TrimRight(segment, "\x00")) + 7) &^ 7 }

func TestDamagedLogIsRefusedAndATornTailIsDropped(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 1})
	server, l := c.Server(), &ledger{}
	for range 20 {
		must.NoError(t, l.writeText(t.Context(), server, "x"))
	}
	server.Kill()

	for _, edit := range []func([]byte){
		func(log []byte) { log[bytes.Index(log, []byte("ledger/000010"))] = 'h' },
		func(log []byte) { clear(log[endOfLog(log)/2:][:512]) },
		func(log []byte) { clear(log[bytes.Index(log, []byte("ledger/000020")):]) },
	} {
		path, undo := damage(t, server, "log/*.wal", edit)
		server.Launch()
		mustStop(t, server, path+" is missing or damaged")
		undo()
	}

	// The start of an entry of 200 bytes, as a power cut would leave it.
	damage(t, server, "log/*.wal", func(log []byte) { copy(log[endOfLog(log):], "\x01\x00\x00\x00\xc8\x00\x00\x00"+rand.Text()) })
	server.Start()
	mustHoldAll(t, c, l, server)
	must.StrContains(t, server.Log(), "dropping an unfinished write")
	server.Restart()
	mustHoldAll(t, c, l, server)
}

// snapshotting starts servers, and writes until each has a snapshot.
func snapshotting(t *testing.T, servers int, trailingLogs string) (*harness.Cluster, *ledger) {
	c := harness.Start(t, harness.Layout{Servers: servers, ServerConfig: `server {
  raft_snapshot_threshold = 16
  raft_snapshot_interval  = "100ms"
  raft_trailing_logs      = ` + trailingLogs + "\n}"})
	l := &ledger{}
	for _, server := range c.Servers() {
		c.Await("a snapshot", func() bool {
			l.write(t.Context(), server)
			return strings.Contains(server.Log(), "snapshot complete")
		})
	}
	return c, l
}

func corruptSnapshots(t *testing.T, server *harness.Agent) {
	found, _ := filepath.Glob(filepath.Join(server.DataDir(), "server/raft/snapshots/*[0-9]"))
	must.SliceNotEmpty(t, found)
	for _, dir := range found {
		damage(t, server, filepath.Join("snapshots", filepath.Base(dir), "state.bin"), func(state []byte) { state[len(state)/2] ^= 1 })
	}
}

func TestCorruptSnapshotIsRebuiltFromTheLog(t *testing.T) {
	t.Parallel()
	c, l := snapshotting(t, 1, "10000")
	server := c.Server()
	server.Kill()
	corruptSnapshots(t, server)
	server.Start()
	mustHoldAll(t, c, l, server)
	must.StrContains(t, server.Log(), "deleting a damaged snapshot")
}

func TestServerWithACorruptSnapshotRefusesAndCanRejoin(t *testing.T) {
	t.Parallel()
	c, l := snapshotting(t, 3, "1")
	server := without(c.Servers(), c.Leader())[0]
	server.Kill()
	corruptSnapshots(t, server)
	server.Launch()
	mustStop(t, server, "is damaged", "delete this server's directory")

	must.NoError(t, os.RemoveAll(filepath.Join(server.DataDir(), "server")))
	server.Start()
	mustHoldAll(t, c, l, server)
}
