package cli

import (
	"cmp"
	"os"

	"github.com/hashicorp/nomad/api"
)

// GeneralFlags are the flags of every command that talks to an agent.
type GeneralFlags struct {
	address, Region, Namespace, token string
	tls                               api.TLSConfig
	noColor, forceColor               bool
}

func (g *GeneralFlags) Flags(f *FlagSet) {
	f.String(&g.address, "address=<url>", "The agent to talk to. Default: NOMAD_ADDR, or http://127.0.0.1:4646.")
	f.String(&g.Region, "region=<region>", "The region to ask. Default: NOMAD_REGION, or the agent's own.")
	f.String(&g.Namespace, "namespace=<namespace>",
		`The namespace to work in, or "*" to search all. Default: NOMAD_NAMESPACE, or "default".`,
	).Completes(CompleteIDs("namespaces"))
	f.String(&g.token, "token=<secret>", "The secret ID of an ACL token. Default: NOMAD_TOKEN.")
	f.Bool(&g.noColor, "no-color", "Never color the output. NOMAD_CLI_NO_COLOR does the same.")
	f.Bool(&g.forceColor, "force-color",
		"Color the output even when it is not a terminal. NOMAD_CLI_FORCE_COLOR does the same.")
	f.String(&g.tls.CACert, "ca-cert=<file>",
		"A PEM file with the CA that signed the agent's certificate. It wins over -ca-path. Default: NOMAD_CACERT.",
	).Completes(CompleteFiles("*"))
	f.String(&g.tls.CAPath, "ca-path=<dir>", "A directory of such files. Default: NOMAD_CAPATH.").Completes(CompleteFiles("*"))
	f.String(&g.tls.ClientCert, "client-cert=<file>",
		"A PEM certificate to present to the agent. Default: NOMAD_CLIENT_CERT.").Completes(CompleteFiles("*"))
	f.String(&g.tls.ClientKey, "client-key=<file>",
		"The PEM key of that certificate. Default: NOMAD_CLIENT_KEY.").Completes(CompleteFiles("*"))
	f.String(&g.tls.TLSServerName, "tls-server-name=<name>",
		"The name to expect in the agent's certificate. Default: NOMAD_TLS_SERVER_NAME.")
	f.Bool(&g.tls.Insecure, "tls-skip-verify",
		"Accept any certificate from the agent, which is unsafe. NOMAD_SKIP_VERIFY=true does the same.")
	f.Bool(&g.tls.Insecure, "insecure", "The same as -tls-skip-verify.")
}

// config returns the client's configuration, in which flags override the NOMAD_* variables.
func (g *GeneralFlags) config() *api.Config {
	config := api.DefaultConfig()
	config.Address = DialableAddress(cmp.Or(g.address, config.Address))
	config.Region = cmp.Or(g.Region, config.Region)
	config.Namespace = cmp.Or(g.Namespace, config.Namespace)
	config.SecretID = cmp.Or(g.token, config.SecretID)

	tls := config.TLSConfig
	if g.tls.CACert != "" || g.tls.CAPath != "" {
		tls.CACert, tls.CAPath = g.tls.CACert, g.tls.CAPath
	}
	tls.ClientCert = cmp.Or(g.tls.ClientCert, tls.ClientCert)
	tls.ClientKey = cmp.Or(g.tls.ClientKey, tls.ClientKey)
	tls.TLSServerName = cmp.Or(g.tls.TLSServerName, tls.TLSServerName)
	tls.Insecure = tls.Insecure || g.tls.Insecure
	return config
}

// wantsColor reports whether to color a stream.
func (g *GeneralFlags) wantsColor(terminal bool) bool {
	switch {
	case g.noColor, os.Getenv("NOMAD_CLI_NO_COLOR") != "":
		return false
	case g.forceColor, os.Getenv("NOMAD_CLI_FORCE_COLOR") != "":
		return true
	default:
		return terminal && os.Getenv("NO_COLOR") == ""
	}
}
