package command

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// rollbackWait bounds the wait for a rollback's deployment, since a rollback
// that changes no allocation makes none.
const rollbackWait = 5 * time.Second

// monitorDeployment reports on a deployment until it ends, and then on the
// rollback if it causes one. It fails unless the first deployment succeeded.
func (c *call) monitorDeployment(namespace, id string) error {
	c.stagef("Monitoring deployment %q", c.id(id))
	d, err := c.followDeployment(namespace, id)
	if err != nil || d.Status == api.DeploymentStatusSuccessful {
		return err
	}
	if rollback := c.rollbackOf(d); rollback != "" {
		_, err = c.followDeployment(namespace, rollback)
	}
	return exitWith(1, err)
}

func (c *call) followDeployment(namespace, id string) (*api.Deployment, error) {
	var last *api.Deployment
	progress := &pacer{print: func(text string) { c.println("    \n" + now() + "\n" + text) }}
	defer progress.flush()
	err := watch(c.ctx, c, namespace, "/v1/deployment/"+url.PathEscape(id), func(d api.Deployment) bool {
		last = &d
		text := c.deploymentText(&d)
		if c.verbose() {
			if allocs, _, err := c.client.Deployments().Allocations(id, c.query(namespace)); err == nil && len(allocs) > 0 {
				text += "\n\n" + c.paint(bold, "Allocations") + "\n" + c.allocTable(allocs)
			}
		}
		progress.report(d.Status+d.StatusDescription, text)
		return slices.Contains([]string{api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}, d.Status)
	})
	if err != nil {
		return nil, failf("Error monitoring deployment %q: %w", c.id(id), err)
	}
	return last, nil
}

// rollbackOf returns the ID of the deployment that undoes a failed one, if any.
func (c *call) rollbackOf(failed *api.Deployment) (id string) {
	if !strings.Contains(failed.StatusDescription, "- rolling back") {
		return ""
	}
	ctx, cancel := context.WithTimeout(c.ctx, rollbackWait)
	defer cancel()
	// An error leaves id empty: the outcome that counts is already known.
	_ = watch(ctx, c, failed.Namespace, jobPath(failed.JobID)+"/deployment", func(latest api.Deployment) bool {
		if latest.JobVersion > failed.JobVersion {
			id = latest.ID
		}
		return id != ""
	})
	return id
}

// deploymentText is the whole status of a deployment.
func (c *call) deploymentText(d *api.Deployment) string {
	var pairs format.Pairs
	pairs.Add("ID", c.id(d.ID))
	pairs.Add("Job ID", d.JobID)
	pairs.Add("Job Version", d.JobVersion)
	pairs.Add("Status", d.Status)
	pairs.Add("Description", d.StatusDescription)
	return pairs.String() + c.deployedGroups(d)
}

// deployedGroups is the section on a deployment's groups, from its empty line
// on. Columns that no group has a use for are left out.
func (c *call) deployedGroups(d *api.Deployment) string {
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
	for name, g := range sorted(d.TaskGroups) {
		var promoted any = "N/A"
		if g.DesiredCanaries > 0 {
			promoted = g.Promoted
		}
		table.Row(name, g.AutoRevert, promoted, g.DesiredTotal, g.DesiredCanaries,
			g.PlacedAllocs, g.HealthyAllocs, g.UnhealthyAllocs, timeOrNA(g.RequireProgressBy))
	}
	return "\n\n" + c.paint(bold, "Deployed") + "\n" + table.String()
}

func timeOrNA(t time.Time) string {
	if text := format.Time(t); text != "" {
		return text
	}
	return "N/A"
}
