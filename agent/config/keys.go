package config

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
)

// rootKeys declares the top level of a file, and binds every key to its field in l.
func (l *loader) rootKeys() schema.Key {
	c := l.config
	return schema.Block(schema.Keys{
		"name":       schema.NonZero(&c.NodeName, schema.Line),
		"region":     schema.NonZero(&c.Region, schema.Line),
		"datacenter": schema.NonZero(&c.Datacenter, datacenter),
		"data_dir":   schema.NonZero(&c.DataDir, schema.Line),

		"bind_addr": schema.NonZero(&c.BindAddr, section.AddressTemplate),
		"addresses": l.endpointKeys(func(e *endpoint) schema.Key { return schema.NonZero(&e.bind, section.AddressTemplate) }),
		"advertise": l.endpointKeys(func(e *endpoint) schema.Key { return schema.NonZero(&e.advertise, section.AddressTemplate) }),
		"ports":     l.endpointKeys(func(e *endpoint) schema.Key { return schema.NonZero(&e.port, schema.Port) }),

		"log_level":            schema.NonZero(&c.LogLevel, logLevel),
		"log_json":             schema.NonZero(&c.LogJSON, schema.Bool),
		"log_include_location": schema.NonZero(&c.LogIncludeLocation, schema.Bool),
		"enable_debug":         schema.NonZero(&c.EnableDebug, schema.Bool),
		"leave_on_interrupt":   schema.NonZero(&c.LeaveOnInterrupt, schema.Bool),
		"leave_on_terminate":   schema.NonZero(&c.LeaveOnTerminate, schema.Bool),

		"disable_update_check":        alwaysTrue,
		"disable_anonymous_signature": alwaysTrue,
		"http_api_response_headers":   schema.Map(c.HTTPAPIResponseHeaders, checkHeader),
		"http_allowed_hosts":          schema.Append(&c.HTTPAllowedHosts, allowedHost),

		"server":    l.serverKeys(&c.Server),
		"autopilot": autopilotKeys(&c.Autopilot),
		"client":    l.clientKeys(&c.Client),
		"plugin":    schema.Labelled(l.pluginKeys),
	}.With(unsupportedRoot).With(l.sections.Root))
}

func (l *loader) endpointKeys(field func(*endpoint) schema.Key) schema.Key {
	return schema.Block(schema.Keys{"http": field(&l.http), "rpc": field(&l.rpc), "serf": field(&l.serf)})
}

func (l *loader) serverKeys(s *Server) schema.Key {
	return schema.Block(schema.Keys{
		"enabled":            schema.NonZero(&s.Enabled, schema.Bool),
		"data_dir":           schema.NonZero(&s.DataDir, schema.Line),
		"bootstrap_expect":   schema.NonZero(&s.BootstrapExpect, schema.Count),
		"encrypt":            schema.Override(&s.EncryptKey, gossipKey),
		"rejoin_after_leave": schema.NonZero(&s.RejoinAfterLeave, schema.Bool),

		"server_join":    schema.Block(joinKeys(&s.ServerJoin)),
		"start_join":     schema.Append(&l.deprecatedJoin.StartJoin, joinAddress),
		"retry_join":     schema.Append(&l.deprecatedJoin.RetryJoin, joinAddress),
		"retry_max":      schema.NonZero(&l.deprecatedJoin.RetryMaxAttempts, schema.Count),
		"retry_interval": schema.NonZero(&l.deprecatedJoin.RetryInterval, schema.Duration),

		"heartbeat_grace":           schema.NonZero(&s.HeartbeatGrace, schema.Duration),
		"min_heartbeat_ttl":         schema.NonZero(&s.MinHeartbeatTTL, schema.Duration),
		"max_heartbeats_per_second": schema.NonZero(&s.MaxHeartbeatsPerSecond, schema.Number),
		"failover_heartbeat_ttl":    schema.NonZero(&s.FailoverHeartbeatTTL, schema.Duration),

		"node_gc_threshold":       schema.Override(&s.NodeGCThreshold, schema.Duration),
		"job_gc_interval":         schema.Override(&s.JobGCInterval, schema.DurationAtLeast(time.Millisecond)),
		"job_gc_threshold":        schema.Override(&s.JobGCThreshold, schema.Duration),
		"eval_gc_threshold":       schema.Override(&s.EvalGCThreshold, schema.Duration),
		"batch_eval_gc_threshold": schema.Override(&s.BatchEvalGCThreshold, schema.Duration),
		"deployment_gc_threshold": schema.Override(&s.DeploymentGCThreshold, schema.Duration),

		"job_default_priority": schema.Override(&s.JobDefaultPriority, schema.Between(50, 32766)),
		"job_max_priority":     schema.Override(&s.JobMaxPriority, schema.Between(100, 32766)),
		"job_max_count":        schema.Override(&s.JobMaxCount, schema.Count),
		"job_max_source_size":  schema.Override(&s.JobMaxSourceSize, schema.ByteSize),
		"job_tracked_versions": schema.Override(&s.JobTrackedVersions, schema.PositiveCount),

		"enable_event_broker": schema.Override(&s.EnableEventBroker, schema.Bool),
		"event_buffer_size":   schema.Override(&s.EventBufferSize, schema.Count),

		"raft_protocol":           schema.Checked(raftProtocol),
		"raft_multiplier":         schema.Override(&s.RaftMultiplier, schema.Between(0, 10)),
		"raft_snapshot_threshold": schema.Override(&s.RaftSnapshotThreshold, schema.PositiveCount),
		"raft_snapshot_interval":  schema.Override(&s.RaftSnapshotInterval, schema.DurationAtLeast(5*time.Millisecond)),
		"raft_trailing_logs":      schema.Override(&s.RaftTrailingLogs, schema.PositiveCount),

		"num_schedulers": schema.Scalar(schema.Count, func(d *schema.Decoder, path string, n hcltree.Node, workers int) {
			if s.SchedulingPaused = workers == 0; workers > 0 {
				d.WarnAt(n.Pos, path, "only 0, which pauses scheduling, has an effect")
			}
		}),
		"default_scheduler_config": schedulerKeys(&s.DefaultSchedulerConfig),
	}.With(unsupportedServer).With(l.sections.Server))
}

func joinKeys(j *ServerJoin) schema.Keys {
	return schema.Keys{
		"start_join":     schema.Replace(&j.StartJoin, joinAddress),
		"retry_join":     schema.Replace(&j.RetryJoin, joinAddress),
		"retry_max":      schema.NonZero(&j.RetryMaxAttempts, schema.Count),
		"retry_interval": schema.NonZero(&j.RetryInterval, schema.Duration),
	}
}

// schedulerKeys resets every setting when a file has the block, as upstream
// does. That turns off system preemption, which is on without the block.
func schedulerKeys(s *api.SchedulerConfiguration) schema.Key {
	reset := func() { *s = api.SchedulerConfiguration{SchedulerAlgorithm: api.SchedulerAlgorithmBinpack} }
	return schema.OnPresent(reset, schema.OpenBlock(schema.Keys{
		"scheduler_algorithm":             schema.Override(&s.SchedulerAlgorithm, schema.OneOf(api.SchedulerAlgorithmBinpack, api.SchedulerAlgorithmSpread)),
		"memory_oversubscription_enabled": schema.Override(&s.MemoryOversubscriptionEnabled, schema.Bool),
		"reject_job_registration":         schema.Override(&s.RejectJobRegistration, schema.Bool),
		"pause_eval_broker":               schema.Override(&s.PauseEvalBroker, schema.Bool),
		"preemption_config": schema.OpenBlock(schema.Keys{
			"system_scheduler_enabled":   schema.Override(&s.PreemptionConfig.SystemSchedulerEnabled, schema.Bool),
			"sysbatch_scheduler_enabled": schema.Override(&s.PreemptionConfig.SysBatchSchedulerEnabled, schema.Bool),
			"batch_scheduler_enabled":    schema.Override(&s.PreemptionConfig.BatchSchedulerEnabled, schema.Bool),
			"service_scheduler_enabled":  schema.Override(&s.PreemptionConfig.ServiceSchedulerEnabled, schema.Bool),
		}),
	}))
}

func autopilotKeys(a *Autopilot) schema.Key {
	return schema.Block(schema.Keys{
		"cleanup_dead_servers":      schema.Override(&a.CleanupDeadServers, schema.Bool),
		"last_contact_threshold":    schema.NonZero(&a.LastContactThreshold, schema.Duration),
		"max_trailing_logs":         schema.NonZero(&a.MaxTrailingLogs, schema.Count),
		"min_quorum":                schema.NonZero(&a.MinQuorum, schema.Count),
		"server_stabilization_time": schema.NonZero(&a.ServerStabilizationTime, schema.Duration),
	}.With(unsupportedAutopilot))
}

func (l *loader) clientKeys(c *Client) schema.Key {
	return schema.Block(schema.Keys{
		"enabled":     schema.NonZero(&c.Enabled, schema.Bool),
		"state_dir":   schema.NonZero(&c.StateDir, schema.Line),
		"alloc_dir":   schema.NonZero(&c.AllocDir, schema.Line),
		"servers":     schema.Append(&c.Servers, joinAddress),
		"server_join": schema.Block(joinKeys(&c.ServerJoin)),

		"node_class":      schema.NonZero(&c.NodeClass, schema.Line),
		"node_pool":       schema.NonZero(&c.NodePool, nodePool),
		"meta":            schema.Map(c.Meta, section.CheckMeta),
		"options":         schema.Map(c.Options, checkOption),
		"no_host_uuid":    schema.Override(&c.NoHostUUID, schema.Bool),
		"node_max_allocs": schema.NonZero(&c.NodeMaxAllocs, schema.Count),

		"network_interface":        schema.NonZero(&c.NetworkInterface, section.AddressTemplate),
		"preferred_address_family": schema.NonZero(&c.PreferredAddressFamily, schema.OneOf("ipv4", "ipv6")),
		"host_network":             schema.Labelled(func(name string) schema.Key { return hostNetworkKeys(c, name) }),
		"min_dynamic_port":         schema.NonZero(&c.MinDynamicPort, schema.Port),
		"max_dynamic_port":         schema.NonZero(&c.MaxDynamicPort, schema.Port),

		"cpu_total_compute": schema.NonZero(&c.CPUTotalCompute, schema.Count),
		"memory_total_mb":   schema.NonZero(&c.MemoryTotalMB, schema.Count),
		"disk_total_mb":     schema.NonZero(&c.DiskTotalMB, schema.Count),
		"disk_free_mb":      schema.NonZero(&c.DiskFreeMB, schema.Count),
		"reservable_cores":  schema.Override(&c.ReservableCores, coreList),
		"reserved": schema.Block(schema.Keys{
			"cpu":            schema.NonZero(&c.Reserved.CPU, schema.Count),
			"memory":         schema.NonZero(&c.Reserved.MemoryMB, schema.Count),
			"disk":           schema.NonZero(&c.Reserved.DiskMB, schema.Count),
			"cores":          schema.Override(&c.Reserved.Cores, coreList),
			"reserved_ports": schema.Override(&c.Reserved.Ports, portList),
		}),
		"disable_remote_exec": schema.NonZero(&c.DisableRemoteExec, schema.Bool),
		"max_kill_timeout":    schema.Override(&c.MaxKillTimeout, schema.Duration),

		"gc_interval":              schema.NonZero(&c.GCInterval, schema.Duration),
		"gc_max_allocs":            schema.NonZero(&c.GCMaxAllocs, schema.Count),
		"gc_disk_usage_threshold":  schema.NonZero(&c.GCDiskUsageThreshold, schema.Number),
		"gc_inode_usage_threshold": schema.NonZero(&c.GCInodeUsageThreshold, schema.Number),
		"gc_parallel_destroys":     schema.NonZero(&c.GCParallelDestroys, schema.Count),

		"drain_on_shutdown": drainKeys(c),
	}.With(unsupportedClient).With(l.sections.Client))
}

// hostNetworkKeys replaces an earlier network of the same name.
func hostNetworkKeys(c *Client, name string) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		network := HostNetwork{Name: name}
		schema.OpenBlock(schema.Keys{
			"cidr":           schema.NonZero(&network.CIDR, cidr),
			"interface":      schema.NonZero(&network.Interface, section.AddressTemplate),
			"reserved_ports": schema.Override(&network.ReservedPorts, portList),
		})(d, path, values)
		c.HostNetworks = slices.DeleteFunc(c.HostNetworks, func(n HostNetwork) bool { return n.Name == name })
		if len(c.HostNetworks) == maxHostNetworks {
			d.FailAt(values[0].Pos, path, "there are more than %d host networks", maxHostNetworks)
			return
		}
		c.HostNetworks = append(c.HostNetworks, network)
	}
}

func drainKeys(c *Client) schema.Key {
	drain := &Drain{Deadline: time.Hour}
	return schema.OnPresent(func() { c.DrainOnShutdown = drain }, schema.OpenBlock(schema.Keys{
		"deadline":           schema.Override(&drain.Deadline, schema.Duration),
		"force":              schema.NonZero(&drain.Force, schema.Bool),
		"ignore_system_jobs": schema.NonZero(&drain.IgnoreSystemJobs, schema.Bool),
	}))
}

// pluginKeys lets a later config block replace an earlier one whole.
func (l *loader) pluginKeys(name string) schema.Key {
	if declared := l.sections.Plugins[name]; declared != nil {
		return declared
	}
	if name != "raw_exec" {
		return section.NoEffect
	}
	r := &l.config.RawExec
	reset := func() { *r, l.hasRawExecBlock = RawExec{}, true }
	return schema.OpenBlock(schema.Keys{
		"args": section.NoEffect,
		"config": schema.OnPresent(reset, schema.Block(schema.Keys{
			"enabled":          schema.Override(&r.Enabled, schema.Bool),
			"denied_envvars":   schema.Replace(&r.DeniedEnvvars, schema.Text),
			"denied_host_uids": schema.Override(&r.DeniedHostUIDs, idList),
			"denied_host_gids": schema.Override(&r.DeniedHostGIDs, idList),
		})),
	})
}
