package tls

import (
	"os"
	"testing"

	"github.com/shoenig/test/must"
)

func TestTLSCommands(t *testing.T) {
	t.Chdir(t.TempDir())
	run := newAgent(t).Run
	run("tls cert create -server").Is(t, 1, "nomad-agent-ca.pem: no such file")
	run("tls ca create -name-constraint -additional-domain example -common-name ours").Is(t, 0, "saved to: nomad-agent-ca-key.pem")
	run("tls ca info nomad-agent-ca.pem").Is(t, 0, "CN=ours ", "[nomad localhost example]")
	run("tls cert create -client -region eu -additional-dnsname a.example -additional-ipaddress 10.0.0.1").Is(t, 0, "eu-client-nomad.pem")
	run("tls cert info eu-client-nomad.pem").Is(t, 0, "[a.example client.eu.nomad localhost]", "[10.0.0.1 127.0.0.1]")
	key, err := os.Stat("eu-client-nomad-key.pem")
	must.NoError(t, err)
	must.Eq(t, 0o600, key.Mode().Perm())

	must.NoError(t, os.WriteFile("global-cli-nomad-key.pem", nil, 0o600))
	for line, says := range map[string]string{
		"ca create":                                      "already exists",
		"ca create -domain other":                        "need -name-constraint",
		"cert create -cli":                               `"global-cli-nomad-key.pem" already exists`,
		"cert create -cli -server":                       "exactly one of",
		"cert create -server -days 0":                    "-days",
		"cert create -server -region ../x":               "-region",
		"cert create -server -additional-ipaddress x":    "want an IP address",
		"cert create -server -additional-dnsname a.test": "a.test",
		"cert info nomad-agent-ca-key.pem":               "holds no certificate",
	} {
		run("tls "+line).Is(t, 1, says)
	}
	files, err := os.ReadDir(".")
	must.NoError(t, err)
	must.Len(t, 5, files, must.Sprint("a command that fails leaves no file"))
}
