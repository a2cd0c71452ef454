package tls

import (
	"fmt"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/rpc/certs"
)

var caInfoCommand = &cli.Command{
	Name:     "tls ca info",
	Args:     "<file>",
	Synopsis: "Show a certificate authority",
	Help:     "It shows each certificate in the PEM file.",
	Complete: cli.CompleteFiles("*.pem"),
	Local:    true,
	New:      func() cli.Runner { return new(caInfo) },
}

type caInfo struct{}

func (*caInfo) Flags(*cli.FlagSet) {}

func (*caInfo) Run(c *cli.Call, args []string) error { return printCertificates(c, args[0], true) }

var certInfoCommand = &cli.Command{
	Name:     "tls cert info",
	Args:     "<file>",
	Synopsis: "Show a certificate",
	Help:     "It shows each certificate in the PEM file.",
	Complete: cli.CompleteFiles("*.pem"),
	Local:    true,
	New:      func() cli.Runner { return new(certInfo) },
}

type certInfo struct{}

func (*certInfo) Flags(*cli.FlagSet) {}

func (*certInfo) Run(c *cli.Call, args []string) error { return printCertificates(c, args[0], false) }

func printCertificates(c *cli.Call, path string, asAuthority bool) error {
	found, err := certs.ReadCertificates(path)
	if err != nil {
		return cli.Failf("Error reading the certificate: %w", err)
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
			c.Println("")
		}
		c.Println(table.Body())
	}
	return nil
}
