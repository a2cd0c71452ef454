package follow

import (
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

// exitUnplaced is the exit code when an evaluation could not place everything.
const exitUnplaced = 2

// EvalAndDeployment follows an evaluation and then its deployment. Its error carries
// upstream's exit code: 1 for a deployment that did not succeed, and 2 when
// there is no deployment and something was not placed.
func EvalAndDeployment(c *cli.Call, namespace, evalID string) error {
	eval, err := evaluation(c, namespace, evalID)
	switch {
	case err != nil:
		return err
	case eval.DeploymentID != "":
		return Deployment(c, namespace, eval.DeploymentID)
	case len(eval.FailedTGAllocs) > 0:
		return cli.ExitWith(exitUnplaced, nil)
	default:
		return nil
	}
}

// evaluation reports on an evaluation, and on those chained to it, until they
// have finished. It returns the last.
func evaluation(c *cli.Call, namespace, id string) (*api.Evaluation, error) {
	for {
		c.Stagef("Monitoring evaluation %q", c.ID(id))
		path := "/v1/evaluation/" + url.PathEscape(id)
		seen := &api.Evaluation{Status: api.EvalStatusPending}
		allocs := allocReporter{}
		err := Watch(c.Ctx, c, namespace, path, func(eval api.Evaluation) bool {
			reportEvalCause(c, seen, &eval)
			// These lines are only detail, so the wait goes on without them.
			placed, _ := lookup.Get[[]*lookup.AllocStub](c, path+"/allocations", c.Query(namespace))
			allocs.report(c, placed, eval.CreateIndex)
			if eval.Status != seen.Status {
				c.Progressf("Evaluation status changed: %q -> %q", seen.Status, eval.Status)
			}
			seen = &eval
			return slices.Contains([]string{api.EvalStatusComplete, api.EvalStatusFailed, api.EvalStatusCancelled}, eval.Status)
		})
		if err != nil {
			return nil, cli.Failf("Error monitoring evaluation %q: %w", c.ID(id), err)
		}
		reportEvalEnd(c, seen)
		if seen.NextEval == "" {
			return seen, nil
		}
		id = seen.NextEval
	}
}

func reportEvalCause(c *cli.Call, seen, eval *api.Evaluation) {
	if eval.NodeID != seen.NodeID {
		c.Progressf("Evaluation triggered by node %q", c.ID(eval.NodeID))
	}
	if eval.JobID != seen.JobID {
		c.Progressf("Evaluation triggered by job %q", eval.JobID)
	}
	if eval.DeploymentID != seen.DeploymentID {
		c.Progressf("Evaluation within deployment: %q", c.ID(eval.DeploymentID))
	}
}

func reportEvalEnd(c *cli.Call, eval *api.Evaluation) {
	if len(eval.FailedTGAllocs) == 0 {
		c.Stagef("Evaluation %q finished with status %q", c.ID(eval.ID), eval.Status)
		return
	}
	c.Stagef("Evaluation %q finished with status %q but failed to place all allocations:", c.ID(eval.ID), eval.Status)
	for group, metrics := range format.Sorted(eval.FailedTGAllocs) {
		c.Progressf("%s\n%s", show.FailedGroupHeading(group, metrics), show.PlacementReasons(metrics, "      "))
	}
	if eval.BlockedEval != "" {
		c.Progressf("%s", show.BlockedEval(c, eval))
	}
}

// An allocReporter holds the client status last reported for each allocation.
type allocReporter map[string]string

// report prints the allocations that are new or have changed status. One that was
// created before the index since is reported as modified.
func (reported allocReporter) report(c *cli.Call, allocs []*lookup.AllocStub, since uint64) {
	for _, a := range allocs {
		before, known := reported[a.ID]
		reported[a.ID] = a.ClientStatus
		switch {
		case !known && a.CreateIndex < since:
			c.Progressf("Allocation %q modified: node %q, group %q", c.ID(a.ID), c.ID(a.NodeID), a.TaskGroup)
		case !known:
			c.Progressf("Allocation %q created: node %q, group %q", c.ID(a.ID), c.ID(a.NodeID), a.TaskGroup)
		case before != a.ClientStatus:
			c.Progressf("Allocation %q status changed: %q -> %q%s", c.ID(a.ID), before, a.ClientStatus, format.InParens(a.ClientDescription))
		}
	}
}

// Registration follows the evaluation of a job that was just registered. With detach, or
// without an evaluation, it prints success, the next launch and the evaluation's ID.
func Registration(c *cli.Call, success string, job *api.Job, reply *api.JobRegisterResponse, detach bool) error {
	if !detach && reply.EvalID != "" {
		return EvalAndDeployment(c, ptr.Deref(job.Namespace), reply.EvalID)
	}
	c.Println(success)
	if next := show.NextLaunch(job); next != "" {
		c.Println("Approximate next launch time: " + next)
	}
	if reply.EvalID != "" {
		c.Println("Evaluation ID: " + reply.EvalID)
	}
	return nil
}
