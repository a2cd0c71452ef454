package config

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// rootKeys binds every honoured key to its place in l.
func (l *loader) rootKeys() key {
	c := l.config
	return block(keys{
		"name":       setting(&c.NodeName, line),
		"region":     setting(&c.Region, line),
		"datacenter": setting(&c.Datacenter, datacenter),
		"data_dir":   setting(&c.DataDir, line),

		"bind_addr": setting(&c.BindAddr, addressTemplate),
		"addresses": l.endpointKeys(func(e *endpoint) key { return setting(&e.bind, addressTemplate) }),
		"advertise": l.endpointKeys(func(e *endpoint) key { return setting(&e.advertise, addressTemplate) }),
		"ports":     l.endpointKeys(func(e *endpoint) key { return setting(&e.port, port) }),

		"log_level":            setting(&c.LogLevel, logLevel),
		"log_json":             setting(&c.LogJSON, boolean),
		"log_include_location": setting(&c.LogIncludeLocation, boolean),
		"leave_on_interrupt":   setting(&c.LeaveOnInterrupt, boolean),
		"leave_on_terminate":   setting(&c.LeaveOnTerminate, boolean),

		"disable_update_check":        alwaysTrue,
		"disable_anonymous_signature": alwaysTrue,
		"http_api_response_headers":   mapping(c.HTTPAPIResponseHeaders, checkHeader),

		"server":    l.serverKeys(&c.Server),
		"autopilot": autopilotKeys(&c.Autopilot),
		"client":    l.clientKeys(&c.Client),
		"plugin":    labelled(l.pluginKeys),
	}.with(unsupportedRoot).with(l.sectionKeys(inRoot)))
}

func (l *loader) endpointKeys(field func(*endpoint) key) key {
	return block(keys{"http": field(&l.http), "rpc": field(&l.rpc), "serf": field(&l.serf)})
}

func (l *loader) serverKeys(s *Server) key {
	return block(keys{
		"enabled":            setting(&s.Enabled, boolean),
		"data_dir":           setting(&s.DataDir, line),
		"bootstrap_expect":   setting(&s.BootstrapExpect, count),
		"encrypt":            override(&s.EncryptKey, gossipKey),
		"rejoin_after_leave": setting(&s.RejoinAfterLeave, boolean),

		"server_join":    block(joinKeys(&s.ServerJoin)),
		"start_join":     appended(&l.flatJoin.StartJoin, joinAddress),
		"retry_join":     appended(&l.flatJoin.RetryJoin, joinAddress),
		"retry_max":      setting(&l.flatJoin.RetryMaxAttempts, count),
		"retry_interval": setting(&l.flatJoin.RetryInterval, duration),

		"heartbeat_grace":           setting(&s.HeartbeatGrace, duration),
		"min_heartbeat_ttl":         setting(&s.MinHeartbeatTTL, duration),
		"max_heartbeats_per_second": setting(&s.MaxHeartbeatsPerSecond, number),
		"failover_heartbeat_ttl":    setting(&s.FailoverHeartbeatTTL, duration),

		"node_gc_threshold":       override(&s.NodeGCThreshold, duration),
		"job_gc_interval":         override(&s.JobGCInterval, durationFrom(time.Millisecond)),
		"job_gc_threshold":        override(&s.JobGCThreshold, duration),
		"eval_gc_threshold":       override(&s.EvalGCThreshold, duration),
		"batch_eval_gc_threshold": override(&s.BatchEvalGCThreshold, duration),
		"deployment_gc_threshold": override(&s.DeploymentGCThreshold, duration),

		"job_default_priority": override(&s.JobDefaultPriority, between(50, 32766)),
		"job_max_priority":     override(&s.JobMaxPriority, between(100, 32766)),
		"job_max_count":        override(&s.JobMaxCount, count),
		"job_max_source_size":  override(&s.JobMaxSourceSize, byteSize),
		"job_tracked_versions": override(&s.JobTrackedVersions, positiveCount),

		"enable_event_broker": override(&s.EnableEventBroker, boolean),
		"event_buffer_size":   override(&s.EventBufferSize, count),

		"raft_protocol":           checked(raftProtocol),
		"raft_multiplier":         override(&s.RaftMultiplier, between(0, 10)),
		"raft_snapshot_threshold": override(&s.RaftSnapshotThreshold, positiveCount),
		"raft_snapshot_interval":  override(&s.RaftSnapshotInterval, durationFrom(5*time.Millisecond)),
		"raft_trailing_logs":      override(&s.RaftTrailingLogs, positiveCount),

		"num_schedulers": scalar(count, func(l *loader, path string, n node, workers int) {
			if s.SchedulingPaused = workers == 0; workers > 0 {
				l.warn(n.at, path, "only 0, which pauses scheduling, has an effect")
			}
		}),
		"default_scheduler_config": schedulerKeys(&s.DefaultSchedulerConfig),
	}.with(unsupportedServer).with(l.sectionKeys(inServer)))
}

func joinKeys(j *ServerJoin) keys {
	return keys{
		"start_join":     replaced(&j.StartJoin, joinAddress),
		"retry_join":     replaced(&j.RetryJoin, joinAddress),
		"retry_max":      setting(&j.RetryMaxAttempts, count),
		"retry_interval": setting(&j.RetryInterval, duration),
	}
}

// schedulerKeys starts each file's block from all off, even system
// preemption, which is on without the block. So does upstream.
func schedulerKeys(s *api.SchedulerConfiguration) key {
	reset := func() { *s = api.SchedulerConfiguration{SchedulerAlgorithm: api.SchedulerAlgorithmBinpack} }
	return after(reset, openBlock(keys{
		"scheduler_algorithm":             override(&s.SchedulerAlgorithm, oneOf(api.SchedulerAlgorithmBinpack, api.SchedulerAlgorithmSpread)),
		"memory_oversubscription_enabled": override(&s.MemoryOversubscriptionEnabled, boolean),
		"reject_job_registration":         override(&s.RejectJobRegistration, boolean),
		"pause_eval_broker":               override(&s.PauseEvalBroker, boolean),
		"preemption_config": openBlock(keys{
			"system_scheduler_enabled":   override(&s.PreemptionConfig.SystemSchedulerEnabled, boolean),
			"sysbatch_scheduler_enabled": override(&s.PreemptionConfig.SysBatchSchedulerEnabled, boolean),
			"batch_scheduler_enabled":    override(&s.PreemptionConfig.BatchSchedulerEnabled, boolean),
			"service_scheduler_enabled":  override(&s.PreemptionConfig.ServiceSchedulerEnabled, boolean),
		}),
	}))
}

func autopilotKeys(a *Autopilot) key {
	return block(keys{
		"cleanup_dead_servers":      override(&a.CleanupDeadServers, boolean),
		"last_contact_threshold":    setting(&a.LastContactThreshold, duration),
		"max_trailing_logs":         setting(&a.MaxTrailingLogs, count),
		"min_quorum":                setting(&a.MinQuorum, count),
		"server_stabilization_time": setting(&a.ServerStabilizationTime, duration),
	}.with(unsupportedAutopilot))
}

func (l *loader) clientKeys(c *Client) key {
	return block(keys{
		"enabled":     setting(&c.Enabled, boolean),
		"state_dir":   setting(&c.StateDir, line),
		"alloc_dir":   setting(&c.AllocDir, line),
		"servers":     appended(&c.Servers, joinAddress),
		"server_join": block(joinKeys(&c.ServerJoin)),

		"node_class":      setting(&c.NodeClass, line),
		"node_pool":       setting(&c.NodePool, nodePool),
		"meta":            mapping(c.Meta, checkMeta),
		"options":         mapping(c.Options, checkOption),
		"no_host_uuid":    override(&c.NoHostUUID, boolean),
		"node_max_allocs": setting(&c.NodeMaxAllocs, count),

		"network_interface":        setting(&c.NetworkInterface, addressTemplate),
		"preferred_address_family": setting(&c.PreferredAddressFamily, oneOf("ipv4", "ipv6")),
		"host_network":             labelled(func(name string) key { return hostNetworkKeys(c, name) }),
		"min_dynamic_port":         setting(&c.MinDynamicPort, port),
		"max_dynamic_port":         setting(&c.MaxDynamicPort, port),

		"cpu_total_compute": setting(&c.CPUTotalCompute, count),
		"memory_total_mb":   setting(&c.MemoryTotalMB, count),
		"disk_total_mb":     setting(&c.DiskTotalMB, count),
		"disk_free_mb":      setting(&c.DiskFreeMB, count),
		"reservable_cores":  override(&c.ReservableCores, coreList),
		"reserved": block(keys{
			"cpu":            setting(&c.Reserved.CPU, count),
			"memory":         setting(&c.Reserved.MemoryMB, count),
			"disk":           setting(&c.Reserved.DiskMB, count),
			"cores":          override(&c.Reserved.Cores, coreList),
			"reserved_ports": override(&c.Reserved.Ports, portList),
		}),
		"max_kill_timeout": override(&c.MaxKillTimeout, duration),

		"gc_interval":              setting(&c.GCInterval, duration),
		"gc_max_allocs":            setting(&c.GCMaxAllocs, count),
		"gc_disk_usage_threshold":  setting(&c.GCDiskUsageThreshold, number),
		"gc_inode_usage_threshold": setting(&c.GCInodeUsageThreshold, number),
		"gc_parallel_destroys":     setting(&c.GCParallelDestroys, count),

		"drain_on_shutdown": drainKeys(c),
	}.with(unsupportedClient).with(l.sectionKeys(inClient)))
}

// hostNetworkKeys replaces an earlier network of the same name.
func hostNetworkKeys(c *Client, name string) key {
	return func(l *loader, path string, values []node) {
		network := HostNetwork{Name: name}
		openBlock(keys{
			"cidr":           setting(&network.CIDR, cidr),
			"interface":      setting(&network.Interface, addressTemplate),
			"reserved_ports": override(&network.ReservedPorts, portList),
		})(l, path, values)
		c.HostNetworks = slices.DeleteFunc(c.HostNetworks, func(n HostNetwork) bool { return n.Name == name })
		if len(c.HostNetworks) == maxHostNetworks {
			l.fail(values[0].at, path, "there are more than %d host networks", maxHostNetworks)
			return
		}
		c.HostNetworks = append(c.HostNetworks, network)
	}
}

func drainKeys(c *Client) key {
	drain := &Drain{Deadline: time.Hour}
	return after(func() { c.DrainOnShutdown = drain }, openBlock(keys{
		"deadline":           override(&drain.Deadline, duration),
		"force":              setting(&drain.Force, boolean),
		"ignore_system_jobs": setting(&drain.IgnoreSystemJobs, boolean),
	}))
}

// pluginKeys lets a later config block replace an earlier one whole.
func (l *loader) pluginKeys(name string) key {
	if declared := l.sectionKeys(inPlugins)[name]; declared != nil {
		return declared
	}
	if name != "raw_exec" {
		return noEffect
	}
	r := &l.config.RawExec
	reset := func() { *r, l.hasRawExecBlock = RawExec{}, true }
	return openBlock(keys{
		"args": noEffect,
		"config": after(reset, block(keys{
			"enabled":          override(&r.Enabled, boolean),
			"denied_envvars":   replaced(&r.DeniedEnvvars, text),
			"denied_host_uids": override(&r.DeniedHostUIDs, idList),
			"denied_host_gids": override(&r.DeniedHostGIDs, idList),
		})),
	})
}
