package providers

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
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

	AutoAdvertise, ChecksUseAdvertise bool
	Tags                              []string
	Server, Client                    ConsulRole

	ServiceAuthMethod, TaskAuthMethod string
	// These are used where a job has no identity for Consul. They may be nil.
	ServiceIdentity, TaskIdentity *api.WorkloadIdentity
}

// ConsulRole says how a server or a client appears in Consul, and whether it looks for servers there.
type ConsulRole struct {
	ServiceName                                   string
	AutoJoin                                      bool
	HTTPCheckName, RPCCheckName, SerfCheckName    string
	FailuresBeforeCritical, FailuresBeforeWarning int
}

// Section sets the defaults and returns the keys that change them.
func (c *Consul) Section() section.Section {
	*c = defaultConsul()
	return section.Section{
		Root:   schema.Keys{"consul": c.decodeBlocks},
		Finish: c.finish,
	}
}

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

// decodeBlocks skips, with a warning, the blocks of any cluster but the default one.
func (c *Consul) decodeBlocks(d *schema.Decoder, path string, values []hcltree.Node) {
	for _, b := range d.Blocks(path, values) {
		other := slices.IndexFunc(b.Children, func(n hcltree.Node) bool {
			return strings.EqualFold(n.Name, "name") && n.Text != "" && n.Text != "default"
		})
		if other >= 0 {
			d.WarnAt(b.Pos, path, "the block named %s has no effect: Drover uses one Consul cluster", schema.Quote(b.Children[other].Text))
		} else {
			consulKeys(c)(d, path, []hcltree.Node{b})
		}
	}
}

func consulKeys(c *Consul) schema.Key {
	declared := schema.Keys{
		"name":      schema.Checked(schema.Line),
		"address":   schema.NonZero(&c.Address, consulAddress),
		"namespace": schema.NonZero(&c.Namespace, schema.Line),
		"timeout":   schema.NonZero(&c.Timeout, schema.Duration),
		"token":     schema.NonZero(&c.Token, secretLine),
		"auth":      schema.NonZero(&c.Auth, secretLine),

		"ssl":        schema.Override(&c.SSL, schema.Bool),
		"verify_ssl": schema.Override(&c.VerifySSL, schema.Bool),
		"ca_file":    schema.NonZero(&c.CAFile, schema.Line),
		"cert_file":  schema.NonZero(&c.CertFile, schema.Line),
		"key_file":   schema.NonZero(&c.KeyFile, schema.Line),

		"auto_advertise":         schema.Override(&c.AutoAdvertise, schema.Bool),
		"checks_use_advertise":   schema.Override(&c.ChecksUseAdvertise, schema.Bool),
		"tags":                   schema.Append(&c.Tags, schema.Line),
		"server_rpc_check_name":  schema.NonZero(&c.Server.RPCCheckName, schema.Line),
		"server_serf_check_name": schema.NonZero(&c.Server.SerfCheckName, schema.Line),

		"service_auth_method": schema.NonZero(&c.ServiceAuthMethod, schema.Line),
		"task_auth_method":    schema.NonZero(&c.TaskAuthMethod, schema.Line),
		"service_identity":    consulIdentityKeys(&c.ServiceIdentity),
		"task_identity":       consulIdentityKeys(&c.TaskIdentity),
	}
	for name, role := range map[string]*ConsulRole{"server": &c.Server, "client": &c.Client} {
		declared.With(schema.Keys{
			name + "_service_name":             schema.NonZero(&role.ServiceName, schema.Line),
			name + "_auto_join":                schema.Override(&role.AutoJoin, schema.Bool),
			name + "_http_check_name":          schema.NonZero(&role.HTTPCheckName, schema.Line),
			name + "_failures_before_critical": schema.NonZero(&role.FailuresBeforeCritical, schema.Count),
			name + "_failures_before_warning":  schema.NonZero(&role.FailuresBeforeWarning, schema.Count),
		})
	}
	// The first three are for Consul Connect, and upstream has retired the last.
	return schema.OpenBlock(declared.With(section.NoEffectKeys(`grpc_address grpc_ca_file share_ssl allow_unauthenticated`)))
}

func consulIdentityKeys(dst **api.WorkloadIdentity) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		identity := cmp.Or(*dst, new(api.WorkloadIdentity))
		*dst = identity
		schema.OpenBlock(schema.Keys{
			"aud": schema.Replace(&identity.Audience, schema.Line),
			"ttl": schema.Override(&identity.TTL, schema.Duration),
		}.With(section.NoEffectKeys(`env file filepath extra_claims`)))(d, path, values)
	}
}

func consulAddress(s string) (string, error) {
	if scheme, _, found := strings.Cut(s, "://"); found && !slices.Contains([]string{"http", "https", "unix"}, scheme) {
		return "", errors.New("must be HOST:PORT, or a URL with the scheme http, https or unix")
	}
	return section.AddressTemplate(s)
}

// secretLine keeps the value out of its error.
func secretLine(s string) (string, error) {
	if _, err := schema.Line(s); err != nil {
		return "", errors.New("must be one line of text")
	}
	return s, nil
}

// finish fills in from the environment what no source has set.
func (c *Consul) finish(d *schema.Decoder) {
	boolFromEnv(d, &c.SSL, "consul.ssl", "CONSUL_HTTP_SSL")
	boolFromEnv(d, &c.VerifySSL, "consul.verify_ssl", "CONSUL_HTTP_SSL_VERIFY")
	if section.HasPassword(c.Address) {
		d.Fail("consul.address", "must not hold a password, which logs would show; use consul.auth")
	}
	if d.IsSet("consul.token") {
		c.TokenFile = ""
	} else if c.TokenFile != "" {
		c.Token = ""
	}
}

func boolFromEnv(d *schema.Decoder, dst *bool, path, variable string) {
	text := os.Getenv(variable)
	if text == "" || d.IsSet(path) {
		return
	}
	if on, err := schema.Bool(text); err != nil {
		d.FailAt(hcltree.Pos{}, variable, "%v", err)
	} else {
		*dst = on
	}
}
