// Package alloc has the commands that inspect, control and read from allocations.
package alloc

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("alloc", "Examine and control allocations"),
		allocChecksCommand,
		allocExecCommand,
		allocFSCommand,
		allocLogsCommand,
		allocRestartCommand,
		allocSignalCommand,
		allocStatusCommand,
		allocStopCommand,
	}
}
