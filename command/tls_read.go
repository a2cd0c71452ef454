package command

import (
	"cmp"
	"fmt"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
	"github.com/drover/drover/rpc/certs"
)

var _ = register[caInfo](&command{
	name:     "tls ca info",
	args:     "<file>",
	synopsis: "Show a certificate authority",
	help:     "It shows each certificate in the PEM file.",
	complete: completeFiles("*.pem"),
	local:    true,
})

type caInfo struct{}

func (*caInfo) flags(*flagSet) {}

func (*caInfo) run(c *call, args []string) error { return printCertificates(c, args[0], true) }

var _ = register[certInfo](&command{
	name:     "tls cert info",
	args:     "<file>",
	synopsis: "Show a certificate",
	help:     "It shows each certificate in the PEM file.",
	complete: completeFiles("*.pem"),
	local:    true,
})

type certInfo struct{}

func (*certInfo) flags(*flagSet) {}

func (*certInfo) run(c *call, args []string) error { return printCertificates(c, args[0], false) }

func printCertificates(c *call, path string, asAuthority bool) error {
	found, err := certs.ReadCertificates(path)
	if err != nil {
		return failf("Error reading the certificate: %w", err)
	}
	for i, certificate := range found {
		table := format.NewTable("Field|Value")
		table.Row("Serial Number", certificate.SerialNumber.String())
		table.Row("Issuer CN", certificate.Issuer.CommonName)
		table.Row("Common Name", certificate.Subject.String())
		table.Row("Expiry Date", certificate.NotAfter.String())
		if asAuthority {
			table.Row("Permitted DNS Domains", fmt.Sprint(certificate.PermittedDNSDomains))
		} else {
			table.Row("DNS Names", fmt.Sprint(certificate.DNSNames))
			table.Row("IP Addresses", fmt.Sprint(certificate.IPAddresses))
		}
		if i > 0 {
			c.println("")
		}
		c.println(table.Body())
	}
	return nil
}

// newClient reads the PEM files itself, since the api module stumbles over a byte order mark.
func newClient(config api.Config) (*api.Client, error) {
	tls := *config.TLSConfig
	read := func(what string, path *string, text *[]byte) (err error) {
		if *path == "" {
			return nil
		}
		if *text, err = certs.ReadFile(*path); err != nil {
			return fmt.Errorf("the %s: %w", what, err)
		} else if len(*text) == 0 {
			return fmt.Errorf("the %s: %s is empty", what, *path)
		}
		*path = ""
		return nil
	}
	if err := cmp.Or(
		read("CA certificate", &tls.CACert, &tls.CACertPEM),
		read("client certificate", &tls.ClientCert, &tls.ClientCertPEM),
		read("client key", &tls.ClientKey, &tls.ClientKeyPEM),
	); err != nil {
		return nil, err
	}
	config.TLSConfig = &tls
	return api.NewClient(&config)
}
