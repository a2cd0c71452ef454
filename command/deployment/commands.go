// Package deployment has the commands that list and steer deployments, including
// "job deployments" and "job promote".
package deployment

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("deployment", "Follow and steer the roll-out of job versions"),
		deploymentFailCommand,
		deploymentListCommand,
		deploymentPauseCommand,
		deploymentPromoteCommand,
		deploymentResumeCommand,
		deploymentStatusCommand,
		jobDeploymentsCommand,
		jobPromoteCommand,
	}
}
