package config

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Consul configures the use of a Consul agent.
type Consul struct {
	// Address is "host:port", or a URL with the scheme http, https or unix.
	Address   string
	Namespace string
	Timeout   time.Duration
	// Token and Auth are secrets. TokenFile counts only without a Token.
	Token, TokenFile, Auth string

	SSL, VerifySSL                                bool
	CAFile, CAPath, CertFile, KeyFile, ServerName string

	// NoFingerprint says that client.options denies the fingerprint "consul".
	NoFingerprint bool

	AutoAdvertise, ChecksUseAdvertise bool
	Tags                              []string
	Server, Client                    ConsulRole

	ServiceAuthMethod, TaskAuthMethod string
	// These stand in where a job has no identity for Consul. They may be nil.
	ServiceIdentity, TaskIdentity *api.WorkloadIdentity
}

// ConsulRole says how a server or a client appears in Consul, and whether it looks for servers there.
type ConsulRole struct {
	ServiceName                                   string
	AutoJoin                                      bool
	HTTPCheckName, RPCCheckName, SerfCheckName    string
	FailuresBeforeCritical, FailuresBeforeWarning int
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Consul = defaultConsul() },
	root:     func(l *loader) keys { return keys{"consul": l.consulBlocks} },
	finish:   (*loader).finishConsul,
})

// defaultConsul starts from the variables that Consul's own tools read.
func defaultConsul() Consul {
	return Consul{
		Address: cmp.Or(os.Getenv("CONSUL_HTTP_ADDR"), "127.0.0.1:8500"), Namespace: os.Getenv("CONSUL_NAMESPACE"), Timeout: 5 * time.Second,
		Token: os.Getenv("CONSUL_HTTP_TOKEN"), TokenFile: os.Getenv("CONSUL_HTTP_TOKEN_FILE"), Auth: os.Getenv("CONSUL_HTTP_AUTH"),
		CAFile: os.Getenv("CONSUL_CACERT"), CAPath: os.Getenv("CONSUL_CAPATH"), ServerName: os.Getenv("CONSUL_TLS_SERVER_NAME"),
		CertFile: os.Getenv("CONSUL_CLIENT_CERT"), KeyFile: os.Getenv("CONSUL_CLIENT_KEY"),
		VerifySSL: true, AutoAdvertise: true, ServiceAuthMethod: "nomad-workloads", TaskAuthMethod: "nomad-workloads",
		Server: ConsulRole{
			ServiceName: "nomad", AutoJoin: true,
			HTTPCheckName: "Nomad Server HTTP Check", RPCCheckName: "Nomad Server RPC Check", SerfCheckName: "Nomad Server Serf Check",
		},
		Client: ConsulRole{ServiceName: "nomad-client", AutoJoin: true, HTTPCheckName: "Nomad Client HTTP Check"},
	}
}

// consulBlocks leaves out the blocks that name a further Consul cluster.
func (l *loader) consulBlocks(_ *loader, path string, values []node) {
	for _, b := range l.blocks(path, values) {
		other := slices.IndexFunc(b.children, func(n node) bool {
			return strings.EqualFold(n.name, "name") && n.text != "" && n.text != "default"
		})
		if other >= 0 {
			l.warn(b.at, path, "the block named %s has no effect: Drover uses one Consul cluster", quote(b.children[other].text))
		} else {
			consulKeys(&l.config.Consul)(l, path, []node{b})
		}
	}
}

func consulKeys(c *Consul) key {
	declared := keys{
		"name":      checked(line),
		"address":   setting(&c.Address, consulAddress),
		"namespace": setting(&c.Namespace, line),
		"timeout":   setting(&c.Timeout, duration),
		"token":     setting(&c.Token, secretLine),
		"auth":      setting(&c.Auth, secretLine),

		"ssl":        override(&c.SSL, boolean),
		"verify_ssl": override(&c.VerifySSL, boolean),
		"ca_file":    setting(&c.CAFile, line),
		"cert_file":  setting(&c.CertFile, line),
		"key_file":   setting(&c.KeyFile, line),

		"auto_advertise":         override(&c.AutoAdvertise, boolean),
		"checks_use_advertise":   override(&c.ChecksUseAdvertise, boolean),
		"tags":                   appended(&c.Tags, line),
		"server_rpc_check_name":  setting(&c.Server.RPCCheckName, line),
		"server_serf_check_name": setting(&c.Server.SerfCheckName, line),

		"service_auth_method": setting(&c.ServiceAuthMethod, line),
		"task_auth_method":    setting(&c.TaskAuthMethod, line),
		"service_identity":    consulIdentityKeys(&c.ServiceIdentity),
		"task_identity":       consulIdentityKeys(&c.TaskIdentity),
	}
	for name, role := range map[string]*ConsulRole{"server": &c.Server, "client": &c.Client} {
		declared.with(keys{
			name + "_service_name":             setting(&role.ServiceName, line),
			name + "_auto_join":                override(&role.AutoJoin, boolean),
			name + "_http_check_name":          setting(&role.HTTPCheckName, line),
			name + "_failures_before_critical": setting(&role.FailuresBeforeCritical, count),
			name + "_failures_before_warning":  setting(&role.FailuresBeforeWarning, count),
		})
	}
	// The first three serve Consul Connect, and upstream has retired the last.
	return openBlock(declared.with(noEffectKeys(`grpc_address grpc_ca_file share_ssl allow_unauthenticated`)))
}

func consulIdentityKeys(dst **api.WorkloadIdentity) key {
	return func(l *loader, path string, values []node) {
		identity := cmp.Or(*dst, new(api.WorkloadIdentity))
		*dst = identity
		openBlock(keys{
			"aud": replaced(&identity.Audience, line),
			"ttl": override(&identity.TTL, duration),
		}.with(noEffectKeys(`env file filepath extra_claims`)))(l, path, values)
	}
}

func consulAddress(s string) (string, error) {
	if scheme, _, found := strings.Cut(s, "://"); found && !slices.Contains([]string{"http", "https", "unix"}, scheme) {
		return "", errors.New("must be HOST:PORT, or a URL with the scheme http, https or unix")
	}
	return addressTemplate(s)
}

// secretLine keeps the value out of its error.
func secretLine(s string) (string, error) {
	if _, err := line(s); err != nil {
		return "", errors.New("must be one line of text")
	}
	return s, nil
}

func (l *loader) finishConsul() {
	c := &l.config.Consul
	l.switchFromEnv(&c.SSL, "consul.ssl", "CONSUL_HTTP_SSL")
	l.switchFromEnv(&c.VerifySSL, "consul.verify_ssl", "CONSUL_HTTP_SSL_VERIFY")
	if hasPassword(c.Address) {
		l.reject("consul.address", "must not hold a password, which logs would show; use consul.auth")
	}
	if l.isSet("consul.token") {
		c.TokenFile = ""
	} else if c.TokenFile != "" {
		c.Token = ""
	}
	options := l.config.Client.Options
	c.NoFingerprint = slices.Contains(splitList(options["fingerprint.denylist"]+","+options["fingerprint.blacklist"]), "consul")
}

func (l *loader) switchFromEnv(dst *bool, path, variable string) {
	text := os.Getenv(variable)
	if text == "" || l.isSet(path) {
		return
	}
	if on, err := boolean(text); err != nil {
		l.fail(place{}, variable, "%v", err)
	} else {
		*dst = on
	}
}

// public is an element of "Consuls" in /v1/agent/self.
func (c *Consul) public() Public {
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
	for name, role := range map[string]ConsulRole{"Server": c.Server, "Client": c.Client} {
		shown[name+"ServiceName"], shown[name+"AutoJoin"], shown[name+"HTTPCheckName"] = role.ServiceName, role.AutoJoin, role.HTTPCheckName
		shown[name+"FailuresBeforeCritical"], shown[name+"FailuresBeforeWarning"] = role.FailuresBeforeCritical, role.FailuresBeforeWarning
	}
	return shown
}
