package eval

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/command/internal/webui"
)

var evalListCommand = &cli.Command{
	Name:      "eval list",
	Synopsis:  "List evaluations",
	OfferPage: webui.OfferFor("evaluations", ""),
	New:       func() cli.Runner { return new(evalList) },
}

type evalList struct {
	job, status string
	page        cli.PageFlags
	data        cli.DataFlags
}

func (o *evalList) Flags(f *cli.FlagSet) {
	f.String(&o.job, "job=<job>", "List only the evaluations of this job.").Completes(cli.CompleteIDs(contexts.Jobs))
	f.String(&o.status, "status=<status>", "List only the evaluations with this status.").Completes(cli.CompleteWords(
		api.EvalStatusPending, api.EvalStatusBlocked, api.EvalStatusComplete, api.EvalStatusFailed, api.EvalStatusCancelled))
	o.page.Flags(f)
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *evalList) Run(c *cli.Call, _ []string) error {
	q := o.page.Query(c)
	if o.job != "" {
		q.Params["job"] = o.job
	}
	if o.status != "" {
		q.Params["status"] = o.status
	}
	evals, meta, err := c.Client.Evaluations().List(q)
	switch {
	case err != nil:
		return cli.Failf("Error querying evaluations: %w", err)
	case o.data.Wanted():
		return o.data.Print(c, evals)
	case len(evals) == 0:
		c.Println("No evals found")
	default:
		c.Println(show.EvalTable(c, evals))
	}
	o.page.PrintNextPage(c, meta)
	return nil
}

var evalStatusCommand = &cli.Command{
	Name:      "eval status",
	Aliases:   []string{"eval-status"},
	Args:      "<evaluation>",
	Synopsis:  "Show what an evaluation did, and what it could not place",
	Complete:  cli.CompleteIDs(contexts.Evals),
	OfferPage: webui.OfferFor("evaluations", contexts.Evals),
	New:       func() cli.Runner { return new(evalStatus) },
}

type evalStatus struct {
	monitor bool
	data    cli.DataFlags
}

func (o *evalStatus) Flags(f *cli.FlagSet) {
	f.Bool(&o.monitor, "monitor", `Follow the evaluation and its deployment, and exit as "job run" does.`)
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *evalStatus) Run(c *cli.Call, args []string) error {
	if o.monitor && o.data.Wanted() {
		return cli.Usagef("The -monitor flag cannot be used with -json or -t")
	}
	found, err := lookup.Eval(c, args[0])
	if err != nil {
		return err
	}
	if o.monitor {
		return follow.EvalAndDeployment(c, found.Namespace, found.ID)
	}
	q := c.Query(found.Namespace)
	q.Params = map[string]string{"related": "true"}
	eval, _, err := c.Client.Evaluations().Info(found.ID, q)
	if err != nil {
		return cli.Failf("Error querying evaluation: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, eval)
	}
	placed, _, err := c.Client.Evaluations().Allocations(eval.ID, c.Query(eval.Namespace))
	if err != nil {
		return cli.Failf("Error querying the evaluation's allocations: %w", err)
	}

	c.Println(evalFields(c, eval).String())
	if len(eval.RelatedEvals) > 0 {
		table := format.NewTable("ID|Priority|Triggered By|Node ID|Status|Description")
		for _, e := range eval.RelatedEvals {
			table.Row(c.ID(e.ID), e.Priority, e.TriggeredBy, c.ID(e.NodeID), e.Status, e.StatusDescription)
		}
		c.Section("Related Evaluations", table.String())
	}
	plan := ptr.Deref(eval.PlanAnnotations)
	printPlanCounts(c, plan.DesiredTGUpdates)
	printEvalAllocs(c, "Preempted Allocations", plan.PreemptedAllocs, true)
	printEvalAllocs(c, "Placed Allocations", placed, false)
	printFailedPlacements(c, eval)
	return nil
}

func evalFields(c *cli.Call, e *api.Evaluation) (p format.Pairs) {
	p.Add("ID", c.ID(e.ID))
	p.Add("Create Time", c.When(e.CreateTime))
	p.Add("Modify Time", c.When(e.ModifyTime))
	p.Add("Status", e.Status)
	p.Add("Status Description", cmp.Or(e.StatusDescription, e.Status))
	p.Add("Type", e.Type)
	p.Add("TriggeredBy", e.TriggeredBy)
	p.Add("Job ID", e.JobID)
	p.Add("Namespace", e.Namespace)
	p.AddIfSet("Node ID", e.NodeID)
	p.Add("Priority", e.Priority)
	p.Add("Placement Failures", show.PlacementFailures(e))
	p.AddIfSet("Wait Until", format.Time(e.WaitUntil))
	p.Add("Previous Eval", c.ID(e.PreviousEval))
	p.Add("Next Eval", c.ID(e.NextEval))
	p.Add("Blocked Eval", c.ID(e.BlockedEval))
	return p
}

// printPlanCounts shows what was planned for each group. The rarer columns
// appear only when they count something, or with -verbose.
func printPlanCounts(c *cli.Call, groups map[string]*api.DesiredUpdates) {
	if len(groups) == 0 {
		return
	}
	rare := []string{"Migrate", "Canary", "Preemptions", "Reschedule Now", "Reschedule Later", "Disconnect", "Reconnect"}
	used := make([]bool, len(rare))
	table := format.NewTable("Task Group|Ignore|Place|Stop|InPlace|Destructive|" + strings.Join(rare, "|"))
	for name, u := range format.Sorted(groups) {
		row := []any{name, u.Ignore, u.Place, u.Stop, u.InPlaceUpdate, u.DestructiveUpdate}
		for i, n := range []uint64{u.Migrate, u.Canary, u.Preemptions, u.RescheduleNow, u.RescheduleLater, u.Disconnect, u.Reconnect} {
			row, used[i] = append(row, n), used[i] || n > 0
		}
		table.Row(row...)
	}
	for i, heading := range rare {
		table.ShowIf(used[i] || c.Verbose(), heading)
	}
	c.Section("Plan Annotations", table.String())
}

func printEvalAllocs(c *cli.Call, heading string, allocs []*api.AllocationListStub, withJob bool) {
	if len(allocs) == 0 {
		return
	}
	table := format.NewTable("ID|Job ID|Node ID|Task Group|Version|Desired|Status|Created|Modified")
	table.ShowIf(withJob, "Job ID")
	for _, a := range allocs {
		table.Row(c.ID(a.ID), a.JobID, c.ID(a.NodeID), a.TaskGroup, a.JobVersion, a.DesiredStatus, a.ClientStatus,
			format.Age(a.CreateTime), format.Age(a.ModifyTime))
	}
	c.Section(heading, table.String())
}

func printFailedPlacements(c *cli.Call, eval *api.Evaluation) {
	if len(eval.FailedTGAllocs) == 0 {
		return
	}
	var lines []string
	for group, metrics := range format.Sorted(eval.FailedTGAllocs) {
		lines = append(lines, show.FailedGroupHeading(group, metrics), show.PlacementReasons(metrics, "  "), "")
	}
	if eval.BlockedEval != "" {
		lines = append(lines, show.BlockedEval(c, eval))
	}
	c.Section("Failed Placements", strings.Join(lines, "\n"))
}
