package config

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/internal/hcltree"
)

func TestErrorsNameFileLineAndKey(t *testing.T) {
	for _, c := range []struct{ src, want string }{
		{"server {\n enabeld = true\n}", "1.hcl:2: server.enabeld: unknown key"},
		{"{\n\"server\": {\n\"enabeld\": true}}", "1.hcl:3: server.enabeld: unknown key"},
		{`telemetry { prometheus = true }`, "1.hcl:1: telemetry.prometheus: unknown key"},
		{`plugin "raw_exec" { config { on = true } }`, "plugin.raw_exec.config.on: unknown key"},
		{"region = \"a\"\nregion = \"b\"", "1.hcl:2: region: already set on line 1"},
		{`region = ["a"]`, "region: must be a single value, not a list"},
		{`client { servers = "a" }`, "client.servers: must be a list, not a single value"},
		{`client = true`, "client: must be a block"},
		{`client { host_network { cidr = "10.0.0.0/8" } }`, "client.host_network: needs a name"},
		{`log_json = "yes"`, "log_json: must be true or false"},
		{`log_level = "loud"`, "log_level: must be one of"},
		{`datacenter = "dc*"`, "datacenter: must not contain"},
		{`data_dir = "d"`, "1.hcl:1: data_dir: must be an absolute path"},
		{`ports { http = 70000 }`, "ports.http: must be a whole number from 0 to 65535"},
		{`ports { http = 99999999999999999999999 }`, "ports.http: must be a whole number"},
		{`server { heartbeat_grace = 5 }`, "server.heartbeat_grace: must be a duration"},
		{`server { job_gc_interval = "0s" }`, "server.job_gc_interval: must be at least"},
		{`server { job_default_priority = 101 }`, "1.hcl:1: server.job_default_priority: 101 is above"},
		{`server { job_max_source_size = "1X" }`, "server.job_max_source_size: must be a size"},
		{`server { raft_protocol = 2 }`, "server.raft_protocol: only version 3"},
		{`server { encrypt = "secret" }`, "server.encrypt: must be 16, 24 or 32 bytes"},
		{`server { retry_join = ["a"], server_join { retry_join = ["b"] } }`, "server.retry_join: is the older form"},
		{`client { node_pool = "all" }`, "client.node_pool: a node cannot register"},
		{`client { max_dynamic_port = 9 }`, "1.hcl:1: client.max_dynamic_port: the dynamic port range 20000-9"},
		{`client { reserved { reserved_ports = "5-1" } }`, `client.reserved.reserved_ports: "5-1" is not`},
		{`client { meta { "a..b" = 1 } }`, `client.meta."a..b": a name must not`},
		{`client { host_network "a" { cidr = "x" } }`, "client.host_network.a.cidr: must be a network"},
		{`http_api_response_headers { A = "b\r\nC: d" }`, "http_api_response_headers.A:"},

		{`acl { token_min_expiration_ttl = "25h" }`, "is more than token_max_expiration_ttl"},
		{`tls { http = true }`, "tls.http: needs tls.cert_file"},
		{`tls { rpc = 1 }`, "tls.rpc: needs tls.ca_file"},
		{`server { client_introduction { enforcement = "strict" } }`, "enforcement: refused"},
		{`client { server_join { retry_join = ["provider=aws key=secret"] } }`, "retry_join: cloud auto-join"},

		{`bind_addr = "{{ Nope }}"`, `1.hcl:1: bind_addr: template: address:1: function "Nope" not defined`},
		{`addresses { rpc = "{{ GetInterfaceIP \"absent0\" }}" }`, "1.hcl:1: addresses.rpc: the template"},
		{`bind_addr = "127.0.0.1:80"`, "has a port"},
		{`bind_addr = "127.0.0.1 127.0.0.2"`, "bind_addr: gives 2 addresses"},
		{`bind_addr = "absent.invalid"`, "neither an IP address nor a name in the hosts file"},
		{`advertise { rpc = "0.0.0.0" }`, "advertise.rpc: other agents cannot connect"},
		{`advertise { http = "http://a" }`, "advertise.http: must be HOST or HOST:PORT"},

		{"name = \"a\"\nregion =", `1.hcl:2: the file ends after "="`},
		{"name = “a”", "1.hcl:1: unexpected character '“'"},
		{"\nserver {", "1.hcl:2: "},
		{"\nname = \"\\400\"", "1.hcl:2: malformed string"},
		{"{\"name\": \"a\"\n\"region\": \"b\"}", "1.hcl:2: invalid JSON"},
		{"{\"name\": \"a\"}\n{}", "1.hcl:2: unexpected text"},
		{`{"name": "a"`, "1.hcl:1: "},
		{"name = \"\x00\"", "1.hcl:1: unexpected null character"},
		{"a = " + strings.Repeat("[", 500_000), "nest more than 32 deep"},
		{strings.Repeat("a ", 1000) + "{}", "nest more than 32 deep"},
		{strings.Repeat(`{"a":`, 100_000), "nest more than 32 deep"},
		{strings.Repeat(" ", maxFileSize+1), "larger than 1 MiB"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, _, err := FromArgs(append(withFiles(t, c.src), "-dev"))
			must.ErrorContains(t, err, c.want)
			must.StrNotContains(t, err.Error(), "secret")
		})
	}
}

func TestCommandLineErrors(t *testing.T) {
	for args, want := range map[string]string{
		"":                                     "the agent has no role",
		"-server":                              "data_dir: a server needs it",
		"-client -state-dir=/s":                "data_dir: a client needs it",
		"-server -data-dir=/d -bind=127.0.0.1": "advertise.rpc: must be set",
		"-dev agent.hcl":                       `unexpected argument "agent.hcl"`,
		"-dev -nope":                           "-nope",
		"-dev -meta=a":                         "must be KEY=VALUE",
		"-dev -config=":                        "path of a configuration file is empty",
		"-dev -bootstrap-expect=x":             "-bootstrap-expect: server.bootstrap_expect: must be",
	} {
		_, _, err := FromArgs(strings.Fields(args))
		must.ErrorContains(t, err, want)
	}
}

func TestWarnings(t *testing.T) {
	for src, want := range map[string]string{
		`telemetry { circonus_api_app = "a" }`:                        "telemetry.circonus_api_app: has no effect",
		`client { options { "qemu.enabled" = true } }`:                `client.options."qemu.enabled": has no effect`,
		`client { options { "fingerprint.blacklist" = "cpu,vault" }}`: `client.options."fingerprint.blacklist": "cpu" has no effect`,
		`client { drain_on_shutdown { dedline = "1s" } }`:             "client.drain_on_shutdown.dedline: unknown key",
		`client { server_join { start_join = ["a"] } }`:               "client.server_join.start_join: has no effect",
		`ui { content_security_policy { img_src = ["*"] } }`:          "ui.content_security_policy: has no effect",
		`server { num_schedulers = 4 }`:                               "server.num_schedulers: only 0",
		`server { bootstrap_expect = 2 }`:                             "server.bootstrap_expect: 2 servers",
		`disable_update_check = false`:                                "disable_update_check: false has no effect",
	} {
		t.Run(want, func(t *testing.T) {
			_, warnings := loadDev(t, src)
			must.Len(t, 1, warnings)
			must.StrHasPrefix(t, "1.hcl:1: "+want, warnings[0])
		})
	}
}

func TestTurningOffWhatIsOffIsSilent(t *testing.T) {
	c, warnings := loadDev(t, `
		disable_update_check = true
		acl { enabled = false }
		tls { http = false, ca_file = "" }
		consul { auto_advertise = false }
		client { options { "fingerprint.denylist" = "env_aws,consul", "driver.raw_exec.enable" = 0 } }`)
	must.SliceEmpty(t, warnings)
	must.False(t, c.RawExec.Enabled)
}

func TestDamagedFilesLoadOrNameTheFile(t *testing.T) {
	const syntax = "{}[]\"=,:\\<-$#/*\n 0"
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"testdata/agent.hcl", "testdata/agent.json"} {
		sample, err := os.ReadFile(name)
		must.NoError(t, err)
		for range 1500 {
			src := slices.Clone(sample)
			for range 1 + random.IntN(3) {
				src[random.IntN(len(src))] = syntax[random.IntN(len(syntax))]
			}
			if random.IntN(4) == 0 {
				src = src[:random.IntN(len(src))]
			}
			l := newLoader(false)
			if tree, err := hcltree.ParseFile("f", src); err != nil {
				l.Errors = append(l.Errors, err)
			} else {
				l.root(l.Decoder, "", []hcltree.Node{tree})
			}
			for _, err := range l.Errors {
				must.StrHasPrefix(t, "f:", err.Error())
			}
		}
	}
}
