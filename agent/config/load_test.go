package config

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/agent/config/cmdline"
	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/version"
)

// withFiles writes 1.hcl, 2.hcl, ... to a new working folder and returns the
// flags that load them.
func withFiles(t *testing.T, sources ...string) []string {
	t.Helper()
	t.Chdir(t.TempDir())
	var args []string
	for i, src := range sources {
		name := fmt.Sprintf("%d.hcl", i+1)
		must.NoError(t, os.WriteFile(name, []byte(src), 0o600))
		args = append(args, "-config", name)
	}
	return args
}

func load(t *testing.T, args ...string) (*Config, []string) {
	t.Helper()
	c, warnings, err := FromArgs(args)
	must.NoError(t, err)
	return c, warnings
}

func loadDev(t *testing.T, sources ...string) (*Config, []string) {
	t.Helper()
	return load(t, append(withFiles(t, sources...), "-dev")...)
}

func TestDevDefaults(t *testing.T) {
	c, warnings := load(t, "-dev")
	must.SliceEmpty(t, warnings)
	must.True(t, c.Dev && c.Server.Enabled && c.Client.Enabled && c.RawExec.Enabled)
	must.Eq(t, "DEBUG", c.LogLevel)
	must.Eq(t, Advertise{"127.0.0.1:4646", "127.0.0.1:4647", "127.0.0.1:4648"}, c.Advertise)
	must.Eq(t, "", c.Server.DataDir+c.Client.StateDir+c.Client.AllocDir)
	must.NotEq(t, "", c.NodeName)

	c, _ = load(t, "-dev", "-data-dir=/d")
	must.Eq(t, "", c.Server.DataDir)
	must.Eq(t, "/d/alloc", c.Client.AllocDir)
}

func TestWholeFile(t *testing.T) {
	want := newLoader(false).config
	want.NodeName, want.Region, want.Datacenter = "node-1", "eu", "ams"
	want.DataDir, want.LogLevel, want.BindAddr = "/var/lib/drover", "WARN", "192.0.2.1"
	addr := netip.MustParseAddrPort
	want.Bind = Listeners{
		[]netip.AddrPort{addr("127.0.0.1:4646"), addr("[::1]:4646")}, addr("192.0.2.1:4647"), addr("192.0.2.1:5648"),
	}
	want.Advertise = Advertise{"drover.example:443", "192.0.2.9:4647", "192.0.2.1:5648"}
	want.RawExec = RawExec{Enabled: true, DeniedEnvvars: []string{"AWS_*"}, DeniedHostUIDs: []IDRange{{0, 0}, {10, 4e9}}}

	s := &want.Server
	s.Enabled, s.DataDir, s.BootstrapExpect = true, "/var/lib/drover/server", 3
	s.EncryptKey, s.HeartbeatGrace = []byte("0123456789abcdef"), 90*time.Second
	s.JobMaxSourceSize, s.SchedulingPaused = 2<<20, true
	s.ServerJoin.RetryJoin = []string{"192.0.2.2", "192.0.2.3:4648"}
	s.DefaultSchedulerConfig = api.SchedulerConfiguration{
		SchedulerAlgorithm: "spread", PreemptionConfig: api.PreemptionConfig{BatchSchedulerEnabled: true},
	}

	c := &want.Client
	c.Enabled, c.StateDir, c.AllocDir = true, "/var/lib/drover/client", "/var/lib/drover/alloc"
	c.Servers, c.GCDiskUsageThreshold = []string{"192.0.2.2:4647"}, 92.5
	c.Meta = map[string]string{"rack": "7", "os.ssd": "true", "owner": "Zoë"}
	c.Options = map[string]string{"driver.whitelist": "raw_exec, exec", "user.denylist": ""}
	c.DriverAllowlist, c.UserDenylist = []string{"raw_exec", "exec"}, nil
	c.Reserved = Reserved{MemoryMB: 256, Cores: []uint16{0, 1}, Ports: []int{22, 8001, 8002, 8003}}
	c.HostNetworks = []HostNetwork{{Name: "public", CIDR: "192.0.2.0/24", ReservedPorts: []int{80}}}
	c.DrainOnShutdown = &Drain{Deadline: time.Hour, Force: true}

	want.Files = []string{"1.hcl"}
	for _, name := range []string{"agent.hcl", "agent.json"} {
		src, err := os.ReadFile(filepath.Join("testdata", name))
		must.NoError(t, err)
		windows := "\uFEFF" + strings.ReplaceAll(string(src), "\n", "\r\n")
		for form, src := range map[string]string{"plain": string(src), "windows": windows} {
			t.Run(name+"/"+form, func(t *testing.T) {
				got, warnings := load(t, withFiles(t, src)...)
				must.SliceEmpty(t, warnings)
				must.Eq(t, want, got)
			})
		}
	}
}

func TestMergeAcrossFiles(t *testing.T) {
	c, warnings := loadDev(t, `log_json = true
		server {
			event_buffer_size = 5
			server_join { retry_join = ["a"], retry_max = 3 }
			default_scheduler_config { scheduler_algorithm = "spread" }
		}
		client {
			servers = ["a"], meta { a = 1, b = 1 }
			host_network "x" { cidr = "10.0.0.0/8" }
			drain_on_shutdown { deadline = "1s" }
		}
		plugin "raw_exec" { config { enabled = true } }`,
		`log_json = false
		server {
			event_buffer_size = 0
			server_join { retry_join = ["b"] }
			default_scheduler_config { pause_eval_broker = true }
		}
		client {
			gc_max_allocs = 0, no_host_uuid = false, servers = ["b"], meta { b = "" }
			host_network "x" { interface = "lo" }
			drain_on_shutdown { force = true }
		}
		plugin "raw_exec" { config { denied_host_gids = 5 } }`)

	must.Eq(t, []string{
		`2.hcl:1: log_json: "false" does not undo the value from 1.hcl:1`,
		`2.hcl:8: client.gc_max_allocs: "0" leaves the default in place`,
	}, warnings)
	must.True(t, c.LogJSON)
	must.Eq(t, 50, c.Client.GCMaxAllocs)
	must.False(t, c.Client.NoHostUUID)
	must.Eq(t, 0, c.Server.EventBufferSize)
	must.Eq(t, ServerJoin{RetryJoin: []string{"b"}, RetryMaxAttempts: 3, RetryInterval: 30 * time.Second}, c.Server.ServerJoin)
	must.Eq(t, api.SchedulerConfiguration{SchedulerAlgorithm: "binpack", PauseEvalBroker: true}, c.Server.DefaultSchedulerConfig)
	must.Eq(t, []string{"a", "b"}, c.Client.Servers)
	must.Eq(t, map[string]string{"a": "1", "b": ""}, c.Client.Meta)
	must.Eq(t, []HostNetwork{{Name: "x", Interface: "lo"}}, c.Client.HostNetworks)
	must.Eq(t, &Drain{Deadline: time.Second, Force: true}, c.Client.DrainOnShutdown)
	must.Eq(t, RawExec{DeniedHostGIDs: []IDRange{{5, 5}}}, c.RawExec)
}

func TestBlocksRepeatedInOneFile(t *testing.T) {
	c, warnings := loadDev(t, `
		server { rejoin_after_leave = true, server_join { retry_join = ["a"] } }
		Server { Rejoin_After_Leave = false, server_join { retry_join = ["b"] } }`)
	must.SliceEmpty(t, warnings)
	must.False(t, c.Server.RejoinAfterLeave)
	must.Eq(t, []string{"a", "b"}, c.Server.ServerJoin.RetryJoin)
}

func TestFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	must.NoError(t, os.MkdirAll("d/sub.hcl", 0o700))
	for _, name := range []string{"b.json", "a.hcl", "10.hcl", "9.hcl", ".h.hcl", ".#a.hcl", "a.hcl~", "c.HCL", "sub.hcl/x.txt"} {
		must.NoError(t, os.WriteFile("d/"+name, []byte(`{"name": "`+name+`",}`), 0o600))
	}
	c, warnings := load(t, "-dev", "-config=d", "-config=d/sub.hcl")
	must.Eq(t, []string{"d/.h.hcl", "d/10.hcl", "d/9.hcl", "d/a.hcl", "d/b.json"}, c.Files)
	must.Eq(t, "b.json", c.NodeName)
	must.Eq(t, []string{"d/sub.hcl: the folder holds no .hcl or .json file"}, warnings)

	_, err := Validate([]string{"missing.hcl"})
	must.ErrorIs(t, err, os.ErrNotExist)
}

func TestFlagsGoOnTopOfFiles(t *testing.T) {
	args := withFiles(t, `datacenter = "file"
		server { server_join { retry_join = ["file"] } }
		client { servers = ["file"], meta { a = "file", b = "file" } }`)
	c, warnings := load(t, append([]string{
		"-dc=x", "-dc=flag", "-client", "-server", "-data-dir", "/d", "-bind=192.0.2.1", "-servers=a, b",
		"-meta", "a=k=v", "-meta=c=", "-retry-join=a", "-retry-join=b", "-join=c", "-retry-interval=2s",
		"-vault-token=secret", "-vault-enabled=false",
	}, args...)...)
	must.Eq(t, []string{"-vault-token: " + section.HasNoEffect}, warnings)
	must.Eq(t, "flag", c.Datacenter)
	must.Eq(t, []string{"file", "a", "b"}, c.Client.Servers)
	must.Eq(t, map[string]string{"a": "k=v", "b": "file", "c": ""}, c.Client.Meta)
	must.Eq(t, ServerJoin{[]string{"c"}, []string{"a", "b"}, 0, 2 * time.Second}, c.Server.ServerJoin)
	must.False(t, c.RawExec.Enabled)

	c, warnings = load(t, "-client", "-data-dir=/d", "-bind=192.0.2.1", "-retry-join=a")
	must.Eq(t, []string{"-retry-join: has no effect, because this agent runs no server"}, warnings)
	must.Eq(t, "", c.Advertise.Serf)
}

func TestEveryFlagNamesAKeyAndHasHelp(t *testing.T) {
	for _, name := range cmdline.FlagNames() {
		must.StrContains(t, cmdline.Help(), "\n  "+name)
		if _, _, err := FromArgs([]string{"-dev", name + "=0"}); err != nil {
			must.StrNotContains(t, err.Error(), "unknown key")
			must.StrNotContains(t, err.Error(), "not defined")
		}
	}
	_, _, err := FromArgs([]string{"-h"})
	must.ErrorIs(t, err, flag.ErrHelp)
}

func TestTemplates(t *testing.T) {
	const loopbackV4 = `GetAllInterfaces | include \"flags\" \"loopback\" | include \"type\" \"IPv4\"`
	c, _ := loadDev(t, `
		bind_addr = "{{ `+loopbackV4+` | attr \"address\" }}"
		advertise { rpc = "{{ `+loopbackV4+` | attr \"address\" }}:9" }
		client { network_interface = "{{ \"eth\" }}7" }`)
	must.Eq(t, "127.0.0.1", c.BindAddr)
	must.Eq(t, "127.0.0.1:9", c.Advertise.RPC)
	must.Eq(t, "eth7", c.Client.NetworkInterface)
}

func TestValidateDoesNotDependOnTheMachine(t *testing.T) {
	withFiles(t, `data_dir = "/d", bind_addr = "{{ GetInterfaceIP \"absent0\" }}"`, `client { enabled = true }`)
	warnings, err := Validate([]string{"1.hcl", "2.hcl"})
	must.NoError(t, err)
	must.SliceEmpty(t, warnings)

	_, err = Validate([]string{"1.hcl"})
	must.ErrorContains(t, err, "the agent has no role")
}

func TestAdvertiseForWildcardBind(t *testing.T) {
	wildcard := netip.MustParseAddrPort("0.0.0.0:4647")
	finds := func(ip string) func() (string, error) { return func() (string, error) { return ip, nil } }

	addr, err := defaultAdvertise(wildcard, false, finds("10.1.2.3"))
	must.NoError(t, err)
	must.Eq(t, "10.1.2.3:4647", addr)

	addr, err = defaultAdvertise(wildcard, true, finds(""))
	must.NoError(t, err)
	must.Eq(t, "127.0.0.1:4647", addr)

	_, err = defaultAdvertise(wildcard, false, finds(""))
	must.ErrorContains(t, err, "no private IP address")
}

func TestPublic(t *testing.T) {
	c, _ := load(t, "-config=testdata/agent.hcl")
	body, err := json.Marshal(c.Public())
	must.NoError(t, err)
	var got struct {
		NodeName string
		Version  struct{ Version, VersionMetadata string }
		Ports    struct{ Serf int }
		Client   struct {
			Reserved struct{ ReservedPorts string }
		}
	}
	must.NoError(t, json.Unmarshal(body, &got))
	must.Eq(t, "node-1", got.NodeName)
	must.Eq(t, version.Full, got.Version.Version+"+"+got.Version.VersionMetadata)
	must.Eq(t, 5648, got.Ports.Serf)
	must.Eq(t, "22,8001-8003", got.Client.Reserved.ReservedPorts)

	whole, err := json.Marshal(c)
	must.NoError(t, err)
	must.StrNotContains(t, string(body)+string(whole), "MDEyMzQ1Njc4OWFiY2RlZg")
}
