package agent

import (
	"cmp"
	"fmt"
	"net"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/jobspec/admit"
	"github.com/drover/drover/nomad"
	"github.com/drover/drover/nomad/admin"
	"github.com/drover/drover/nomad/auth"
	"github.com/drover/drover/nomad/consensus"
	"github.com/drover/drover/nomad/control"
	"github.com/drover/drover/nomad/jobs"
	"github.com/drover/drover/nomad/keyring"
	"github.com/drover/drover/nomad/nodes"
	"github.com/drover/drover/nomad/planner"
	"github.com/drover/drover/nomad/upstream"
	"github.com/drover/drover/rpc"
)

func (a *agent) startServer() (err error) {
	settings := ServerConfig(a.config)
	settings.Logger = a.logger.Named("nomad")
	settings.Consensus.Gossip = &consensus.GossipConfig{
		Bind:             a.config.Bind.Serf,
		Advertise:        a.config.Advertise.Serf,
		Key:              a.config.Server.EncryptKey,
		RejoinAfterLeave: a.config.Server.RejoinAfterLeave,
	}
	guard := a.rpcGuard()
	settings.Dial = guard.Dial(settings.Dial)
	if own := a.config.Server; own.DataDir != "" {
		if settings.Takeover, err = nomad.OpenTakeover(settings, upstreamServer{own.DataDir, own.JobTrackedVersions, a.config.ACL.Enabled}); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", a.config.Bind.RPC.String())
	if err != nil {
		return fmt.Errorf("opening the RPC port: %w", err)
	}
	settings.Listener = guard.Listen(listener, settings.Logger.Named("rpc"))
	if a.server, err = nomad.New(settings); err != nil {
		return err
	}
	a.closers = append(a.closers, a.server.Close)
	a.server.Start(a)
	failOn := func(fatal <-chan error) {
		select {
		case err := <-fatal:
			a.fail(err)
		case <-a.ctx.Done():
		}
	}
	go failOn(a.server.Replica().Fatal())
	if settings.Takeover != nil {
		if err := settings.Takeover.Check(); err != nil {
			return err
		}
		go failOn(settings.Takeover.Fatal())
	}
	if awaitsSwaps(settings.Takeover) {
		go a.joinAmidSwaps()
		return nil
	}
	return a.joinServers(a.config.Server.ServerJoin)
}

// ServerConfig is the server's part of c, without its Listener, Gossip and Logger.
func ServerConfig(c *config.Config) nomad.Config {
	s := c.Server
	return nomad.Config{
		Region:     c.Region,
		Datacenter: c.Datacenter,
		Name:       c.NodeName,
		Advertise:  c.Advertise.RPC,
		Dial:       rpc.DialTCP,
		Foreign:    rpc.Foreign{TLS: upstream.OpensTLS, Session: upstream.OpensSession, HeldCalls: upstream.PatientCalls},
		Consensus: consensus.Config{
			Dir:               s.DataDir,
			BootstrapExpect:   s.BootstrapExpect,
			Multiplier:        s.RaftMultiplier,
			SnapshotThreshold: uint64(s.RaftSnapshotThreshold),
			SnapshotInterval:  s.RaftSnapshotInterval,
			TrailingLogs:      uint64(s.RaftTrailingLogs),
		},
		EnableEvents:    s.EnableEventBroker,
		EventBufferSize: s.EventBufferSize,
		Admin: admin.Config{
			GCInterval: s.JobGCInterval,
			Retention: control.Retention{
				Jobs:        s.JobGCThreshold,
				Evals:       s.EvalGCThreshold,
				BatchEvals:  s.BatchEvalGCThreshold,
				Deployments: s.DeploymentGCThreshold,
				Nodes:       s.NodeGCThreshold,
			},
			Scheduler: s.DefaultSchedulerConfig,
			Autopilot: api.AutopilotConfiguration{
				CleanupDeadServers:      c.Autopilot.CleanupDeadServers,
				LastContactThreshold:    c.Autopilot.LastContactThreshold,
				MaxTrailingLogs:         uint64(c.Autopilot.MaxTrailingLogs),
				MinQuorum:               uint(c.Autopilot.MinQuorum),
				ServerStabilizationTime: c.Autopilot.ServerStabilizationTime,
			},
		},
		Auth: auth.Config{
			Enabled:     c.ACL.Enabled,
			MinTTL:      c.ACL.TokenMinExpirationTTL,
			MaxTTL:      c.ACL.TokenMaxExpirationTTL,
			KeepExpired: c.ACL.TokenGCThreshold,
		},
		Jobs: jobs.Config{
			Admission:      admit.Options{DefaultPriority: s.JobDefaultPriority, MaxPriority: s.JobMaxPriority, MaxCount: cmp.Or(s.JobMaxCount, -1)},
			MaxSourceBytes: s.JobMaxSourceSize,
			KeepVersions:   s.JobTrackedVersions,
			Implied:        upstream.ImpliedConstraints,
		},
		Keyring: keyring.Config{
			Issuer:        c.Identity.OIDCIssuer,
			RotateAfter:   c.Identity.RootKeyRotationThreshold,
			KeepFor:       c.Identity.RootKeyGCThreshold,
			GCInterval:    c.Identity.RootKeyGCInterval,
			Vault:         c.Vault.DefaultIdentity,
			VaultClaims:   c.Vault.ExtraClaims,
			ConsulTask:    c.Consul.TaskIdentity,
			ConsulService: c.Consul.ServiceIdentity,
		},
		Nodes: nodes.Config{Heartbeats: nodes.HeartbeatConfig{
			MinTTL:       s.MinHeartbeatTTL,
			MaxPerSecond: s.MaxHeartbeatsPerSecond,
			Grace:        s.HeartbeatGrace,
			FailoverTTL:  s.FailoverHeartbeatTTL,
		}},
		Planner: planner.Config{Paused: s.SchedulingPaused},
	}
}
