package crash

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

const (
	// longestFault outlasts an election, and a node's lease.
	longestFault = 5 * time.Second
	// roundsPerAudit lets most faults strike a cluster that is still recovering.
	roundsPerAudit = 20
	jobsPerRound   = 5
)

// Short leases and a short log make lost nodes and catching up from a snapshot common.
const restlessServers = `server {
  min_heartbeat_ttl       = "1s"
  heartbeat_grace         = "2s"
  failover_heartbeat_ttl  = "4s"
  raft_snapshot_threshold = 16
  raft_snapshot_interval  = "1s"
  raft_trailing_logs      = 4
  eval_gc_threshold       = "24h"
}`

func TestRoundsOfFaults(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Layout{Servers: 3, Clients: 3, Networked: true, ServerConfig: restlessServers})
	registers, ledger, work := newRegisters(), &ledger{}, startWork(t, c)
	load, jobs := newLoad(t), &ration{}
	for _, a := range c.Agents {
		load.repeat(200*time.Millisecond, a, registers.writer())
		load.repeat(2*time.Second, a, ledger.write)
		load.repeat(6*time.Second, a, jobs.of(work.dispatch))
		load.repeat(8*time.Second, a, jobs.of(work.redeploy))
	}

	random := rand.New(rand.NewPCG(*seed, 0))
	for n := 1; n <= *rounds; n++ {
		r := &round{cluster: c, random: rand.New(rand.NewPCG(*seed, uint64(n))), leader: c.Leader()}
		jobs.left.Store(jobsPerRound)
		faults[(n-1)%len(faults)](r)
		if n > len(faults) && random.IntN(2) == 0 {
			faults[random.IntN(len(faults))](r)
		}
		length := time.Duration(random.Int64N(int64(longestFault))).Round(time.Millisecond)
		if n <= 3 { // a short run must see elections too
			length = max(length, longestFault/2)
		}
		t.Logf("%s round %d, for %s: %s", time.Now().Format("15:04:05.000"), n, length, r)
		time.Sleep(length)
		r.repair()
		before := registers.successes()
		c.Await("writes to succeed again", func() bool { return registers.successes() > before+2 })

		if n%roundsPerAudit == 0 || n == *rounds {
			load.whileIdle(func() {
				c.AwaitReady()
				awaitNone(t, c, "each server to hold every write", func() (lost []string) {
					for _, server := range c.Servers() {
						lost = append(lost, ledger.missingFrom(server)...)
					}
					return lost
				})
				awaitNone(t, c, "the tasks to be as wanted", work.unsettled)
				must.Eq(t, nil, work.duplicates())
				must.NoError(t, registers.check(c))
			})
		}
	}
	t.Logf("%s; %d other writes; %s", registers, len(ledger.written.list()), work)
}

// awaitNone fails the test unless the list of problems becomes empty.
func awaitNone(t *testing.T, c *harness.Cluster, what string, list func() []string) {
	t.Helper()
	var problems []string
	if !c.Within(harness.Patience, func() bool {
		if problems = list(); len(problems) > 0 {
			time.Sleep(200 * time.Millisecond) // a listing is costly
		}
		return len(problems) == 0
	}) {
		t.Fatalf("waited for %s, but: %q", what, problems[:min(len(problems), 20)])
	}
}

// A restore really loses writes, and a restart and a second copy really run a task twice.
func TestChecksCanFail(t *testing.T) {
	t.Parallel()
	c := harness.Durable(t)
	agent, registers, ledger, work := c.Server(), newRegisters(), &ledger{}, startWork(t, c)
	checkAndSet := registers.writer()
	write := func() {
		ledger.write(t.Context(), agent)
		for range 2 * len(registerPaths) {
			checkAndSet(t.Context(), agent)
		}
	}
	write()
	c.MustRun("operator", "snapshot", "save", "before.snap")
	write()
	work.dispatch(t.Context(), agent)
	awaitNone(t, c, "the tasks to be as wanted", work.unsettled)
	must.SliceEmpty(t, ledger.missingFrom(agent))
	must.Eq(t, nil, work.duplicates())
	must.NoError(t, registers.check(c))

	c.MustRun("operator", "snapshot", "restore", "before.snap")
	must.Eq(t, ledger.written.list()[1:], ledger.missingFrom(agent))
	must.ErrorContains(t, registers.check(c), "not linearizable")
	must.SliceContainsFunc(t, work.unsettled(), "is gone", contains)

	name := services[0].name
	c.MustRun("alloc", "restart", c.AwaitAllocs(1, name, api.AllocClientStatusRunning)[0].ID)
	c.AwaitEvents(2, name, harness.Started)
	must.SliceContainsFunc(t, work.duplicates(), "started twice", contains)

	c.Submit(harness.OneTask("twin", "service", "", c.Probe(harness.Probe{Name: name})))
	c.AwaitEvents(3, name, harness.Started)
	must.SliceContainsFunc(t, work.duplicates(), "ran beside", contains)
	must.SliceContainsFunc(t, work.unsettled(), "processes of", contains)
}
