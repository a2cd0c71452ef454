package tls

import (
	"cmp"
	"crypto/x509/pkix"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/rpc/certs"
)

// maxCertificateDays is a century. Certificates cannot name a year past 9999.
const maxCertificateDays = 36500

var caCreateCommand = &cli.Command{
	Name:     "tls ca create",
	Synopsis: "Make a certificate authority",
	Help: `It writes DOMAIN-agent-ca.pem and DOMAIN-agent-ca-key.pem to the current directory, and
		overwrites nothing. Every agent needs the first. Whoever has the second can pose as a server.`,
	Local: true,
	New:   func() cli.Runner { return new(caCreate) },
}

type caCreate struct {
	days         int
	domain       string
	constrain    bool
	otherDomains []string
	subject      pkix.Name
}

func (o *caCreate) Flags(f *cli.FlagSet) {
	o.days, o.domain = 5*365, certs.Domain
	f.Int(&o.days, "days=<number>", "How long the authority lasts. Default: 1825.")
	f.Bool(&o.constrain, "name-constraint", `Let it vouch only for names in -domain, -additional-domain, "nomad" and "localhost".`)
	f.String(&o.domain, "domain=<domain>", `With -name-constraint, the cluster's domain. Default: "nomad".`)
	f.Strings(&o.otherDomains, "additional-domain=<domain>", "With -name-constraint, one more domain. May be repeated.")
	f.String(&o.subject.CommonName, "common-name=<name>", "The authority's name. Its serial number is added.")
	f.Strings(&o.subject.Country, "country=<code>", "The country in its subject.")
	f.Strings(&o.subject.Province, "province=<name>", "The province or state in its subject.")
	f.Strings(&o.subject.Locality, "locality=<name>", "The town in its subject.")
	f.Strings(&o.subject.StreetAddress, "street-address=<address>", "The street in its subject.")
	f.Strings(&o.subject.PostalCode, "postal-code=<code>", "The postal code in its subject.")
	f.Strings(&o.subject.Organization, "organization=<name>", "The organization in its subject.")
	f.Strings(&o.subject.OrganizationalUnit, "organizational-unit=<name>", "The part of that organization.")
}

func (o *caCreate) Run(c *cli.Call, _ []string) error {
	expires, err := expiryAfter(o.days)
	if err = cmp.Or(err, checkLabel("domain", o.domain)); err != nil {
		return err
	}
	var permitted []string
	if o.constrain {
		permitted = distinct(append([]string{o.domain, "localhost", certs.Domain}, o.otherDomains...))
	} else if o.domain != certs.Domain || len(o.otherDomains) > 0 {
		return cli.Usagef("The -domain and -additional-domain flags need -name-constraint")
	}
	ca, err := certs.NewAuthority(o.subject, permitted, expires)
	if err != nil {
		return cli.Failf("Error making the CA: %w", err)
	}
	certificate, key := pairFiles(o.domain + "-agent-ca")
	if err := savePair(ca, certificate, key); err != nil {
		return err
	}
	c.Printf("==> CA certificate saved to: %s\n==> CA certificate key saved to: %s", certificate, key)
	return nil
}

var certCreateCommand = &cli.Command{
	Name:     "tls cert create",
	Synopsis: "Make a certificate for a server, a client or the command line",
	Help: `Give one of -server, -client and -cli. It writes REGION-ROLE-DOMAIN.pem and
		REGION-ROLE-DOMAIN-key.pem to the current directory, and overwrites nothing. An agent that is
		both server and client needs a server's.`,
	Local: true,
	New:   func() cli.Runner { return new(certCreate) },
}

type certCreate struct {
	server, client, cli bool
	days                int
	region, domain      string
	caFile, keyFile     string
	names               []string
	addresses           []net.IP
}

func (o *certCreate) Flags(f *cli.FlagSet) {
	o.days, o.region, o.domain = 365, "global", certs.Domain
	f.Bool(&o.server, "server", "Make a server's certificate.")
	f.Bool(&o.client, "client", "Make a client's certificate.")
	f.Bool(&o.cli, "cli", "Make one for the command line, and other users of the HTTP API.")
	f.Int(&o.days, "days=<number>", "How long it lasts. Default: 365.")
	f.String(&o.region, "region=<region>", `The agent's region. Default: "global".`)
	f.String(&o.domain, "domain=<domain>", `The end of its name. Agents look for "nomad", the default.`)
	f.String(&o.caFile, "ca=<file>", "The authority's certificate. Default: DOMAIN-agent-ca.pem.").Completes(cli.CompleteFiles("*"))
	f.String(&o.keyFile, "key=<file>", "The authority's key. Default: DOMAIN-agent-ca-key.pem.").Completes(cli.CompleteFiles("*"))
	f.Strings(&o.names, "additional-dnsname=<name>", "One more name, besides localhost. May be repeated.")
	f.Func("additional-ipaddress=<address>", "One more address, besides an agent's 127.0.0.1. May be repeated.", func(text string) error {
		address := net.ParseIP(strings.TrimSpace(text))
		if address == nil {
			return errors.New("want an IP address")
		}
		o.addresses = append(o.addresses, address)
		return nil
	})
}

func (o *certCreate) role() (role certs.Role, title string, err error) {
	switch {
	case o.server && !o.client && !o.cli:
		return certs.Server, "Server", nil
	case o.client && !o.server && !o.cli:
		return certs.Client, "Client", nil
	case o.cli && !o.server && !o.client:
		return certs.CLI, "CLI", nil
	}
	return "", "", cli.Usagef("Give exactly one of -server, -client and -cli")
}

func (o *certCreate) Run(c *cli.Call, _ []string) error {
	role, title, roleErr := o.role()
	expires, err := expiryAfter(o.days)
	if err = cmp.Or(roleErr, err, checkLabel("region", o.region), checkLabel("domain", o.domain)); err != nil {
		return err
	}
	caFile, keyFile := pairFiles(o.domain + "-agent-ca")
	caFile, keyFile = cmp.Or(o.caFile, caFile), cmp.Or(o.keyFile, keyFile)
	ca, err := certs.ReadPair(caFile, keyFile)
	if err != nil {
		return cli.Failf("Error reading the CA: %w", err)
	}
	if role != certs.CLI {
		o.addresses = append(o.addresses, net.IPv4(127, 0, 0, 1))
	}
	name := role.Name(o.region, o.domain)
	issued, err := ca.Issue(name, distinct(append(o.names, name, "localhost")), o.addresses, expires)
	if err != nil {
		return cli.Failf("Error making the certificate with %s and %s: %w", caFile, keyFile, err)
	}
	certificate, key := pairFiles(o.region + "-" + string(role) + "-" + o.domain)
	if err := savePair(issued, certificate, key); err != nil {
		return err
	}
	c.Printf("==> Using CA file %s and CA key %s", caFile, keyFile)
	c.Printf("==> %s Certificate saved to %s\n==> %[1]s Certificate key saved to %[3]s", title, certificate, key)
	if role == certs.Server {
		c.Warnf("==> WARNING: Whoever has this key can join the servers and read every secret of the cluster. Keep it on servers only.")
	}
	return nil
}

func expiryAfter(days int) (time.Time, error) {
	if days < 1 || days > maxCertificateDays {
		return time.Time{}, cli.Usagef("The -days flag must be between 1 and %d", maxCertificateDays)
	}
	return time.Now().AddDate(0, 0, days), nil
}

// checkLabel checks a value that becomes part of a DNS name and of a file's name.
func checkLabel(flag, value string) error {
	if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' || r == '/' || r == '*' }) {
		return cli.Usagef("The -%s flag must be part of a DNS name, and %q is not", flag, value)
	}
	return nil
}

func distinct(names []string) (kept []string) {
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

func pairFiles(stem string) (certificate, key string) { return stem + ".pem", stem + "-key.pem" }

// savePair writes both files or neither.
func savePair(pair certs.Pair, certificate, key string) error {
	if err := saveNew(certificate, pair.Certificate, 0o644); err != nil {
		return err
	}
	if err := saveNew(key, pair.Key, 0o600); err != nil {
		return errors.Join(err, os.Remove(certificate))
	}
	return nil
}

func saveNew(path string, text []byte, mode fs.FileMode) error {
	if err := cli.WriteNewFile(path, string(text), mode); errors.Is(err, fs.ErrExist) {
		return cli.Failf("The file %q already exists", path)
	} else if err != nil {
		return cli.Failf("Error saving: %w", err)
	}
	return nil
}
