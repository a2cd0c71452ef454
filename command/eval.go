package command

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("eval", "Examine the scheduler's evaluations")

var _ = register[evalList](&command{
	name:     "eval list",
	synopsis: "List evaluations",
})

type evalList struct {
	job, status string
	page        pageFlags
	data        dataFlags
}

func (o *evalList) flags(f *flagSet) {
	f.string(&o.job, "job=<job>", "List only the evaluations of this job.").completes(completeIDs(contexts.Jobs))
	f.string(&o.status, "status=<status>", "List only the evaluations with this status.").completes(completeWords(
		api.EvalStatusPending, api.EvalStatusBlocked, api.EvalStatusComplete, api.EvalStatusFailed, api.EvalStatusCancelled))
	o.page.flags(f)
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *evalList) run(c *call, _ []string) error {
	q := o.page.query(c)
	if o.job != "" {
		q.Params["job"] = o.job
	}
	if o.status != "" {
		q.Params["status"] = o.status
	}
	evals, meta, err := c.client.Evaluations().List(q)
	switch {
	case err != nil:
		return failf("Error querying evaluations: %w", err)
	case o.data.wanted():
		return o.data.print(c, evals)
	case len(evals) == 0:
		c.println("No evals found")
	default:
		c.println(c.evalTable(evals))
	}
	o.page.printNextPage(c, meta)
	return nil
}

var _ = register[evalStatus](&command{
	name:     "eval status",
	aliases:  []string{"eval-status"},
	args:     "<evaluation>",
	synopsis: "Show what an evaluation did, and what it could not place",
	complete: completeIDs(contexts.Evals),
})

type evalStatus struct {
	monitor bool
	data    dataFlags
}

func (o *evalStatus) flags(f *flagSet) {
	f.bool(&o.monitor, "monitor", `Follow the evaluation and its deployment, and exit as "job run" does.`)
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *evalStatus) run(c *call, args []string) error {
	if o.monitor && o.data.wanted() {
		return usagef("The -monitor flag cannot be used with -json or -t")
	}
	found, err := c.findEval(args[0])
	if err != nil {
		return err
	}
	if o.monitor {
		return c.monitor(found.Namespace, found.ID)
	}
	q := c.query(found.Namespace)
	q.Params = map[string]string{"related": "true"}
	eval, _, err := c.client.Evaluations().Info(found.ID, q)
	if err != nil {
		return failf("Error querying evaluation: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, eval)
	}
	placed, _, err := c.client.Evaluations().Allocations(eval.ID, c.query(eval.Namespace))
	if err != nil {
		return failf("Error querying the evaluation's allocations: %w", err)
	}

	c.println(c.evalFields(eval).String())
	if len(eval.RelatedEvals) > 0 {
		table := format.NewTable("ID|Priority|Triggered By|Node ID|Status|Description")
		for _, e := range eval.RelatedEvals {
			table.Row(c.id(e.ID), e.Priority, e.TriggeredBy, c.id(e.NodeID), e.Status, e.StatusDescription)
		}
		c.section("Related Evaluations", table.String())
	}
	plan := deref(eval.PlanAnnotations)
	c.printPlanCounts(plan.DesiredTGUpdates)
	c.printEvalAllocs("Preempted Allocations", plan.PreemptedAllocs, true)
	c.printEvalAllocs("Placed Allocations", placed, false)
	c.printFailedPlacements(eval)
	return nil
}

func (c *call) evalFields(e *api.Evaluation) (p format.Pairs) {
	p.Add("ID", c.id(e.ID))
	p.Add("Create Time", c.when(e.CreateTime))
	p.Add("Modify Time", c.when(e.ModifyTime))
	p.Add("Status", e.Status)
	p.Add("Status Description", cmp.Or(e.StatusDescription, e.Status))
	p.Add("Type", e.Type)
	p.Add("TriggeredBy", e.TriggeredBy)
	p.Add("Job ID", e.JobID)
	p.Add("Namespace", e.Namespace)
	p.AddIfSet("Node ID", e.NodeID)
	p.Add("Priority", e.Priority)
	p.Add("Placement Failures", placementFailuresText(e))
	p.AddIfSet("Wait Until", format.Time(e.WaitUntil))
	p.Add("Previous Eval", c.id(e.PreviousEval))
	p.Add("Next Eval", c.id(e.NextEval))
	p.Add("Blocked Eval", c.id(e.BlockedEval))
	return p
}

// printPlanCounts shows what was planned for each group. The rarer columns
// appear only when they count something, or with -verbose.
func (c *call) printPlanCounts(groups map[string]*api.DesiredUpdates) {
	if len(groups) == 0 {
		return
	}
	rare := []string{"Migrate", "Canary", "Preemptions", "Reschedule Now", "Reschedule Later", "Disconnect", "Reconnect"}
	used := make([]bool, len(rare))
	table := format.NewTable("Task Group|Ignore|Place|Stop|InPlace|Destructive|" + strings.Join(rare, "|"))
	for name, u := range sorted(groups) {
		row := []any{name, u.Ignore, u.Place, u.Stop, u.InPlaceUpdate, u.DestructiveUpdate}
		for i, n := range []uint64{u.Migrate, u.Canary, u.Preemptions, u.RescheduleNow, u.RescheduleLater, u.Disconnect, u.Reconnect} {
			row, used[i] = append(row, n), used[i] || n > 0
		}
		table.Row(row...)
	}
	for i, heading := range rare {
		table.ShowIf(used[i] || c.verbose(), heading)
	}
	c.section("Plan Annotations", table.String())
}

func (c *call) printEvalAllocs(heading string, allocs []*api.AllocationListStub, withJob bool) {
	if len(allocs) == 0 {
		return
	}
	table := format.NewTable("ID|Job ID|Node ID|Task Group|Version|Desired|Status|Created|Modified")
	table.ShowIf(withJob, "Job ID")
	for _, a := range allocs {
		table.Row(c.id(a.ID), a.JobID, c.id(a.NodeID), a.TaskGroup, a.JobVersion, a.DesiredStatus, a.ClientStatus,
			age(a.CreateTime), age(a.ModifyTime))
	}
	c.section(heading, table.String())
}

func (c *call) printFailedPlacements(eval *api.Evaluation) {
	if len(eval.FailedTGAllocs) == 0 {
		return
	}
	var lines []string
	for group, metrics := range sorted(eval.FailedTGAllocs) {
		lines = append(lines, failedGroupHeading(group, metrics), placementReasons(metrics, "  "), "")
	}
	if eval.BlockedEval != "" {
		lines = append(lines, c.blockedEvalText(eval))
	}
	c.section("Failed Placements", strings.Join(lines, "\n"))
}
