// Package variable has the "var" commands, for variables and their locks.
package variable

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("var", "Work with variables, which are stored encrypted"),
		varGetCommand,
		varInitCommand,
		varListCommand,
		varLockCommand,
		varPurgeCommand,
		varPutCommand,
	}
}
