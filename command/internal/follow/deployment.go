package follow

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/show"
)

// rollbackWait bounds the wait for a rollback's deployment, since a rollback
// that changes no allocation makes none.
const rollbackWait = 5 * time.Second

// Deployment reports on a deployment until it ends, and then on the
// rollback if it causes one. It fails unless the first deployment succeeded.
func Deployment(c *cli.Call, namespace, id string) error {
	c.Stagef("Monitoring deployment %q", c.ID(id))
	d, err := watchDeployment(c, namespace, id)
	if err != nil || d.Status == api.DeploymentStatusSuccessful {
		return err
	}
	if rollback := rollbackOf(c, d); rollback != "" {
		_, err = watchDeployment(c, namespace, rollback)
	}
	return cli.ExitWith(1, err)
}

// watchedDeployment has a field that only Drover's servers set.
type watchedDeployment struct {
	api.Deployment
	WaitingFor string
}

func watchDeployment(c *cli.Call, namespace, id string) (*api.Deployment, error) {
	var last *api.Deployment
	progress := &throttle{print: func(text string) { c.Println("    \n" + format.Now() + "\n" + text) }}
	defer progress.flush()
	err := Watch(c.Ctx, c, namespace, "/v1/deployment/"+url.PathEscape(id), func(shown watchedDeployment) bool {
		d := shown.Deployment
		last = &d
		text := show.Deployment(c, &d)
		if shown.WaitingFor != "" {
			text += "\n\nWaiting for " + format.Text(shown.WaitingFor)
		}
		if c.Verbose() {
			if allocs, _, err := c.Client.Deployments().Allocations(id, c.Query(namespace)); err == nil && len(allocs) > 0 {
				text += "\n\n" + c.Paint(cli.Bold, "Allocations") + "\n" + show.AllocTable(c, allocs)
			}
		}
		progress.report(d.Status+d.StatusDescription+shown.WaitingFor, text)
		return slices.Contains([]string{api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}, d.Status)
	})
	if err != nil {
		return nil, cli.Failf("Error monitoring deployment %q: %w", c.ID(id), err)
	}
	return last, nil
}

// rollbackOf returns the ID of the deployment that undoes a failed one, if any.
func rollbackOf(c *cli.Call, failed *api.Deployment) (id string) {
	if !strings.Contains(failed.StatusDescription, "- rolling back") {
		return ""
	}
	ctx, cancel := context.WithTimeout(c.Ctx, rollbackWait)
	defer cancel()
	// An error leaves id empty: the first deployment has already decided the exit code.
	_ = Watch(ctx, c, failed.Namespace, lookup.JobPath(failed.JobID)+"/deployment", func(latest api.Deployment) bool {
		if latest.JobVersion > failed.JobVersion {
			id = latest.ID
		}
		return id != ""
	})
	return id
}
