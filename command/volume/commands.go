// Package volume has the commands for CSI volumes, host volumes and CSI plugins.
package volume

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("plugin", "Inspect CSI plugins"),
		pluginStatusCommand,
		cli.Group("volume", "Create, inspect and remove volumes"),
		volumeCreateCommand,
		volumeDeleteCommand,
		volumeDeregisterCommand,
		volumeDetachCommand,
		volumeInitCommand,
		volumeRegisterCommand,
		cli.Group("volume snapshot", "Manage snapshots of CSI volumes"),
		volumeSnapshotCreateCommand,
		volumeSnapshotDeleteCommand,
		volumeSnapshotListCommand,
		volumeStatusCommand,
	}
}
