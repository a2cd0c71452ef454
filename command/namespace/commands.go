// Package namespace has the commands that manage namespaces.
package namespace

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("namespace", "Manage namespaces, which keep groups of jobs apart"),
		namespaceApplyCommand,
		namespaceDeleteCommand,
		namespaceInspectCommand,
		namespaceListCommand,
		namespaceStatusCommand,
	}
}
