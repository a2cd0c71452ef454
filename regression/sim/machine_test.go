package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/drover/drover/client"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/fake"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/provider/csi"
	"github.com/drover/drover/rpc"
)

const (
	machineCores = 24
	unmountGrace = 30 * sec
)

// machine is a node, whose processes and mounts outlive its agent.
type machine struct {
	w      *world
	name   string
	nodeID string
	kernel *fake.Driver

	memoryMB, boots int

	// agent is nil while it is down.
	agent atomic.Pointer[client.Client]
	// Only the scenario's goroutine uses these.
	uplink *rpc.Uplink
	socket *socket

	// The rest is under the world's lock.
	processes []*process
	// mounts holds what is published and staged, by its path on the host.
	mounts, staged map[string]*mount

	driverHung, eventsLost, pluginsHung, pluginsFail, checksFail bool
	// silenced is when the servers may not have heard the agent, and blinded when
	// the agent could not look at its tasks.
	silenced, blinded spells
	// givenUp is when the servers did not take the node for ready.
	givenUp spells
	// cutOffAt is set while nothing reaches or leaves a node that was in touch until then.
	cutOffAt time.Time
}

// spells counts the faults of one kind that are in force.
type spells struct {
	open    int
	lastEnd time.Time
}

func (s *spells) since(moment time.Time) bool { return s.open > 0 || s.lastEnd.After(moment) }

// follow keeps one spell open for as long as a condition holds.
func (s *spells) follow(holds bool) {
	if holds {
		s.open = 1
	} else if s.open > 0 {
		s.open, s.lastEnd = 0, time.Now()
	}
}

// begin notes a fault until end is called.
func (w *world) begin(kinds ...*spells) (end func()) {
	count := func(by int) {
		w.locked(func() {
			for _, s := range kinds {
				s.open, s.lastEnd = s.open+by, time.Now()
			}
		})
	}
	count(+1)
	return func() { count(-1) }
}

func newMachine(w *world, name string) *machine {
	return &machine{w: w, name: name, memoryMB: largeMachineMB, kernel: fake.New(driverName), mounts: map[string]*mount{}, staged: map[string]*mount{}}
}

func (m *machine) stateDir() string { return filepath.Join(m.w.dir, m.name, "client") }

func (m *machine) start() {
	if m.agent.Load() != nil {
		return
	}
	var addresses []string
	for _, s := range m.w.servers {
		addresses = append(addresses, s.address())
	}
	var agent *client.Client
	made := make(chan struct{})
	m.socket = &socket{network: m.w.network, host: m.name}
	m.uplink = rpc.NewUplink(addresses, m.socket.dial, rpc.Invoker(func(ctx context.Context, call *rpc.Invocation) (json.RawMessage, error) {
		<-made
		return agent.Invoke(ctx, call)
	}).Handler(), m.w.logger(m.name))

	config := client.Config{
		Dev: true, Name: m.name, BootID: fmt.Sprint("boot ", m.boots), StateDir: m.stateDir(), AllocDir: filepath.Join(m.w.dir, m.name, "alloc"),
		HostNetworks:   []client.HostNetwork{{Name: "default", CIDR: "127.0.0.1/32"}},
		MinDynamicPort: 20000, MaxDynamicPort: 20019,
		CPUTotalCompute: machineCores * 1000, MemoryTotalMB: m.memoryMB, DiskTotalMB: 100000, DiskFreeMB: 100000,
		GCDiskUsageThreshold: 100, GCInodeUsageThreshold: 100, GCMaxAllocs: 8,
		Drivers: []driver.Driver{machineDriver{m}}, Providers: m.providers, FetchDisk: m.fetchDisk,
		Servers: m.uplink.NodeService(), OnServers: m.uplink.SetServers, Logger: m.w.logger(m.name),
	}
	for core := range uint16(machineCores) {
		config.ReservableCores = append(config.ReservableCores, core)
	}
	agent, err := client.New(config)
	m.w.mustWork("starting "+m.name, err)
	close(made)
	if m.agent.Store(agent); m.nodeID == "" {
		m.w.locked(func() { m.nodeID = agent.NodeID() })
	}
}

func (m *machine) providers(node *provide.Node) ([]*provide.Provider, error) {
	manager, err := csi.New(node, csi.Config{UnmountGrace: unmountGrace, MaxKillTimeout: 30 * sec, Dial: m.dialPlugin})
	return []*provide.Provider{manager.Volumes(), manager.Plugins(), m.checks(node)}, err
}

// crash is kill -9: what the agent saves as it shuts down is undone.
func (m *machine) crash() {
	if m.agent.Load() == nil {
		return
	}
	synctest.Wait()
	database := filepath.Join(m.stateDir(), "drover-client.db")
	saved, err := os.ReadFile(database)
	m.w.mustWork("reading the state of "+m.name, err)
	m.socket.kill()
	m.agent.Swap(nil).Shutdown()
	m.uplink.Close()
	m.w.mustWork("restoring the state of "+m.name, os.WriteFile(database, saved, 0o600))
}

// powerOff also ends every process and mount. Volumes stay attached.
func (m *machine) powerOff() {
	m.crash()
	m.boots++
	m.w.locked(func() {
		m.kernel.Reboot()
		for _, p := range m.processes {
			p.rebooted = p.rebooted || !p.forgotten
			p.reap()
		}
		clear(m.mounts)
		clear(m.staged)
	})
}
