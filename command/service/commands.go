// Package service has the commands for the built-in service catalog.
package service

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("service", "Look at the services that jobs register with the nomad provider"),
		serviceDeleteCommand,
		serviceInfoCommand,
		serviceListCommand,
	}
}
