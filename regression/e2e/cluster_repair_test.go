package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const quickAutopilot = `autopilot {
  last_contact_threshold    = "5s"
  server_stabilization_time = "500ms"
}`

func TestClusterRemovesADeadServerAndTakesItBack(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, ServerConfig: quickAutopilot})
	awaitVoters(c, c.Servers()...)
	dead := c.Leader()
	rest := serversBut(c, dead)
	dead.Kill()
	awaitVoters(c, rest...)
	awaitMemberStatus(c, rest[0], dead, "failed")
	c.MustRun("server", "force-leave", dead.Name+".global")
	awaitMemberStatus(c, rest[1], dead, "left")

	c.Await("a write", func() bool { return registerIdleJob(c.API(), "meanwhile") == nil })
	dead.Start()
	awaitVoters(c, c.Servers()...)
	awaitStaleJob(c, dead, "meanwhile")
}

func TestClusterServerMovesAndIsWiped(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, ServerConfig: quickAutopilot})
	must.NoError(t, registerIdleJob(c.API(), "kept"))
	moved := c.Servers()[2]
	moved.Kill()
	moved.RPCPort, moved.SerfPort = harness.Port(), harness.Port()
	moved.AddConfig(fmt.Sprintf("ports {\nrpc = %d\nserf = %d\n}", moved.RPCPort, moved.SerfPort))
	moved.Start()
	awaitVoters(c, c.Servers()...)

	wiped := c.Servers()[1]
	wiped.Kill()
	must.NoError(t, os.RemoveAll(wiped.DataDir()))
	wiped.Start()
	awaitStaleJob(c, wiped, "kept")
	awaitVoters(c, c.Servers()...)
}

// forgetJoinList tells a server, from its next start on, of none but itself.
func forgetJoinList(a *harness.Agent) {
	a.AddConfig(fmt.Sprintf("server {\nserver_join {\nretry_join = [\"127.0.0.1:%d\"]\n}\n}", a.SerfPort))
}

func TestClusterComesBackWithoutAJoinList(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, ServerConfig: patientAutopilot})
	for _, server := range c.Servers() {
		server.Kill()
		forgetJoinList(server)
		// A crash may come before serf has saved what it knows.
		must.NoError(t, os.RemoveAll(filepath.Join(server.DataDir(), "server", "serf")))
	}
	for _, server := range c.Servers() {
		server.Start()
	}
	awaitVoters(c, c.Servers()...)
	awaitMemberStatus(c, c.Servers()[1], c.Servers()[2], "alive")
}

func TestClusterServerLeavesAndRejoins(t *testing.T) {
	t.Parallel()
	for _, rejoin := range []bool{false, true} {
		t.Run(fmt.Sprint("rejoin_after_leave=", rejoin), func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Layout{Servers: 3, ServerConfig: quickAutopilot + fmt.Sprintf(
				"\nleave_on_interrupt = true\nserver {\nrejoin_after_leave = %v\n}", rejoin)})
			leaver := c.Leader()
			rest := serversBut(c, leaver)
			awaitVoters(c, c.Servers()...)
			must.Eq(t, 0, leaver.Stop())
			awaitMemberStatus(c, rest[0], leaver, "left")
			awaitVoters(c, rest...)

			forgetJoinList(leaver)
			leaver.Start()
			if !rejoin {
				alone, err := leaver.API().Agent().Members()
				must.NoError(t, err)
				must.Len(t, 1, alone.Members)
				joined := leaver.Run("server", "join", fmt.Sprint("127.0.0.1:", rest[0].SerfPort))
				must.Eq(t, "Joined 1 servers successfully\n", joined.Output())
			}
			awaitVoters(c, c.Servers()...)
		})
	}
}

func TestClusterRecoversFromALostQuorum(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 1, ServerConfig: patientAutopilot})
	started := runEverywhere(c, "steady")
	survivor := c.Server()
	awaitStaleJob(c, survivor, "steady")
	makeLeader(c, survivor)
	for _, lost := range serversBut(c, survivor) {
		lost.PowerOff()
	}
	c.Await("the quorum to be missed", func() bool { return registerIdleJob(c.API(), "refused") != nil })
	must.StrContains(t, c.MustRun("operator", "raft", "list-peers", "-stale").Stdout, survivor.RPCAddress())
	c.MustRun("operator", "snapshot", "save", "-stale", "outage.snap")

	survivor.Kill()
	id := fileBytes(t, filepath.Join(survivor.DataDir(), "server", "node-id"))
	peers := c.File(survivor.Name+"/data/server/raft/peers.json",
		fmt.Sprintf(`[{"id": %q, "address": %q, "non_voter": false}]`, id, survivor.RPCAddress()))
	survivor.Start()
	awaitVoters(c, survivor)
	must.FileNotExists(t, peers)
	runEverywhere(c, "later")
	must.Eq(t, started, c.Journal().Find("steady", harness.Started, harness.Signalled))
}

func TestClusterSnapshotIsSavedAndRestored(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 1, ServerConfig: patientAutopilot})
	client := c.Agent("client1")
	kept := runEverywhere(c, "kept")
	must.Eq(t, "State file written to a.snap\n", client.Run("operator", "snapshot", "save", "a.snap").Output())
	must.StrContains(t, c.MustRun("operator", "snapshot", "inspect", "a.snap").Stdout, "Total")
	undone := runEverywhere(c, "undone")[0]

	archive := fileBytes(t, filepath.Join(c.Dir, "a.snap"))
	refused := client.Run("operator", "snapshot", "restore", c.File("cut.snap", string(archive[:len(archive)/2])))
	must.Eq(t, 1, refused.Code)
	must.StrContains(t, refused.Stderr, "corrupt or cut short")
	c.MustRun("job", "status", "undone")

	must.Eq(t, "Snapshot Restored\n", client.Run("operator", "snapshot", "restore", "a.snap").Output())
	must.StrContains(t, c.Run("job", "status", "undone").Stderr, "No job(s)")
	c.Await("the task that the snapshot lacks to end", func() bool { return !undone.Alive() })
	runEverywhere(c, "later")
	for _, server := range c.Servers() {
		awaitStaleJob(c, server, "later")
	}
	must.Eq(t, kept, c.Journal().Find("kept", harness.Started, harness.Signalled))
}

func TestClusterRefusesAnother(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.Start(t, harness.Layout{Servers: 1}), harness.Start(t, harness.Layout{Combined: 1})
	refused := ours.Run("server", "join", fmt.Sprint("127.0.0.1:", theirs.Server().SerfPort))
	must.Eq(t, 1, refused.Code)
	must.StrContains(t, refused.Stderr, "agent1.global belongs to another cluster")
	for _, c := range []*harness.Cluster{ours, theirs} {
		awaitVoters(c, c.Server())
	}
}

func TestClusterJoinGivesUp(t *testing.T) {
	t.Parallel()
	const retry = "server_join {\nretry_join = [\"127.0.0.1:%d\"]\nretry_max = 2\nretry_interval = \"10ms\"\n}"
	for name, test := range map[string]struct{ agent, config, says string }{
		"start_join":        {"server1", "server {\nserver_join {\nstart_join = [\"127.0.0.1:%d\"]\n}\n}", "start_join"},
		"server retry_join": {"server1", "server {\n" + retry + "\n}", "retry_max of 2"},
		"client retry_join": {"client1", "client {\n" + retry + "\n}", "retry_max of 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := harness.New(t, harness.Layout{Servers: 1, Clients: 1}).Agent(test.agent)
			a.AddConfig(fmt.Sprintf(test.config, harness.Port()))
			a.Launch()
			must.Eq(t, 1, a.Wait())
			must.StrContains(t, a.Log(), test.says)
			must.StrContains(t, a.Log(), "connection refused")
		})
	}
}
