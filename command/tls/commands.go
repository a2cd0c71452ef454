// Package tls has the commands that create and print certificates.
package tls

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("tls", "Make and read certificates for a cluster"),
		cli.Group("tls ca", "Make and read a certificate authority"),
		caCreateCommand,
		caInfoCommand,
		cli.Group("tls cert", "Make and read the certificates of agents and users"),
		certCreateCommand,
		certInfoCommand,
	}
}
