package sim

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/nodes"
	"github.com/drover/drover/rpc"
)

// server is a machine with a server's data directory.
type server struct {
	w    *world
	name string
	// agent is nil while it is down.
	agent  atomic.Pointer[nomad.Server]
	member atomic.Pointer[consensus.Member]
	socket *socket
	// unwatch ends the checks of this run's state.
	unwatch context.CancelFunc
}

func (s *server) address() string { return s.name + ":4647" }

func (s *server) start() {
	if s.agent.Load() != nil {
		return
	}
	w := s.w
	s.socket = &socket{network: w.network, host: s.name}
	agent, err := nomad.New(nomad.Config{
		Region: api.GlobalRegion, Datacenter: "dc1", Name: s.name, Logger: w.logger(s.name),
		Listener: s.socket.listen(), Advertise: s.address(), Dial: s.socket.dial,
		// So few entries are kept that a server which was away often needs a snapshot.
		Consensus: consensus.Config{
			Dir: filepath.Join(w.dir, s.name), BootstrapExpect: len(w.servers), Members: w.members,
			SnapshotThreshold: 50, SnapshotInterval: 20 * sec, TrailingLogs: 10,
		},
		Nodes: nodes.Config{Heartbeats: nodes.HeartbeatConfig{MinTTL: 10 * sec, MaxPerSecond: 50, Grace: 5 * sec, FailoverTTL: 20 * sec}},
		Jobs:  jobs.Config{Admission: admit.Options{DefaultPriority: 50, MaxPriority: 100, MaxCount: -1, FakeDriver: driverName}, KeepVersions: 3},
		Admin: admin.Config{
			GCInterval: time.Minute,
			Retention:  control.Retention{Jobs: time.Hour, Evals: time.Hour, BatchEvals: time.Hour, Deployments: time.Hour, Nodes: time.Hour},
			Scheduler:  api.SchedulerConfiguration{SchedulerAlgorithm: api.SchedulerAlgorithmBinpack},
			Autopilot:  api.AutopilotConfiguration{LastContactThreshold: sec, MaxTrailingLogs: 250, ServerStabilizationTime: 10 * sec},
		},
	})
	w.mustWork("starting "+s.name, err)
	s.member.Store(new(agent.Replica().Self()))
	agent.Start(rpc.Invoker(agent.Router().RelayToNode).Handler())
	s.agent.Store(agent)

	var ctx context.Context
	ctx, s.unwatch = context.WithCancel(context.Background())
	go w.watchState(ctx, agent.Store())
}

// crash takes the network first, so that nobody hears of the shutdown. Raft's
// files are as a kill would leave them, since each write to them is synced.
func (s *server) crash() {
	if agent := s.agent.Swap(nil); agent != nil {
		s.socket.kill()
		s.w.mustWork("stopping "+s.name, agent.Close())
		s.unwatch()
	}
}

// members stands in for gossip, which never gives a server up.
func (w *world) members() (all []consensus.Member) {
	for _, s := range w.servers {
		if member := s.member.Load(); member != nil {
			all = append(all, *member)
		}
	}
	return all
}

// leader returns a server that believes that it leads, or nil.
func (w *world) leader() (*server, *nomad.Server) {
	for _, s := range w.servers {
		if agent := s.agent.Load(); agent != nil && agent.Replica().Leadership().Local {
			return s, agent
		}
	}
	return nil, nil
}
