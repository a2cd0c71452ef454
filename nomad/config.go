package nomad

import (
	"net"

	"github.com/hashicorp/go-hclog"

	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/auth"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/consensus/election"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/keyring"
	"github.com/drover/drover/nomad/nodes"
	"github.com/drover/drover/nomad/planner"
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

	// Consensus lacks its names, Layer, Peering, ACLs, Ask and Logger, which the server fills in.
	// Without its Gossip the server opens no port of its own.
	Consensus consensus.Config
	// Takeover is nil unless the server was upstream's.
	Takeover *election.Election
	// Foreign is for the clients of nodes that are not swapped yet.
	Foreign rpc.Foreign

	EnableEvents bool
	// EventBufferSize is how many writes the event stream can replay.
	EventBufferSize int

	// The server fills in what these repeat: the region, the data directory, and
	// whether ACLs are on.
	Admin   admin.Config
	Auth    auth.Config
	Jobs    jobs.Config
	Keyring keyring.Config
	Nodes   nodes.Config
	Planner planner.Config
}

// fillShared copies the settings that several services need.
func (c *Config) fillShared() {
	c.Jobs.Admission.Region, c.Keyring.Region, c.Nodes.Region = c.Region, c.Region, c.Region
	c.Auth.DataDir, c.Nodes.ACLs = c.Consensus.Dir, c.Auth.Enabled
	c.Jobs.Identities = jobs.Identities{Vault: c.Keyring.Vault, ConsulTask: c.Keyring.ConsulTask, ConsulService: c.Keyring.ConsulService}
}
