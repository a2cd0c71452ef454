package nomad_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/nodes"
	"github.com/drover/drover/nomad/state"
	"github.com/drover/drover/rpc"
	"github.com/drover/drover/rpc/rpctest"
)

const (
	serverAddress = "server:1"
	driverName    = "fake"
	nodeMemoryMB  = 1000
	sec           = time.Second
)

// cluster is a real server and real clients, on fake drivers and an in-memory
// network, in virtual time.
type cluster struct {
	t       *testing.T
	network *rpctest.Network
	began   time.Time
	dir     string
	server  *nomad.Server
	nodes   []*node

	// store is that of the latest server, for other goroutines.
	store atomic.Pointer[state.Store]

	mu    sync.Mutex
	story []string
}

type node struct {
	name, id string
	driver   *fake.Driver
	config   client.Config
	// client is nil while the agent is down.
	client *client.Client
	uplink *rpc.Uplink
	// outages are the times in which the server may not have heard the node.
	outages []period
}

// period has no end while it lasts.
type period struct{ from, to time.Time }

func (p period) overlaps(other period) bool {
	return (other.to.IsZero() || p.from.Before(other.to)) && (p.to.IsZero() || other.from.Before(p.to))
}

func inCluster(t *testing.T, nodes int, test func(*cluster)) {
	rpctest.Bubble(t, func(t *testing.T, network *rpctest.Network) {
		c := &cluster{t: t, network: network, began: time.Now(), dir: t.TempDir()}
		c.openServer()
		c.server.Start(http.NotFoundHandler())
		for i := range nodes {
			c.addNode(fmt.Sprintf("n%d", i))
		}
		defer c.close()
		pass(sec)
		test(c)
	})
}

func (c *cluster) close() {
	if c.t.Failed() {
		c.t.Logf("history:\n%s\nstate:\n%s", strings.Join(c.story, "\n"), c.describe())
	}
	c.network.Heal()
	for _, n := range c.nodes {
		c.stopClient(n)
		n.driver.Reboot()
	}
	must.NoError(c.t, c.server.Close())
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// note adds a line to what a failed test prints.
func (c *cluster) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.story = append(c.story, fmt.Sprintf("%7.2f ", time.Since(c.began).Seconds())+fmt.Sprintf(format, args...))
}

func (c *cluster) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "panic") {
		c.t.Errorf("%s", line)
	}
	c.note("log: %s", strings.TrimSpace(string(line)))
	return len(line), nil
}

func (c *cluster) logger(name string) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: name, Output: c, Level: hclog.Error, DisableTime: true})
}

func (c *cluster) view() *state.View { return c.store.Load().View() }

func (c *cluster) openServer() {
	var err error
	c.server, err = nomad.New(nomad.Config{
		Region: api.GlobalRegion, Datacenter: "dc1", Name: "server", Logger: c.logger("server"),
		Listener: c.network.Listen(serverAddress), Advertise: serverAddress, Dial: c.network.Dialer(serverAddress),
		Consensus:    consensus.Config{Dir: c.dir, BootstrapExpect: 1, SnapshotThreshold: 100, SnapshotInterval: time.Minute},
		Nodes:        nodes.Config{Heartbeats: nodes.HeartbeatConfig{MinTTL: 10 * sec, MaxPerSecond: 50, Grace: 5 * sec, FailoverTTL: 20 * sec}},
		Jobs:         jobs.Config{Admission: admit.Options{DefaultPriority: 50, MaxPriority: 100, MaxCount: -1, FakeDriver: driverName}, KeepVersions: 3},
		EnableEvents: true, EventBufferSize: 10,
		Admin: admin.Config{
			GCInterval: time.Minute,
			Retention:  control.Retention{Jobs: time.Hour, Evals: time.Hour, BatchEvals: time.Hour, Deployments: time.Hour, Nodes: time.Hour},
			Scheduler: api.SchedulerConfiguration{
				SchedulerAlgorithm: api.SchedulerAlgorithmBinpack,
				PreemptionConfig:   api.PreemptionConfig{SystemSchedulerEnabled: true, ServiceSchedulerEnabled: true},
			},
		},
	})
	must.NoError(c.t, err)
	c.store.Store(c.server.Store())
}

// restartServer also checks that the log, applied again, gives the same state.
func (c *cluster) restartServer(downFor time.Duration) {
	must.NoError(c.t, c.server.Close())
	before := c.view()
	time.Sleep(downFor)
	c.openServer()
	pass(sec)
	// The last write may have been logged without being applied.
	if after := c.view(); after.AppliedIndex() <= before.AppliedIndex() {
		must.Eq(c.t, c.dump(before), c.dump(after))
	}
	c.server.Start(http.NotFoundHandler())
	synctest.Wait()
}

func (c *cluster) dump(view *state.View) string {
	rows := []any{
		view.CapacityIndex(), slices.Collect(view.AllocsByPrefix("")),
		slices.Collect(view.EvalsByPrefix("")), slices.Collect(view.DeploymentsByPrefix("")),
	}
	for _, n := range view.Nodes() {
		usage := view.Usage(n.ID)
		rows = append(rows, n, usage.Amounts[model.AllocSlots], usage.Amounts[model.MemoryMB], len(usage.Tokens[model.TokenPort]))
	}
	for job := range view.JobsByPrefix(api.DefaultNamespace, "") {
		rows = append(rows, view.JobVersions(job.JobKey), view.JobSummary(job.JobKey))
	}
	text, err := json.MarshalIndent(rows, "", " ")
	must.NoError(c.t, err)
	return string(text)
}

func (c *cluster) addNode(name string) {
	n := &node{name: name, driver: fake.New(driverName)}
	// Calls that take time leave room for races.
	n.driver.Intercept(func(_ context.Context, call fake.Call) error {
		if call.Method == "Start" || call.Method == "Destroy" {
			time.Sleep(time.Duration(rand.IntN(3)) * 100 * time.Millisecond)
		}
		return nil
	})
	n.config = client.Config{
		Dev: true, Name: name, StateDir: c.t.TempDir(), AllocDir: c.t.TempDir(),
		HostNetworks:    []client.HostNetwork{{Name: "default", CIDR: "127.0.0.1/32"}},
		CPUTotalCompute: 100000, MemoryTotalMB: nodeMemoryMB, DiskTotalMB: 100000, DiskFreeMB: 100000,
		GCDiskUsageThreshold: 100, GCInodeUsageThreshold: 100, GCMaxAllocs: 6,
		Drivers: []driver.Driver{n.driver}, Logger: c.logger(name),
	}
	c.nodes = append(c.nodes, n)
	c.startClient(n)
	n.id = n.client.NodeID()
}

func (c *cluster) startClient(n *node) {
	if n.client != nil {
		return
	}
	n.uplink = rpc.NewUplink([]string{serverAddress}, c.network.Dialer(n.name), http.NotFoundHandler(), hclog.NewNullLogger())
	n.config.Servers = n.uplink.NodeService()
	var err error
	n.client, err = client.New(n.config)
	must.NoError(c.t, err)
}

// stopClient leaves the node's tasks running.
func (c *cluster) stopClient(n *node) {
	if n.client != nil {
		n.client.Shutdown()
		n.uplink.Close()
		n.client = nil
		n.beginOutage()
	}
}

func (c *cluster) cut(n *node) {
	// Yamux holds a mutex while half a frame is missing, which would stop the clock.
	synctest.Wait()
	c.network.Cut(n.name, serverAddress)
	n.beginOutage()
}

func (n *node) beginOutage() { n.outages = append(n.outages, period{from: time.Now()}) }

// mend ends every partition and starts every agent.
func (c *cluster) mend() {
	c.network.Heal()
	for _, n := range c.nodes {
		c.startClient(n)
		for i := range n.outages {
			if n.outages[i].to.IsZero() {
				n.outages[i].to = time.Now()
			}
		}
	}
}

func (n *node) running() []fake.Process {
	return slices.DeleteFunc(n.driver.Processes(), func(p fake.Process) bool { return p.State != driver.Running })
}
