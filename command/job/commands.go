// Package job has the commands that submit, stop, restart and inspect jobs. Those
// about a job's deployments and its counts are in the packages deployment and scaling.
package job

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("job", "Run, stop and examine jobs"),
		jobActionCommand,
		jobAllocsCommand,
		jobDispatchCommand,
		jobEvalCommand,
		jobExplainCommand,
		jobHistoryCommand,
		jobInitCommand,
		jobInspectCommand,
		cli.Group("job periodic", "Work with periodic jobs"),
		jobPeriodicForceCommand,
		jobPlanCommand,
		jobRestartCommand,
		jobRevertCommand,
		jobRunCommand,
		jobStartCommand,
		jobStatusCommand,
		jobStopCommand,
		cli.Group("job tag", "Name versions of a job"),
		jobTagApplyCommand,
		jobTagUnsetCommand,
		jobValidateCommand,
	}
}
