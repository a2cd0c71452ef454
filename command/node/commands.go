// Package node has the commands for client nodes, their drains and node pools.
package node

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		cli.Group("node", "Examine and control client nodes"),
		nodeConfigCommand,
		nodeDrainCommand,
		nodeEligibilityCommand,
		cli.Group("node meta", "Read and change a node's metadata"),
		nodeMetaApplyCommand,
		nodeMetaReadCommand,
		cli.Group("node pool", "Manage node pools, which set nodes aside for certain jobs"),
		nodePoolApplyCommand,
		nodePoolDeleteCommand,
		nodePoolInfoCommand,
		nodePoolInitCommand,
		nodePoolJobsCommand,
		nodePoolListCommand,
		nodePoolNodesCommand,
		nodePurgeCommand,
		nodeStatusCommand,
	}
}
