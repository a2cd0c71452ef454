package client

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/fingerprint"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/client/provide"
	"github.com/drover/drover/client/runner"
	"github.com/drover/drover/rpc"
)

// Config is all that a client needs. Zero values mean upstream's defaults,
// except that an empty list denies nothing.
type Config struct {
	// Dev skips fsync.
	Dev      bool
	StateDir string
	AllocDir string

	Region     string
	Name       string
	Datacenter string
	Pool       string
	Class      string
	HTTPAddr   string
	HTTPS      bool // whether HTTPAddr speaks TLS
	Meta       map[string]string
	// MaxExecSessions bounds the commands that users run beside tasks at once. 0 is no limit.
	MaxExecSessions int
	// UseHostUUID derives a new node's ID from the machine: no_host_uuid = false.
	UseHostUUID bool
	MaxAllocs   int
	// BootID, if set, replaces the machine's own, by which the client tells that it has rebooted.
	BootID string

	NetworkInterface       string // empty means that of the default route
	PreferredAddressFamily string // "ipv4", "ipv6" or empty
	HostNetworks           []HostNetwork
	MinDynamicPort         int
	MaxDynamicPort         int

	// These replace what the client measures, unless they are zero.
	CPUTotalCompute int
	MemoryTotalMB   int
	DiskTotalMB     int
	DiskFreeMB      int
	ReservableCores []uint16

	Reserved       Reserved
	MaxKillTimeout time.Duration

	// EnvDenylist names variables of the agent that tasks do not inherit.
	EnvDenylist []string
	// UserDenylist names users that tasks of the UserCheckedDrivers may not ask for.
	UserDenylist       []string
	UserCheckedDrivers []string

	GCInterval            time.Duration
	GCMaxAllocs           int
	GCDiskUsageThreshold  float64 // percent
	GCInodeUsageThreshold float64 // percent
	GCParallelDestroys    int

	// Inherited is what upstream's client left in StateDir, unless all of it has been adopted.
	// OnAdopted is called once that is so, and saved.
	Inherited *handover.Node
	OnAdopted func()
	// ReadUpstream, if set, reads the same for a rollback. It returns nil if upstream left nothing.
	ReadUpstream func() (*handover.Node, error)

	Drivers []driver.Driver
	// Providers, if set, returns them in the order of acquiring.
	Providers func(*provide.Node) ([]*provide.Provider, error)
	// API serves the agent's HTTP routes to tasks and templates.
	API     http.Handler
	Servers rpc.NodeService
	// FetchDisk gets the data of a migrating allocation from another node.
	FetchDisk runner.FetchDisk
	// OnServers, if set, is told the servers' RPC addresses when they change.
	OnServers func([]string)
	Logger    hclog.Logger
}

// Reserved is what a client keeps back from allocations.
type Reserved struct {
	CPU      int
	MemoryMB int
	DiskMB   int
	Cores    []uint16
	Ports    []int
}

// HostNetwork names some of a client's addresses.
type HostNetwork = fingerprint.HostNetwork

func (c Config) withDefaults() Config {
	c.Region = cmp.Or(c.Region, api.GlobalRegion)
	c.Datacenter = cmp.Or(c.Datacenter, "dc1")
	c.Pool = cmp.Or(c.Pool, api.NodePoolDefault)
	c.MinDynamicPort = cmp.Or(c.MinDynamicPort, 20000)
	c.MaxDynamicPort = cmp.Or(c.MaxDynamicPort, 32000)
	c.MaxKillTimeout = cmp.Or(c.MaxKillTimeout, 30*time.Second)
	c.GCInterval = cmp.Or(c.GCInterval, time.Minute)
	c.GCMaxAllocs = cmp.Or(c.GCMaxAllocs, 50)
	c.GCDiskUsageThreshold = cmp.Or(c.GCDiskUsageThreshold, 80)
	c.GCInodeUsageThreshold = cmp.Or(c.GCInodeUsageThreshold, 70)
	c.GCParallelDestroys = cmp.Or(c.GCParallelDestroys, 2)
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.OnServers == nil {
		c.OnServers = func([]string) {}
	}
	return c
}
