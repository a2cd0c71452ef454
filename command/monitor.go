package command

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

// exitUnplaced is the exit code when an evaluation could not place everything.
const exitUnplaced = 2

func now() string { return format.Time(time.Now()) }

// stagef prints a monitor's line for the start or the end of a stage.
func (c *call) stagef(format string, args ...any) {
	c.println(c.paint(bold, "==> "+now()+": "+fmt.Sprintf(format, args...)))
}

// progressf prints a monitor's line for an event within a stage.
func (c *call) progressf(format string, args ...any) {
	c.println("    " + now() + ": " + fmt.Sprintf(format, args...))
}

// monitor follows an evaluation and then its deployment. Its error carries
// upstream's exit code: 1 for a deployment that did not succeed, and 2 when
// there is no deployment and something was not placed.
func (c *call) monitor(namespace, evalID string) error {
	eval, err := c.followEval(namespace, evalID)
	switch {
	case err != nil:
		return err
	case eval.DeploymentID != "":
		return c.monitorDeployment(namespace, eval.DeploymentID)
	case len(eval.FailedTGAllocs) > 0:
		return exitWith(exitUnplaced, nil)
	default:
		return nil
	}
}

// followEval reports on an evaluation, and on those chained to it, until they
// have finished. It returns the last.
func (c *call) followEval(namespace, id string) (*api.Evaluation, error) {
	for {
		c.stagef("Monitoring evaluation %q", c.id(id))
		path := "/v1/evaluation/" + url.PathEscape(id)
		seen := &api.Evaluation{Status: api.EvalStatusPending}
		allocs := allocReporter{}
		err := watch(c.ctx, c, namespace, path, func(eval api.Evaluation) bool {
			c.reportEvalCause(seen, &eval)
			// These lines are only detail, so the wait goes on without them.
			placed, _ := get[[]*allocStub](c, path+"/allocations", c.query(namespace))
			allocs.report(c, placed, eval.CreateIndex)
			if eval.Status != seen.Status {
				c.progressf("Evaluation status changed: %q -> %q", seen.Status, eval.Status)
			}
			seen = &eval
			return slices.Contains([]string{api.EvalStatusComplete, api.EvalStatusFailed, api.EvalStatusCancelled}, eval.Status)
		})
		if err != nil {
			return nil, failf("Error monitoring evaluation %q: %w", c.id(id), err)
		}
		c.reportEvalEnd(seen)
		if seen.NextEval == "" {
			return seen, nil
		}
		id = seen.NextEval
	}
}

func (c *call) reportEvalCause(seen, eval *api.Evaluation) {
	if eval.NodeID != seen.NodeID {
		c.progressf("Evaluation triggered by node %q", c.id(eval.NodeID))
	}
	if eval.JobID != seen.JobID {
		c.progressf("Evaluation triggered by job %q", eval.JobID)
	}
	if eval.DeploymentID != seen.DeploymentID {
		c.progressf("Evaluation within deployment: %q", c.id(eval.DeploymentID))
	}
}

func (c *call) reportEvalEnd(eval *api.Evaluation) {
	if len(eval.FailedTGAllocs) == 0 {
		c.stagef("Evaluation %q finished with status %q", c.id(eval.ID), eval.Status)
		return
	}
	c.stagef("Evaluation %q finished with status %q but failed to place all allocations:", c.id(eval.ID), eval.Status)
	for group, metrics := range sorted(eval.FailedTGAllocs) {
		c.progressf("%s\n%s", failedGroupHeading(group, metrics), placementReasons(metrics, "      "))
	}
	if eval.BlockedEval != "" {
		c.progressf("%s", c.blockedEvalText(eval))
	}
}

func (c *call) blockedEvalText(eval *api.Evaluation) string {
	return fmt.Sprintf("Evaluation %q waiting for additional capacity to place remainder", c.id(eval.BlockedEval))
}

// An allocReporter holds the client status last reported for each allocation.
type allocReporter map[string]string

// report prints the allocations that are new or have another status. Those
// made before the index since are called modified.
func (reported allocReporter) report(c *call, allocs []*allocStub, since uint64) {
	for _, a := range allocs {
		before, known := reported[a.ID]
		reported[a.ID] = a.ClientStatus
		switch {
		case !known && a.CreateIndex < since:
			c.progressf("Allocation %q modified: node %q, group %q", c.id(a.ID), c.id(a.NodeID), a.TaskGroup)
		case !known:
			c.progressf("Allocation %q created: node %q, group %q", c.id(a.ID), c.id(a.NodeID), a.TaskGroup)
		case before != a.ClientStatus:
			c.progressf("Allocation %q status changed: %q -> %q%s", c.id(a.ID), before, a.ClientStatus, inBrackets(a.ClientDescription))
		}
	}
}

// inBrackets makes a remark to end a line with, unless there is none.
func inBrackets(remark string) string {
	if remark == "" {
		return ""
	}
	return " (" + format.Text(remark) + ")"
}
