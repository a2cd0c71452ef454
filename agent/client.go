package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/client"
	"github.com/drover/drover/client/allocdir"
	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/rawexec"
	"github.com/drover/drover/client/keeper"
	"github.com/drover/drover/client/store"
	"github.com/drover/drover/rpc"
)

const (
	defaultRPCPort = "4647"
	// devStopMargin is what a dev agent's tasks get to end in, beyond max_kill_timeout.
	devStopMargin = 30 * time.Second
)

func (a *agent) startClient() (err error) {
	settings := clientConfig(a.config)
	settings.Logger, settings.FetchDisk = a.logger.Named("client"), a.fetchDisk
	settings.Providers, settings.API = a.makeProviders, a
	if err := a.makeDevDirs(&settings); err != nil {
		return err
	}
	if err := checkUnused(settings); err != nil {
		return err
	}
	if settings.Drivers, err = a.startDrivers(settings.StateDir); err != nil {
		return err
	}
	a.connectClient(&settings)
	if a.client, err = client.New(settings); err != nil {
		return err
	}
	a.onClose(a.client.Shutdown)
	if a.server != nil {
		a.server.Core.SetLocalNode(a.client.NodeID(), a.client.Invoke)
	}
	if a.config.Dev {
		a.undo = append(a.undo, func() error {
			ctx, cancel := context.WithTimeout(context.Background(), settings.MaxKillTimeout+devStopMargin)
			defer cancel()
			return a.client.DestroyAll(ctx)
		})
	}
	return nil
}

// checkUnused refuses a running agent's state before the drivers reach its
// keeper, which they might replace or dismiss.
func checkUnused(settings client.Config) error {
	state, err := store.Open(settings.StateDir, !settings.Dev)
	if err != nil {
		return err
	}
	return state.Close()
}

// makeDevDirs gives a dev agent folders that go away with it.
func (a *agent) makeDevDirs(settings *client.Config) error {
	if settings.StateDir != "" && settings.AllocDir != "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "nomad-dev-")
	if err != nil {
		return err
	}
	a.undo = append(a.undo, allocdir.Dir(dir).Remove)
	settings.StateDir = cmp.Or(settings.StateDir, filepath.Join(dir, "client"))
	settings.AllocDir = cmp.Or(settings.AllocDir, filepath.Join(dir, "alloc"))
	// Tasks of other users must be able to reach their directories.
	return os.Chmod(dir, 0o711)
}

func (a *agent) startDrivers(stateDir string) ([]driver.Driver, error) {
	tasks, err := keeper.Open(keeper.Config{Dir: filepath.Join(stateDir, "keeper"), Logger: a.logger.Named("keeper")})
	if err != nil {
		return nil, err
	}
	a.undo = append(a.undo, tasks.Close)

	plugin := a.config.RawExec
	rawExec, err := rawexec.New(tasks, rawexec.Config{
		Enabled:        plugin.Enabled,
		DeniedEnvvars:  plugin.DeniedEnvvars,
		DeniedHostUIDs: formatIDRanges(plugin.DeniedHostUIDs),
		DeniedHostGIDs: formatIDRanges(plugin.DeniedHostGIDs),
	})
	if err != nil {
		return nil, err
	}
	drivers := []driver.Driver{rawExec}
	for _, build := range driverMakers {
		more, err := build(a, tasks, stateDir)
		if err != nil {
			return nil, err
		}
		drivers = append(drivers, more...)
	}
	return slices.DeleteFunc(drivers, func(d driver.Driver) bool { return !a.allowsDriver(d.Name()) }), nil
}

func (a *agent) allowsDriver(name string) bool {
	allow, deny := a.config.Client.DriverAllowlist, a.config.Client.DriverDenylist
	return (len(allow) == 0 || slices.Contains(allow, name)) && !slices.Contains(deny, name)
}

func formatIDRanges(ranges []config.IDRange) string {
	var parts []string
	for _, r := range ranges {
		parts = append(parts, fmt.Sprintf("%d-%d", r.First, r.Last))
	}
	return strings.Join(parts, ",")
}

// connectClient gives the client its own agent's server, or else the configured ones.
func (a *agent) connectClient(settings *client.Config) {
	if a.server != nil {
		settings.Servers = a.server.NodeService()
		return
	}
	var servers []string
	for _, address := range slices.Concat(a.config.Client.Servers, a.config.Client.ServerJoin.RetryJoin) {
		servers = append(servers, withDefaultPort(address, defaultRPCPort))
	}
	a.uplink = rpc.NewUplink(servers, a.rpcGuard().Dial(rpc.DialTCP), a, a.logger.Named("rpc"))
	a.onClose(a.uplink.Close)
	settings.Servers, settings.OnServers = a.uplink.NodeService(), a.uplink.SetServers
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
