// Package operator has the commands that look after the cluster itself: "operator",
// "server", "system", "monitor" and "agent-info".
package operator

import "github.com/drover/drover/command/internal/cli"

// Commands lists the commands and groups of this package.
func Commands() []*cli.Command {
	return []*cli.Command{
		agentInfoCommand,
		monitorAgentCommand,
		cli.Group("operator", "Look after the cluster itself"),
		operatorAPICommand,
		cli.Group("operator autopilot", "Examine and tune how servers are promoted and removed"),
		autopilotGetCommand,
		autopilotHealthCommand,
		autopilotSetCommand,
		cli.Group("operator gossip", "Work with the gossip between servers"),
		cli.Group("operator gossip keyring", "Manage the keys that encrypt gossip"),
		gossipKeyGenerateCommand,
		gossipKeyInstallCommand,
		gossipKeyListCommand,
		gossipKeyRemoveCommand,
		gossipKeyUseCommand,
		operatorMetricsCommand,
		cli.Group("operator raft", "Examine and change the servers that hold the state"),
		raftListPeersCommand,
		raftRemovePeerCommand,
		raftTransferCommand,
		cli.Group("operator root", "Work with the cluster's root keys"),
		cli.Group("operator root keyring", "Manage the keys that encrypt variables and sign identities"),
		rootKeyListCommand,
		rootKeyRemoveCommand,
		rootKeyRotateCommand,
		cli.Group("operator scheduler", "Examine and change the scheduler's settings"),
		schedulerGetCommand,
		schedulerSetCommand,
		cli.Group("operator snapshot", "Back up and restore the servers' state"),
		snapshotInspectCommand,
		snapshotRestoreCommand,
		snapshotSaveCommand,
		cli.Group("server", "Examine and change the set of servers"),
		serverApproveCommand,
		serverForceLeaveCommand,
		serverJoinCommand,
		serverMembersCommand,
		cli.Group("system", "Run the cluster's housekeeping"),
		systemGCCommand,
		cli.Group("system reconcile", "Bring derived state up to date"),
		systemReconcileCommand,
	}
}
