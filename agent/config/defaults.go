package config

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

const defaultRetryInterval = 30 * time.Second

func defaults() *Config {
	return &Config{
		Region:                 "global",
		Datacenter:             "dc1",
		BindAddr:               "0.0.0.0",
		LogLevel:               "INFO",
		HTTPAPIResponseHeaders: map[string]string{},
		Server:                 defaultServer(),
		Client:                 defaultClient(),
		Autopilot: Autopilot{
			CleanupDeadServers:      true,
			LastContactThreshold:    200 * time.Millisecond,
			MaxTrailingLogs:         250,
			ServerStabilizationTime: 10 * time.Second,
		},
	}
}

func defaultServer() Server {
	return Server{
		ServerJoin:             ServerJoin{RetryInterval: defaultRetryInterval},
		HeartbeatGrace:         10 * time.Second,
		MinHeartbeatTTL:        10 * time.Second,
		MaxHeartbeatsPerSecond: 50,
		FailoverHeartbeatTTL:   5 * time.Minute,
		NodeGCThreshold:        24 * time.Hour,
		JobGCInterval:          5 * time.Minute,
		JobGCThreshold:         4 * time.Hour,
		EvalGCThreshold:        time.Hour,
		BatchEvalGCThreshold:   24 * time.Hour,
		DeploymentGCThreshold:  time.Hour,
		JobDefaultPriority:     50,
		JobMaxPriority:         100,
		JobMaxCount:            50_000,
		JobMaxSourceSize:       1_000_000,
		JobTrackedVersions:     6,
		EnableEventBroker:      true,
		EventBufferSize:        100,
		RaftMultiplier:         1,
		RaftSnapshotThreshold:  8192,
		RaftSnapshotInterval:   2 * time.Minute,
		RaftTrailingLogs:       10240,
		DefaultSchedulerConfig: api.SchedulerConfiguration{
			SchedulerAlgorithm: api.SchedulerAlgorithmBinpack,
			PreemptionConfig:   api.PreemptionConfig{SystemSchedulerEnabled: true},
		},
	}
}

func defaultClient() Client {
	return Client{
		ServerJoin:            ServerJoin{RetryInterval: defaultRetryInterval},
		NodePool:              api.NodePoolDefault,
		Meta:                  map[string]string{},
		Options:               map[string]string{},
		NoHostUUID:            true,
		MinDynamicPort:        20000,
		MaxDynamicPort:        32000,
		MaxKillTimeout:        30 * time.Second,
		GCInterval:            time.Minute,
		GCMaxAllocs:           50,
		GCDiskUsageThreshold:  80,
		GCInodeUsageThreshold: 70,
		GCParallelDestroys:    2,
		UserDenylist:          []string{"root", "Administrator"},
		UserCheckedDrivers:    []string{"exec", "qemu", "java"},
		EnvDenylist: []string{
			"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
			"CONSUL_HTTP_TOKEN", "CONSUL_HTTP_TOKEN_FILE", "CONSUL_LICENSE", "CONSUL_LICENSE_PATH", "CONSUL_TOKEN",
			"GOOGLE_APPLICATION_CREDENTIALS",
			"NOMAD_LICENSE", "NOMAD_LICENSE_PATH", "NOMAD_TOKEN",
			"VAULT_LICENSE", "VAULT_LICENSE_PATH", "VAULT_TOKEN",
		},
	}
}

func devDefaults() *Config {
	c := defaults()
	c.Dev = true
	c.EnableDebug = true
	c.BindAddr = "127.0.0.1"
	c.LogLevel = "DEBUG"
	c.Server.Enabled = true
	c.Server.BootstrapExpect = 1
	c.Client.Enabled = true
	c.Client.NetworkInterface = "lo"
	c.Client.GCInterval = 10 * time.Minute
	c.Client.GCDiskUsageThreshold = 99
	c.Client.GCInodeUsageThreshold = 99
	c.RawExec.Enabled = true
	return c
}
