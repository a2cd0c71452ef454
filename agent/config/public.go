package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/drover/drover/agent/config/providers"
	"github.com/drover/drover/version"
)

// Public is a JSON object with upstream's field names and value types.
type Public map[string]any

// Public returns the "config" member of /v1/agent/self. It holds the
// effective values, defaults included. Fields are listed by hand to keep secrets out.
func (c *Config) Public() Public {
	var httpHosts []string
	var httpPort uint16
	for _, addr := range c.Bind.HTTP {
		httpHosts, httpPort = append(httpHosts, addr.Addr().String()), addr.Port()
	}
	return Public{
		"DevMode":    c.Dev,
		"Files":      c.Files,
		"NodeName":   c.NodeName,
		"Region":     c.Region,
		"Datacenter": c.Datacenter,
		"DataDir":    c.DataDir,

		"BindAddr":       c.BindAddr,
		"Addresses":      Public{"HTTP": strings.Join(httpHosts, " "), "RPC": c.Bind.RPC.Addr(), "Serf": c.Bind.Serf.Addr()},
		"Ports":          Public{"HTTP": httpPort, "RPC": c.Bind.RPC.Port(), "Serf": c.Bind.Serf.Port()},
		"AdvertiseAddrs": c.Advertise,

		"LogLevel":                  c.LogLevel,
		"LogJson":                   c.LogJSON,
		"LogIncludeLocation":        c.LogIncludeLocation,
		"LeaveOnInt":                c.LeaveOnInterrupt,
		"LeaveOnTerm":               c.LeaveOnTerminate,
		"DisableUpdateCheck":        true,
		"DisableAnonymousSignature": true,
		"HTTPAPIResponseHeaders":    c.HTTPAPIResponseHeaders,
		"HTTPAllowedHosts":          c.HTTPAllowedHosts,

		"Server":    c.Server.public(),
		"Autopilot": c.Autopilot,
		"Client":    c.Client.public(),
		"Consuls":   []Public{publicConsul(&c.Consul)},
		"Plugins":   []Public{{"Name": "raw_exec", "Args": nil, "Config": c.RawExec.public()}},

		"ACL":       c.ACL,
		"TLSConfig": c.TLS.public(),
		"Limits":    c.Connections.public(),
		"UI":        c.UI,
		"Version": Public{
			"Version":           version.Compatible,
			"VersionPrerelease": "",
			"VersionMetadata":   strings.TrimPrefix(version.Full, version.Compatible+"+"),
			"Revision":          "",
		},
	}.withMonitoring(c)
}

func (s *Server) public() Public {
	var schedulers *int
	if s.SchedulingPaused {
		schedulers = new(0)
	}
	return Public{
		"Enabled":                s.Enabled,
		"DataDir":                s.DataDir,
		"BootstrapExpect":        s.BootstrapExpect,
		"ServerJoin":             s.ServerJoin,
		"RejoinAfterLeave":       s.RejoinAfterLeave,
		"HeartbeatGrace":         s.HeartbeatGrace,
		"MinHeartbeatTTL":        s.MinHeartbeatTTL,
		"MaxHeartbeatsPerSecond": s.MaxHeartbeatsPerSecond,
		"FailoverHeartbeatTTL":   s.FailoverHeartbeatTTL,
		"NodeGCThreshold":        s.NodeGCThreshold.String(),
		"JobGCInterval":          s.JobGCInterval.String(),
		"JobGCThreshold":         s.JobGCThreshold.String(),
		"EvalGCThreshold":        s.EvalGCThreshold.String(),
		"BatchEvalGCThreshold":   s.BatchEvalGCThreshold.String(),
		"DeploymentGCThreshold":  s.DeploymentGCThreshold.String(),
		"JobDefaultPriority":     s.JobDefaultPriority,
		"JobMaxPriority":         s.JobMaxPriority,
		"JobMaxCount":            s.JobMaxCount,
		"JobMaxSourceSize":       strconv.Itoa(s.JobMaxSourceSize),
		"JobTrackedVersions":     s.JobTrackedVersions,
		"EnableEventBroker":      s.EnableEventBroker,
		"EventBufferSize":        s.EventBufferSize,
		"RaftProtocol":           3,
		"RaftMultiplier":         s.RaftMultiplier,
		"RaftSnapshotThreshold":  s.RaftSnapshotThreshold,
		"RaftSnapshotInterval":   s.RaftSnapshotInterval.String(),
		"RaftTrailingLogs":       s.RaftTrailingLogs,
		"NumSchedulers":          schedulers,
		"DefaultSchedulerConfig": s.DefaultSchedulerConfig,
	}
}

func (c *Client) public() Public {
	var networks []Public
	for _, n := range c.HostNetworks {
		networks = append(networks, Public{
			"Name": n.Name, "CIDR": n.CIDR, "Interface": n.Interface, "ReservedPorts": formatMembers(n.ReservedPorts),
		})
	}
	var drain Public
	if d := c.DrainOnShutdown; d != nil {
		drain = Public{"Deadline": d.Deadline.String(), "Force": d.Force, "IgnoreSystemJobs": d.IgnoreSystemJobs}
	}
	return Public{
		"Enabled":                c.Enabled,
		"StateDir":               c.StateDir,
		"AllocDir":               c.AllocDir,
		"Servers":                c.Servers,
		"ServerJoin":             c.ServerJoin,
		"NodeClass":              c.NodeClass,
		"NodePool":               c.NodePool,
		"Meta":                   c.Meta,
		"Options":                publicOptions(c.Options),
		"NoHostUUID":             c.NoHostUUID,
		"NodeMaxAllocs":          c.NodeMaxAllocs,
		"NetworkInterface":       c.NetworkInterface,
		"PreferredAddressFamily": c.PreferredAddressFamily,
		"HostNetworks":           networks,
		"MinDynamicPort":         c.MinDynamicPort,
		"MaxDynamicPort":         c.MaxDynamicPort,
		"CpuCompute":             c.CPUTotalCompute,
		"MemoryMB":               c.MemoryTotalMB,
		"DiskTotalMB":            c.DiskTotalMB,
		"DiskFreeMB":             c.DiskFreeMB,
		"ReservableCores":        formatMembers(c.ReservableCores),
		"MaxKillTimeout":         c.MaxKillTimeout.String(),
		"GCInterval":             c.GCInterval,
		"GCMaxAllocs":            c.GCMaxAllocs,
		"GCDiskUsageThreshold":   c.GCDiskUsageThreshold,
		"GCInodeUsageThreshold":  c.GCInodeUsageThreshold,
		"GCParallelDestroys":     c.GCParallelDestroys,
		"Drain":                  drain,
		"Reserved": Public{
			"CPU":           c.Reserved.CPU,
			"MemoryMB":      c.Reserved.MemoryMB,
			"DiskMB":        c.Reserved.DiskMB,
			"Cores":         formatMembers(c.Reserved.Cores),
			"ReservedPorts": formatMembers(c.Reserved.Ports),
		},
	}
}

func (r *RawExec) public() Public {
	return Public{
		"enabled":          r.Enabled,
		"denied_envvars":   r.DeniedEnvvars,
		"denied_host_uids": formatRanges(r.DeniedHostUIDs),
		"denied_host_gids": formatRanges(r.DeniedHostGIDs),
	}
}

func formatMembers[T int | uint16](sorted []T) string {
	var runs []IDRange
	for _, member := range sorted {
		if n, last := uint32(member), len(runs)-1; last >= 0 && runs[last].Last+1 == n {
			runs[last].Last = n
		} else {
			runs = append(runs, IDRange{n, n})
		}
	}
	return formatRanges(runs)
}

func formatRanges(runs []IDRange) string {
	items := make([]string, len(runs))
	for i, r := range runs {
		items[i] = fmt.Sprint(r.First)
		if r.Last != r.First {
			items[i] += fmt.Sprint("-", r.Last)
		}
	}
	return strings.Join(items, ",")
}

// publicConsul is an element of "Consuls" in /v1/agent/self.
func publicConsul(c *providers.Consul) Public {
	hidden := func(secret string) string {
		if secret == "" {
			return ""
		}
		return "<redacted>"
	}
	shown := Public{
		"Name": "default", "Addr": c.Address, "Namespace": c.Namespace, "Timeout": c.Timeout,
		"Token": hidden(c.Token + c.TokenFile), "Auth": hidden(c.Auth),
		"EnableSSL": c.SSL, "VerifySSL": c.VerifySSL, "CAFile": c.CAFile, "CertFile": c.CertFile, "KeyFile": c.KeyFile,
		"AutoAdvertise": c.AutoAdvertise, "ChecksUseAdvertise": c.ChecksUseAdvertise, "Tags": c.Tags,
		"ServerRPCCheckName": c.Server.RPCCheckName, "ServerSerfCheckName": c.Server.SerfCheckName,
		"ServiceIdentityAuthMethod": c.ServiceAuthMethod, "TaskIdentityAuthMethod": c.TaskAuthMethod,
		"ServiceIdentity": c.ServiceIdentity, "TaskIdentity": c.TaskIdentity,
	}
	for name, role := range map[string]providers.ConsulRole{"Server": c.Server, "Client": c.Client} {
		shown[name+"ServiceName"], shown[name+"AutoJoin"], shown[name+"HTTPCheckName"] = role.ServiceName, role.AutoJoin, role.HTTPCheckName
		shown[name+"FailuresBeforeCritical"], shown[name+"FailuresBeforeWarning"] = role.FailuresBeforeCritical, role.FailuresBeforeWarning
	}
	return shown
}
