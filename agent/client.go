package agent

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/handover"
	"github.com/drover/drover/rpc"
)

const (
	defaultRPCPort = "4647"
	// devStopMargin is how long a dev agent waits for its tasks to end, beyond max_kill_timeout.
	devStopMargin = 30 * time.Second
)

func (a *agent) startClient(legacy *clientLegacy, takeoverID string) (err error) {
	settings := clientConfig(a.config)
	settings.Logger, settings.FetchDisk = a.logger.Named("client"), a.fetchDisk
	settings.Providers, settings.API = a.makeProviders, a
	if dir := a.config.Client.StateDir; dir != "" {
		settings.ReadUpstream = func() (*handover.Node, error) { return readUpstream(dir) }
	}
	if err := a.makeDevDirs(&settings); err != nil {
		return err
	}
	if err := legacy.begin(takeoverID, &settings); err != nil {
		return err
	}
	if err := checkUnused(settings); err != nil {
		return err
	}
	if settings.Drivers, err = a.startDrivers(settings.StateDir); err != nil {
		return err
	}
	if settings.Servers = nodeService(a); a.uplink != nil {
		settings.OnServers = a.uplink.SetServers
	}
	if a.client, err = client.New(settings); err != nil {
		return err
	}
	a.onClose(a.client.Shutdown)
	if a.server != nil {
		a.server.Core.SetLocalNode(a.client.NodeID(), a.client.Invoke)
	}
	if a.config.Dev {
		a.closers = append(a.closers, func() error {
			ctx, cancel := context.WithTimeout(context.Background(), settings.MaxKillTimeout+devStopMargin)
			defer cancel()
			return a.client.DestroyAll(ctx)
		})
	}
	return nil
}

// nodeService is the agent's own server, or else the configured ones.
func nodeService(a *agent) rpc.NodeService {
	if a.server != nil {
		return a.server.NodeService()
	}
	return a.uplink.NodeService()
}

// connectClient makes the uplink of an agent that has no server.
func (a *agent) connectClient() {
	if a.server != nil {
		return
	}
	var servers []string
	for _, address := range slices.Concat(a.config.Client.Servers, a.config.Client.ServerJoin.RetryJoin) {
		servers = append(servers, withDefaultPort(address, defaultRPCPort))
	}
	a.uplink = rpc.NewUplink(servers, a.rpcGuard().Dial(rpc.DialTCP), a, a.logger.Named("rpc"))
	a.onClose(a.uplink.Close)
}

func withDefaultPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), port)
}

func clientConfig(agent *config.Config) client.Config {
	c := agent.Client
	settings := client.Config{
		Dev:         agent.Dev,
		StateDir:    c.StateDir,
		AllocDir:    c.AllocDir,
		Region:      agent.Region,
		Name:        agent.NodeName,
		Datacenter:  agent.Datacenter,
		Pool:        c.NodePool,
		Class:       c.NodeClass,
		HTTPAddr:    agent.Advertise.HTTP,
		HTTPS:       agent.TLS.HTTP,
		Meta:        c.Meta,
		UseHostUUID: !c.NoHostUUID,
		MaxAllocs:   c.NodeMaxAllocs,

		NetworkInterface:       c.NetworkInterface,
		PreferredAddressFamily: c.PreferredAddressFamily,
		MinDynamicPort:         c.MinDynamicPort,
		MaxDynamicPort:         c.MaxDynamicPort,

		CPUTotalCompute: c.CPUTotalCompute,
		MemoryTotalMB:   c.MemoryTotalMB,
		DiskTotalMB:     c.DiskTotalMB,
		DiskFreeMB:      c.DiskFreeMB,
		ReservableCores: c.ReservableCores,
		Reserved:        client.Reserved(c.Reserved),

		MaxExecSessions:    agent.Connections.MaxExecSessions,
		MaxKillTimeout:     c.MaxKillTimeout,
		EnvDenylist:        c.EnvDenylist,
		UserDenylist:       c.UserDenylist,
		UserCheckedDrivers: c.UserCheckedDrivers,

		GCInterval:            c.GCInterval,
		GCMaxAllocs:           c.GCMaxAllocs,
		GCDiskUsageThreshold:  c.GCDiskUsageThreshold,
		GCInodeUsageThreshold: c.GCInodeUsageThreshold,
		GCParallelDestroys:    c.GCParallelDestroys,
	}
	for _, network := range c.HostNetworks {
		settings.HostNetworks = append(settings.HostNetworks, client.HostNetwork(network))
	}
	return settings
}
