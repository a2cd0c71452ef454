// Package eval has the commands that inspect and delete evaluations.
package eval

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("eval", "Examine the scheduler's evaluations"),
		evalDeleteCommand,
		evalListCommand,
		evalStatusCommand,
	}
}
