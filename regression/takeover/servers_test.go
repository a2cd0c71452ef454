//go:build regression

package takeover

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
	"github.com/drover/drover/regression/harness/peer"
)

// quickVotes spares the tests the time for which a new server has no vote.
const quickVotes = `autopilot { server_stabilization_time = "200ms" }` + "\n"

// acknowledged writes a variable until the server says that it has, and returns its index.
func (c *cluster) acknowledged(at *harness.Agent, path string) (index uint64) {
	c.t.Helper()
	c.Await("a write of "+path+" at "+at.Name, func() bool {
		written, _, err := at.API().Variables().Update(&api.Variable{Path: path, Items: api.VariableItems{"path": path}}, nil)
		if err == nil {
			index = written.ModifyIndex
		}
		return err == nil
	})
	return index
}

// mustHaveVariables waits for an answer from the server, and wants just these in it.
func (c *cluster) mustHaveVariables(at *harness.Agent, paths ...string) {
	c.t.Helper()
	var found []string
	c.Await("an answer from "+at.Name, func() bool {
		listed, _, err := at.API().Variables().List(nil)
		for _, variable := range listed {
			found = append(found, variable.Path)
		}
		return err == nil
	})
	must.SliceContainsAll(c.t, paths, found)
}

// voterAddresses waits until all the servers vote, and has their addresses by their IDs.
func (c *cluster) voterAddresses() map[string]string {
	c.t.Helper()
	voters := map[string]string{}
	c.Await("every server to vote", func() bool {
		clear(voters)
		if raft, err := c.API().Operator().RaftGetConfiguration(nil); err == nil {
			for _, server := range raft.Servers {
				if server.Voter {
					voters[server.ID] = server.Address
				}
			}
		}
		return len(voters) == len(c.Servers())
	})
	return voters
}

func (c *cluster) awaitLogged(agent *harness.Agent, text string) {
	c.t.Helper()
	c.Await(fmt.Sprintf("%s to log %q", agent.Name, text), func() bool { return strings.Contains(agent.Log(), text) })
}

// mustRefuse swaps a server, and wants it to exit with all these texts.
func (c *cluster) mustRefuse(server *harness.Agent, texts ...string) {
	c.t.Helper()
	before := len(server.Log())
	c.swap(server)
	must.Eq(c.t, 1, server.Wait())
	for _, text := range texts {
		must.StrContains(c.t, server.Log()[before:], text)
	}
}

// dropJoinAddresses leaves the servers as if they had been joined by hand, from their next start on.
func (c *cluster) dropJoinAddresses() {
	for _, server := range c.Servers() {
		c.dropConfig(server, `server_join \{[^}]*\}`)
	}
}

// dropConfig takes what matches out of an agent's files.
func (c *cluster) dropConfig(agent *harness.Agent, pattern string) {
	for _, flag := range agent.ConfigFlags() {
		path := strings.TrimPrefix(flag, "-config=")
		text, err := os.ReadFile(path)
		must.NoError(c.t, err)
		must.NoError(c.t, os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAll(text, nil), 0o644))
	}
}

// upstreamsServerFiles has the checksum of each file in a server's directory that is not Drover's.
func upstreamsServerFiles(t *testing.T, dir string) map[string][32]byte {
	sums := map[string][32]byte{}
	must.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, filepath.Join(dir, "drover")) {
			return err
		}
		text, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(text)
		return err
	}))
	return sums
}

func TestOneServerGoesOnFromUpstreamsLastState(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 1, ACLs: true})
	server, voters := c.Server(), c.voterAddresses()
	dir := filepath.Join(server.DataDir(), "server")
	c.acknowledged(server, "before")

	c.mustRefuse(server, "no takeover has marked", "start upstream again")
	must.DirNotExists(t, filepath.Join(dir, "drover"))
	c.swapBack(server)
	c.acknowledged(server, "before")
	c.takeover()

	const idle = `group "g" {
		task "t" {
			driver = "raw_exec"
			config { command = "/bin/true" }
		}
	}`
	c.Submit(`job "yearly" {
		type = "batch"
		periodic { crons = ["@yearly"] }
		` + idle + "\n}")
	c.Submit(`job "often" {
		type = "batch"
		periodic { crons = ["*/2 * * * * * *"] }
		` + idle + "\n}")
	lock, _, err := c.API().Variables().AcquireLock(&api.Variable{Path: "lock", Lock: &api.VariableLock{TTL: "10m", LockDelay: "10s"}}, nil)
	must.NoError(t, err)
	c.MustRun("operator", "scheduler", "set-config", "-pause-eval-broker=true")
	c.Submit(`job "pending" {` + "\n" + idle + "\n}")
	last := c.acknowledged(server, "after")
	server.Kill()
	theirs, swapped := upstreamsServerFiles(t, dir), time.Now()

	c.swap(server)
	c.mustHaveVariables(server, "before", "lock", "after")
	must.Eq(t, voters, c.voterAddresses())
	must.Greater(t, last, c.acknowledged(server, "drover"))
	_, _, err = c.API().ACLTokens().Bootstrap(nil)
	must.ErrorContains(t, err, "already done")
	_, _, err = c.API().Variables().RenewLock(lock, nil)
	must.NoError(t, err)
	c.MustRun("operator", "scheduler", "set-config", "-pause-eval-broker=false")
	c.Await("the pending evaluation's result", func() bool {
		evals, _, _ := c.API().Jobs().Evaluations("pending", nil)
		return slices.ContainsFunc(evals, func(eval *api.Evaluation) bool { return len(eval.FailedTGAllocs) > 0 })
	})
	c.Await("a periodic launch", func() bool {
		launched, _, _ := c.API().Jobs().PrefixList("often/")
		return slices.ContainsFunc(launched, func(job *api.JobListStub) bool { return job.SubmitTime > swapped.UnixNano() })
	})
	launched, _, err := c.API().Jobs().PrefixList("yearly/")
	must.NoError(t, err)
	must.SliceEmpty(t, launched)
	server.Restart()
	c.mustHaveVariables(server, "before", "lock", "after", "drover")
	must.Eq(t, theirs, upstreamsServerFiles(t, dir))

	c.swapBack(server)
	c.acknowledged(server, "upstream-again")
	c.mustRefuse(server, "upstream has run here since", "repeat the takeover")
	c.swapBack(server)
	c.acknowledged(server, "upstream-again")
	c.takeOverAll()
	c.mustHaveVariables(server, "before", "lock", "after", "upstream-again")
	must.DirExists(t, filepath.Join(dir, "drover.old"))

	// The operator clears upstream's files away, and later recovers as on any other server.
	server.Kill()
	for path := range upstreamsServerFiles(t, dir) {
		must.NoError(t, os.Remove(path))
	}
	peers := filepath.Join(dir, "raft", "peers.json")
	for id, address := range voters {
		must.NoError(t, os.WriteFile(peers, fmt.Appendf(nil, `[{"id": %q, "address": %q}]`, id, address), 0o600))
	}
	server.Start()
	c.mustHaveVariables(server, "before", "lock", "after", "upstream-again")
	must.FileNotExists(t, peers)
}

func TestThreeServersAreSwappedOneByOne(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 3, ACLs: true, Config: quickVotes})
	voters, third := c.voterAddresses(), c.Leader()
	others := slices.DeleteFunc(c.Servers(), func(a *harness.Agent) bool { return a == third })
	first, second := others[0], others[1]
	c.acknowledged(third, "before")
	c.takeover()
	c.dropJoinAddresses()

	c.Await("the marker on every server", func() bool {
		listed, _, _ := first.API().Variables().List(&api.QueryOptions{AllowStale: true})
		return len(listed) == 2
	})
	began := time.Now()
	first.Kill()
	c.swap(first)
	awaited := fmt.Sprintf("Drover to be started on 1 of %s.global, %s.global", min(second.Name, third.Name), max(second.Name, third.Name))
	c.awaitLogged(first, awaited)
	refusal := make(chan error, 1)
	go func() {
		_, _, err := first.API().Jobs().List(nil)
		refusal <- err
	}()
	// Upstream goes on, and drops it as autopilot would.
	c.acknowledged(second, "meanwhile")
	for id, address := range voters {
		if address == first.RPCAddress() {
			must.NoError(t, third.API().Operator().RaftRemovePeerByID(id, nil))
		}
	}
	must.ErrorContains(t, <-refusal, awaited)
	stale, _, err := first.API().Variables().List(&api.QueryOptions{AllowStale: true})
	must.NoError(t, err)
	must.Len(t, 1, stale)
	first.Restart()
	last := c.acknowledged(third, "last")

	second.Signal(syscall.SIGTERM)
	second.Wait()
	c.swap(second)
	c.mustHaveVariables(first, "before", "meanwhile", "last")
	must.Greater(t, last, c.acknowledged(second, "drover"))
	first.Restart()
	second.Restart()
	c.acknowledged(first, "restarted")

	c.swap(third)
	must.Eq(t, voters, c.voterAddresses())
	for _, server := range c.Servers() {
		c.awaitLogged(server, "every server of upstream has been replaced")
		// For each port, it says that upstream calls at each of up to three starts, and then once a minute.
		most := 3 + int(time.Since(began).Minutes())
		must.LessEq(t, most, strings.Count(server.Log(), "refused a connection"))
		must.LessEq(t, most, strings.Count(server.Log(), "the sender is no Drover server"))
	}
	second.Kill()
	c.mustHaveVariables(third, "before", "meanwhile", "last", "drover", "restarted")
}

func TestServersThatLeaveAndMeetInConsul(t *testing.T) {
	t.Parallel()
	const configured, rotated = "cg8StVXbQJ0gPvMd9o7yrg==", "HS5lJ+XuTlYKWaeGYyG+/A=="
	consul := peer.StartConsul(t, "")
	c := startUpstream(t, harness.Layout{
		Servers: 3, TLS: true, ServerConfig: fmt.Sprintf("leave_on_interrupt = true\nserver { encrypt = %q }", configured),
		Config: quickVotes + consul.Config("auto_advertise = true\nserver_auto_join = true"),
	})
	voters, servers := c.voterAddresses(), c.Servers()
	c.acknowledged(servers[0], "before")
	c.takeover()
	c.dropJoinAddresses()
	advertised := func(server *harness.Agent) (ids []string) {
		for _, entry := range consul.Instances("nomad") {
			if entry.Service.Port == server.RPCPort {
				ids = append(ids, entry.Service.ID)
			}
		}
		return ids
	}

	c.swap(servers[0])
	c.awaitLogged(servers[0], "waiting to take over")
	c.Await("a new gossip key that the first server misses", func() bool {
		keys := servers[1].API().Agent()
		_, installErr := keys.InstallKey(rotated)
		_, useErr := keys.UseKey(rotated)
		_, removeErr := keys.RemoveKey(configured)
		return installErr == nil && useErr == nil && removeErr == nil
	})
	c.swap(servers[1])
	// The last one is now a cluster by itself.
	c.awaitLogged(servers[1], "Drover to be started on server3.global")
	c.acknowledged(servers[2], "alone")
	must.SliceEmpty(t, slices.Concat(advertised(servers[0]), advertised(servers[1])))

	theirs := advertised(servers[2])
	must.Len(t, 1, theirs)
	servers[2].Kill()
	c.swap(servers[2])
	c.mustHaveVariables(servers[0], "before", "alone")
	must.Eq(t, voters, c.voterAddresses())
	for _, server := range servers {
		c.Await("one entry for "+server.Name, func() bool { return len(advertised(server)) == 1 })
	}
	c.Await("Drover to have made the killed agent's entry its own", func() bool {
		entry, _, err := consul.Agent().Service(theirs[0], nil)
		return err == nil && entry.Meta["drover-region"] != ""
	})
	must.Eq(t, theirs, advertised(servers[2]))
	c.Await("all to gossip with the new key", func() bool {
		keys, err := c.API().Agent().ListKeys()
		return err == nil && len(keys.Keys) == 1 && keys.Keys[rotated] == len(servers)
	})
}

func TestAServerWithLaterWritesRefusesToJoin(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 3, Config: quickVotes})
	voters, servers := c.voterAddresses(), c.Servers()
	stays, returns, late := servers[0], servers[1], servers[2]
	c.acknowledged(stays, "before")
	c.takeover()
	c.swap(stays, returns)
	c.acknowledged(stays, "drover")

	c.swapBack(returns)
	c.acknowledged(late, "upstream-again")
	c.mustRefuse(late, "upstream ran on after Drover took over", "repeat the takeover")
	c.awaitLogged(stays, "a server cannot join")

	c.swapBack(late)
	c.acknowledged(late, "upstream-again")
	// Once upstream has dropped a server, it takes no snapshot until its next write.
	c.Await("upstream to drop the first server", func() bool {
		for id, address := range voters {
			if address == stays.RPCAddress() {
				_ = late.API().Operator().RaftRemovePeerByID(id, nil) // autopilot may have been first
			}
		}
		peers, err := late.API().Status().Peers()
		return err == nil && len(peers) == 2
	})
	result := c.migrate(late, "takeover")
	must.Zero(t, result.Code, must.Sprint(result))
	c.swap(returns, late)
	c.mustHaveVariables(late, "before", "upstream-again")
	// The first has run all along, with the state of the first takeover.
	peers, err := late.API().Status().Peers()
	must.NoError(t, err)
	must.SliceContainsAll(t, []string{returns.RPCAddress(), late.RPCAddress()}, peers)
	stays.Kill()
	must.NoError(t, os.RemoveAll(filepath.Join(stays.DataDir(), "server", "drover")))
	stays.Start()
	c.mustHaveVariables(stays, "before", "upstream-again")
	must.Eq(t, voters, c.voterAddresses())
}

func TestAServerThatMissedTheCommandJoins(t *testing.T) {
	t.Parallel()
	c := startUpstream(t, harness.Layout{Servers: 3, ACLs: true, Config: quickVotes})
	voters, leader := c.voterAddresses(), c.Leader()
	follower := c.Servers()[(slices.Index(c.Servers(), leader)+1)%3]
	c.acknowledged(leader, "before")
	c.Await("the root key on "+follower.Name, func() bool {
		_, _, err := follower.API().Variables().Read("before", &api.QueryOptions{AllowStale: true})
		return err == nil
	})
	follower.Kill()
	c.takeover()
	c.dropJoinAddresses()
	c.mustRefuse(follower, "no takeover has marked")

	c.swap(slices.DeleteFunc(c.Servers(), func(a *harness.Agent) bool { return a == follower })...)
	c.acknowledged(leader, "drover")
	follower.Start()
	c.mustHaveVariables(follower, "before", "drover")
	must.Eq(t, voters, c.voterAddresses())
}
