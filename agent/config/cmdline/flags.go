package cmdline

import (
	"strings"

	"github.com/drover/drover/internal/hcltree"
)

// An agentFlag sets one configuration key. Flags merge after all files.
type agentFlag struct {
	name string
	arg  string // what the help calls the value; empty for a switch
	path string // of the key; empty for -config and -dev
	help string

	// value builds the key's value. Without it, that is the argument itself.
	value func(arg hcltree.Node) (hcltree.Node, error)
}

var flagGroups = []struct {
	title string
	flags []agentFlag
}{
	{"General options", []agentFlag{
		{name: "config", arg: "path", help: "A file, or a folder of .hcl and .json files. Repeat it to merge several."},
		{name: "dev", help: "Run a server and a client on loopback, with raw_exec on and no lasting state."},
		{name: "data-dir", arg: "path", path: "data_dir", help: "Where the agent keeps its state. Must be absolute."},
		{name: "bind", arg: "address", path: "bind_addr", help: "Address to listen on. Default: 0.0.0.0, or 127.0.0.1 with -dev."},
		{name: "node", arg: "name", path: "name", help: "This agent's name. Default: the host name."},
		{name: "dc", arg: "name", path: "datacenter", help: "This agent's datacenter. Default: dc1."},
		{name: "region", arg: "name", path: "region", help: "This agent's region. Default: global."},
		{name: "log-level", arg: "level", path: "log_level", help: "trace, debug, info, warn, error or off. Default: info, or debug with -dev."},
		{name: "log-json", path: "log_json", help: "Write each log line as JSON."},
		{name: "log-include-location", path: "log_include_location", help: "Add the source file and line to each log line."},
	}},
	{"Server options", []agentFlag{
		{name: "server", path: "server.enabled", help: "Run a server."},
		{name: "bootstrap-expect", arg: "count", path: "server.bootstrap_expect", help: "Form a new cluster once this many servers have met."},
		{name: "encrypt", arg: "key", path: "server.encrypt", help: "The gossip key: 16, 24 or 32 bytes in base64."},
		{name: "join", arg: "address", path: "server.server_join.start_join", value: oneItem, help: "A server to join once, at start. May be repeated."},
		{name: "retry-join", arg: "address", path: "server.server_join.retry_join", value: oneItem, help: "A server to keep trying to join. May be repeated."},
		{name: "retry-max", arg: "count", path: "server.server_join.retry_max", help: "Give up -retry-join after this many tries. Default: never."},
		{name: "retry-interval", arg: "duration", path: "server.server_join.retry_interval", help: "Pause between the tries of -retry-join. Default: 30s."},
		{name: "rejoin", path: "server.rejoin_after_leave", help: "Return to the cluster even after having left it."},
		{name: "raft-protocol", arg: "version", path: "server.raft_protocol", help: "Must be 3."},
	}},
	{"Client options", []agentFlag{
		{name: "client", path: "client.enabled", help: "Run a client."},
		{name: "servers", arg: "addresses", path: "client.servers", value: commaItems, help: "Servers to connect to, as host:port, separated by commas."},
		{name: "state-dir", arg: "path", path: "client.state_dir", help: "Where the client keeps its state. Default: client, in the data folder."},
		{name: "alloc-dir", arg: "path", path: "client.alloc_dir", help: "Where allocations keep their files. Default: alloc, in the data folder."},
		{name: "host-volumes-dir", arg: "path", path: "client.host_volumes_dir", help: "Where dynamic host volumes are made. Default: host_volumes, in the data folder."},
		{name: "node-class", arg: "name", path: "client.node_class", help: "A class that jobs can constrain on."},
		{name: "node-pool", arg: "name", path: "client.node_pool", help: "The node pool to register in. Default: default."},
		{name: "meta", arg: "key=value", path: "client.meta", value: oneEntry, help: "One entry of node metadata. May be repeated."},
		{name: "network-interface", arg: "name", path: "client.network_interface", help: "The interface whose addresses allocations get."},
		{name: "preferred-address-family", arg: "family", path: "client.preferred_address_family", help: "ipv4 or ipv6: which of that interface's addresses come first."},
	}},
	{"Consul options", []agentFlag{
		{name: "consul-address", arg: "address", path: "consul.address", help: "Where the Consul agent is. Default: 127.0.0.1:8500."},
		{name: "consul-token", arg: "token", path: "consul.token", help: "This agent's token for Consul."},
		{name: "consul-auth", arg: "user:password", path: "consul.auth", help: "Basic authentication for Consul."},
		{name: "consul-ssl", path: "consul.ssl", help: "Reach Consul over HTTPS."},
		{name: "consul-verify-ssl", path: "consul.verify_ssl", help: "Check Consul's certificate. Default: true."},
		{name: "consul-ca-file", arg: "path", path: "consul.ca_file", help: "The authority that signed that certificate."},
		{name: "consul-cert-file", arg: "path", path: "consul.cert_file", help: "The certificate to show to Consul."},
		{name: "consul-key-file", arg: "path", path: "consul.key_file", help: "That certificate's key."},
		{name: "consul-auto-advertise", path: "consul.auto_advertise", help: "Register this agent in Consul. Default: true."},
		{name: "consul-checks-use-advertise", path: "consul.checks_use_advertise", help: "Have Consul check this agent at its advertised addresses."},
		{name: "consul-server-auto-join", path: "consul.server_auto_join", help: "As a server, look for the others in Consul. Default: true."},
		{name: "consul-client-auto-join", path: "consul.client_auto_join", help: "As a client, look for servers in Consul. Default: true."},
		{name: "consul-server-service-name", arg: "name", path: "consul.server_service_name", help: "The servers' name in Consul. Default: nomad."},
		{name: "consul-client-service-name", arg: "name", path: "consul.client_service_name", help: "The clients' name in Consul. Default: nomad-client."},
		{name: "consul-server-http-check-name", arg: "name", path: "consul.server_http_check_name", help: "The name of the check of a server's HTTP port."},
		{name: "consul-server-rpc-check-name", arg: "name", path: "consul.server_rpc_check_name", help: "The same for its RPC port."},
		{name: "consul-server-serf-check-name", arg: "name", path: "consul.server_serf_check_name", help: "The same for its gossip port."},
		{name: "consul-client-http-check-name", arg: "name", path: "consul.client_http_check_name", help: "The same for a client's HTTP port."},
		{name: "consul-server-failures-before-warning", arg: "count", path: "consul.server_failures_before_warning", help: "Failed checks in a row before a server is in warning."},
		{name: "consul-server-failures-before-critical", arg: "count", path: "consul.server_failures_before_critical", help: "Failed checks in a row before a server is critical."},
		{name: "consul-client-failures-before-warning", arg: "count", path: "consul.client_failures_before_warning", help: "Failed checks in a row before a client is in warning."},
		{name: "consul-client-failures-before-critical", arg: "count", path: "consul.client_failures_before_critical", help: "Failed checks in a row before a client is critical."},
	}},
	{"Vault options", []agentFlag{
		{name: "vault-enabled", path: "vault.enabled", help: "Give tasks with a vault block a token."},
		{name: "vault-address", arg: "url", path: "vault.address", help: "Where Vault is."},
		{name: "vault-create-from-role", arg: "role", path: "vault.create_from_role", help: "The role for tasks that name none."},
		{name: "vault-ca-file", arg: "path", path: "vault.ca_file", help: "The authority that signed Vault's certificate."},
		{name: "vault-ca-path", arg: "path", path: "vault.ca_path", help: "A folder of such authorities."},
		{name: "vault-cert-file", arg: "path", path: "vault.cert_file", help: "The certificate to show to Vault."},
		{name: "vault-key-file", arg: "path", path: "vault.key_file", help: "That certificate's key."},
		{name: "vault-tls-server-name", arg: "name", path: "vault.tls_server_name", help: "The name to expect in Vault's certificate."},
		{name: "vault-tls-skip-verify", path: "vault.tls_skip_verify", help: "Accept any certificate from Vault."},
	}},
	{"ACL options", []agentFlag{
		{name: "acl-enabled", path: "acl.enabled", help: "Require a token that allows each request."},
	}},
}

// These flags of upstream's are accepted with a warning.
var (
	devVariants = []string{"dev-connect", "dev-consul", "dev-vault"}

	noEffectSwitches = strings.Fields(`eventlog vault-allow-unauthenticated`)

	noEffectFlags = strings.Fields(`
		acl-replication-token client-intro-token eventlog-level host-volume-plugin-dir
		network-speed plugin-dir
		vault-token`)
)
