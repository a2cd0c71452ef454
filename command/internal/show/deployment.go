package show

import (
	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// DeploymentTable lists deployments.
func DeploymentTable(c *cli.Call, list []*api.Deployment) string {
	if len(list) == 0 {
		return "No deployments found"
	}
	table := format.NewTable("ID|Job ID|Job Version|Status|Description")
	for _, d := range list {
		table.Row(c.ID(d.ID), d.JobID, d.JobVersion, d.Status, d.StatusDescription)
	}
	return table.String()
}

// Deployment is the whole status of a deployment.
func Deployment(c *cli.Call, d *api.Deployment) string {
	var pairs format.Pairs
	pairs.Add("ID", c.ID(d.ID))
	pairs.Add("Job ID", d.JobID)
	pairs.Add("Job Version", d.JobVersion)
	pairs.Add("Status", d.Status)
	pairs.Add("Description", d.StatusDescription)
	return pairs.String() + DeployedGroups(c, d)
}

// DeployedGroups is the "Deployed" section, with the empty line before it. Columns that
// apply to no group are left out.
func DeployedGroups(c *cli.Call, d *api.Deployment) string {
	if len(d.TaskGroups) == 0 {
		return ""
	}
	var reverts, canaries, deadlines bool
	for _, g := range d.TaskGroups {
		reverts = reverts || g.AutoRevert
		canaries = canaries || g.DesiredCanaries > 0
		deadlines = deadlines || g.ProgressDeadline != 0
	}
	table := format.NewTable("Task Group|Auto Revert|Promoted|Desired|Canaries|Placed|Healthy|Unhealthy|Progress Deadline")
	table.ShowIf(reverts, "Auto Revert")
	table.ShowIf(canaries, "Promoted", "Canaries")
	table.ShowIf(deadlines, "Progress Deadline")
	for name, g := range format.Sorted(d.TaskGroups) {
		var promoted any = "N/A"
		if g.DesiredCanaries > 0 {
			promoted = g.Promoted
		}
		table.Row(name, g.AutoRevert, promoted, g.DesiredTotal, g.DesiredCanaries,
			g.PlacedAllocs, g.HealthyAllocs, g.UnhealthyAllocs, format.TimeOrNA(g.RequireProgressBy))
	}
	return "\n\n" + c.Paint(cli.Bold, "Deployed") + "\n" + table.String()
}
