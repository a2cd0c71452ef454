// Package scaling has the commands for scaling policies, and "job scale" and
// "job scaling-events".
package scaling

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		jobScaleCommand,
		jobScalingEventsCommand,
		cli.Group("scaling", "Examine the scaling blocks of jobs"),
		cli.Group("scaling policy", "Examine scaling policies"),
		scalingPolicyInfoCommand,
		scalingPolicyListCommand,
	}
}
