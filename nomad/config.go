package nomad

import (
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/rpc"
)

// Config describes a server. Every field is needed; the agent's configuration
// holds the defaults.
type Config struct {
	Region     string
	Datacenter string
	Name       string
	Logger     hclog.Logger

	// Listener is the RPC port, which the server takes over. Peers reach it at Advertise.
	Listener  net.Listener
	Advertise string
	Dial      rpc.DialFunc

	// Consensus lacks its names, Layer, Ask and Logger, which the server fills in.
	// Without its Gossip the server opens no port of its own.
	Consensus consensus.Config

	Heartbeats HeartbeatConfig

	// Admission lacks its Region and MemoryOversubscription, likewise.
	Admission admit.Options
	// MaxSourceBytes is the largest job source that is stored.
	MaxSourceBytes int
	KeepVersions   int

	EnableEvents bool
	// EventBufferSize is how many writes the event stream can replay.
	EventBufferSize int

	ACL      ACLConfig
	Identity IdentityConfig
	Storage  StorageConfig

	GCInterval time.Duration
	Retention  control.Retention

	// SchedulingPaused keeps this server from scheduling while it leads.
	SchedulingPaused bool
	// Scheduler and Autopilot are the first settings of a new cluster.
	Scheduler api.SchedulerConfiguration
	Autopilot api.AutopilotConfiguration
}

// HeartbeatConfig says how soon a silent node counts as down.
type HeartbeatConfig struct {
	// MinTTL grows with the cluster so that heartbeats stay below MaxPerSecond.
	MinTTL       time.Duration
	MaxPerSecond float64
	// Grace is allowed on top of the TTL.
	Grace time.Duration
	// FailoverTTL is how long nodes have to find a new leader.
	FailoverTTL time.Duration
}
