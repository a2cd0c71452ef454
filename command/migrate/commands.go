// Package migrate has the commands that move a cluster from upstream to Drover.
// It parses their flags and prints their reports; packages inplace and transfer do the work.
package migrate

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands(stopLocal StopLocalTasks) []*cli.Command {
	return []*cli.Command{
		cli.Group("migrate", "Move a cluster from upstream Nomad to Drover"),
		migrateCheckCommand,
		migrateTakeoverCommand,
		migrateStatusCommand,
		migrateRollbackCommand(stopLocal),
		migrateImportCommand,
		migrateReleaseCommand,
	}
}
