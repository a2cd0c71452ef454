// Package config reads the agent's configuration from files and command-line
// flags, checks it, and resolves its addresses.
//
// Every key is declared once, as honoured, without effect (a warning) or refused
// (an error): in keys.go, in unsupported.go, or by a subject that sections.go lists.
// reference.txt describes each for the manual.
package config

import (
	"net/netip"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config/providers"
)

// Config is a complete configuration: defaults are applied, values are
// checked and addresses are resolved.
type Config struct {
	Dev   bool
	Files []string // in the order in which they were merged
	// Folders are those that -config names.
	Folders []string

	NodeName   string // the host name, unless configured
	Region     string
	Datacenter string
	DataDir    string // absolute; may be empty

	BindAddr  string // with its template evaluated
	Bind      Listeners
	Advertise Advertise
	// HTTPBindText is addresses.http, or else bind_addr, as written. Inspect sets it in place of Bind.
	HTTPBindText string

	LogLevel           string // TRACE, DEBUG, INFO, WARN, ERROR or OFF
	LogJSON            bool
	LogIncludeLocation bool
	Logs               Logs
	Telemetry          Telemetry
	EnableDebug        bool

	LeaveOnInterrupt bool
	LeaveOnTerminate bool

	HTTPAPIResponseHeaders map[string]string
	// HTTPAllowedHosts are more names for the HTTP port, in lower case. In them, * matches any text.
	HTTPAllowedHosts []string

	Server    Server
	Autopilot Autopilot
	Client    Client
	RawExec   RawExec

	ACL         ACL
	Artifact    providers.Artifact
	Consul      providers.Consul
	Connections Connections
	Containers  Containers
	CSI         providers.CSI
	Exec        Exec
	Identity    Identity
	Network     providers.Network
	Services    providers.Services
	Template    providers.Template
	TLS         TLS
	UI          UI
	Vault       providers.Vault
	Volumes     providers.Volumes
}

// Listeners holds the addresses to listen on.
type Listeners struct {
	HTTP []netip.AddrPort // at least one
	RPC  netip.AddrPort
	Serf netip.AddrPort
}

// Advertise holds the "host:port" addresses at which others reach this agent.
// A host is an IP address, or a name if the operator gave one. Serf is empty
// unless the server is enabled.
type Advertise struct {
	HTTP string
	RPC  string
	Serf string
}

// Server configures the server role.
type Server struct {
	Enabled bool

	// DataDir is the server's own folder. It is empty in dev mode, which
	// keeps state in memory.
	DataDir string

	BootstrapExpect  int
	EncryptKey       []byte `json:"-"` // decoded: 16, 24 or 32 bytes, or none
	ServerJoin       ServerJoin
	RejoinAfterLeave bool

	HeartbeatGrace         time.Duration
	MinHeartbeatTTL        time.Duration
	MaxHeartbeatsPerSecond float64
	FailoverHeartbeatTTL   time.Duration

	NodeGCThreshold       time.Duration
	JobGCInterval         time.Duration
	JobGCThreshold        time.Duration
	EvalGCThreshold       time.Duration
	BatchEvalGCThreshold  time.Duration
	DeploymentGCThreshold time.Duration

	JobDefaultPriority int
	JobMaxPriority     int
	JobMaxCount        int // 0 means no limit
	JobMaxSourceSize   int // bytes; 0 means that sources are not kept
	JobTrackedVersions int

	EnableEventBroker bool
	EventBufferSize   int

	RaftMultiplier        int
	RaftSnapshotThreshold int
	RaftSnapshotInterval  time.Duration
	RaftTrailingLogs      int

	SchedulingPaused       bool // num_schedulers = 0
	DefaultSchedulerConfig api.SchedulerConfiguration
}

// ServerJoin says how to find servers. An address may lack its port.
type ServerJoin struct {
	StartJoin        []string // servers only
	RetryJoin        []string
	RetryMaxAttempts int // 0 means no limit
	RetryInterval    time.Duration
}

// Autopilot holds the autopilot settings of a new cluster.
type Autopilot struct {
	CleanupDeadServers      bool
	LastContactThreshold    time.Duration
	MaxTrailingLogs         int
	MinQuorum               int
	ServerStabilizationTime time.Duration
}

// Client configures the client role.
type Client struct {
	Enabled bool

	// StateDir and AllocDir are empty only in dev mode, and then the agent
	// makes temporary folders.
	StateDir string
	AllocDir string

	Servers    []string // an address may lack its port
	ServerJoin ServerJoin

	NodeClass     string
	NodePool      string
	Meta          map[string]string
	NoHostUUID    bool
	NodeMaxAllocs int // 0 means no limit

	NetworkInterface       string // with its template evaluated; empty means detect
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

	// DisableRemoteExec refuses "alloc exec" and actions on this node.
	DisableRemoteExec bool

	GCInterval            time.Duration
	GCMaxAllocs           int
	GCDiskUsageThreshold  float64
	GCInodeUsageThreshold float64
	GCParallelDestroys    int

	DrainOnShutdown *Drain // nil means no drain

	// Options is the options map as given. The lists below come from it.
	Options            map[string]string
	DriverAllowlist    []string // empty allows every driver
	DriverDenylist     []string
	EnvDenylist        []string
	UserDenylist       []string
	UserCheckedDrivers []string
}

// Reserved is what a client keeps back from allocations. Lists are sorted.
type Reserved struct {
	CPU      int
	MemoryMB int
	DiskMB   int
	Cores    []uint16
	Ports    []int
}

// HostNetwork names some of a client's addresses. Templates are evaluated.
type HostNetwork struct {
	Name          string
	CIDR          string
	Interface     string
	ReservedPorts []int
}

// Drain describes the drain that a client starts when it leaves.
type Drain struct {
	Deadline         time.Duration
	Force            bool
	IgnoreSystemJobs bool
}

// RawExec configures the raw_exec driver.
type RawExec struct {
	Enabled        bool
	DeniedEnvvars  []string // names, in which * matches any text
	DeniedHostUIDs []IDRange
	DeniedHostGIDs []IDRange
}

// IDRange is an inclusive range of user or group IDs.
type IDRange struct {
	First, Last uint32
}
