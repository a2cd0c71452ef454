package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = register[jobStatus](&command{
	name:     "job status",
	args:     "[<job>]",
	synopsis: "List jobs, or show the state of one",
	complete: completeIDs(contexts.Jobs),
})

type jobStatus struct {
	short, evals, allAllocs bool
	data                    dataFlags
}

func (o *jobStatus) flags(f *flagSet) {
	f.bool(&o.short, "short", "Show only the job's own fields.")
	f.bool(&o.evals, "evals", "Also list the job's evaluations.")
	f.bool(&o.allAllocs, "all-allocs", allAllocsHelp)
	o.data.flags(f)
	f.verbose()
	f.ui()
}

func (o *jobStatus) run(c *call, args []string) error {
	if len(args) == 0 {
		return o.list(c)
	}
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	if o.data.wanted() {
		return o.printData(c, []*api.JobListStub{{ID: job.id(), Namespace: job.namespace()}})
	}
	c.println(jobFields(job).String())
	switch {
	case o.short:
		return nil
	case job.IsPeriodic() || job.IsParameterized():
		return c.printParentJob(job)
	default:
		return o.printJob(c, job)
	}
}

func (o *jobStatus) list(c *call) error {
	jobs, _, err := c.client.Jobs().List(c.query(""))
	switch {
	case err != nil:
		return failf("Error querying jobs: %w", err)
	case o.data.wanted():
		return o.printData(c, jobs)
	case len(jobs) == 0:
		c.println("No running jobs")
	default:
		c.println(c.jobTable(jobs))
	}
	return nil
}

// A jobState is what surrounds a job. It is also the shape of -json.
type jobState struct {
	Summary          *api.JobSummary
	Allocations      []*allocStub
	LatestDeployment *api.Deployment
	Evaluations      []*api.Evaluation
}

func (o *jobStatus) readState(c *call, namespace, id string) (s jobState, err error) {
	jobs := c.client.Jobs()
	if s.Summary, _, err = jobs.Summary(id, c.query(namespace)); err != nil {
		return s, failf("Error querying job summary: %w", err)
	}
	if s.Allocations, err = c.jobAllocs(namespace, id, o.allAllocs); err != nil {
		return s, err
	}
	if s.LatestDeployment, _, err = jobs.LatestDeployment(id, c.query(namespace)); err != nil {
		return s, failf("Error querying latest job deployment: %w", err)
	}
	if s.Evaluations, _, err = jobs.Evaluations(id, c.query(namespace)); err != nil {
		return s, failf("Error querying job evaluations: %w", err)
	}
	return s, nil
}

func (o *jobStatus) printData(c *call, jobs []*api.JobListStub) (err error) {
	states := make([]jobState, len(jobs))
	for i, job := range jobs {
		if states[i], err = o.readState(c, job.Namespace, job.ID); err != nil {
			return err
		}
	}
	return o.data.print(c, states)
}

func jobFields(job *jobInfo) (p format.Pairs) {
	p.Add("ID", job.id())
	p.Add("Name", deref(job.Name))
	p.Add("Submit Date", timestamp(deref(job.SubmitTime)))
	p.Add("Type", deref(job.Type))
	p.Add("Priority", deref(job.Priority))
	p.Add("Datacenters", strings.Join(job.Datacenters, ","))
	p.Add("Namespace", job.namespace())
	p.Add("Node Pool", deref(job.NodePool))
	p.Add("Status", jobStatusText(deref(job.Status), deref(job.Stop)))
	p.AddIfSet("Waiting For", job.WaitingFor)
	p.Add("Periodic", job.IsPeriodic())
	p.Add("Parameterized", job.IsParameterized())
	p.AddIfSet("Idempotency Token", deref(job.DispatchIdempotencyToken))
	if job.IsPeriodic() && !job.IsParameterized() {
		next := cmp.Or(nextLaunch(&job.Job), "none")
		if deref(job.Stop) {
			next = "none (job stopped)"
		}
		p.Add("Next Periodic Launch", next)
	}
	return p
}

func (o *jobStatus) printJob(c *call, job *jobInfo) error {
	s, err := o.readState(c, job.namespace(), job.id())
	if err != nil {
		return err
	}
	summary := format.NewTable("Task Group|Queued|Starting|Running|Failed|Complete|Lost|Unknown")
	for name, g := range sorted(s.Summary.Summary) {
		summary.Row(name, g.Queued, g.Starting, g.Running, g.Failed, g.Complete, g.Lost, g.Unknown)
	}
	c.section("Summary", summary.String())

	if o.evals || c.verbose() {
		evals := format.NewTable("ID|Priority|Triggered By|Status|Placement Failures")
		for _, e := range s.Evaluations {
			evals.Row(c.id(e.ID), e.Priority, e.TriggeredBy, e.Status, placementFailuresText(e))
		}
		c.section("Evaluations", evals.String())
	}
	c.printPlacementFailure(s.Evaluations)
	c.printReschedules(job, s)
	if d := s.LatestDeployment; d != nil {
		var p format.Pairs
		p.Add("ID", c.id(d.ID))
		p.Add("Status", d.Status)
		p.Add("Description", d.StatusDescription)
		c.section("Latest Deployment", p.String()+c.deployedGroups(d))
	}
	c.printActions(job)
	c.section("Allocations", c.allocTable(plainStubs(s.Allocations)))
	return nil
}

func (c *call) printActions(job *jobInfo) {
	table := format.NewTable("Action Name|Task Group|Task")
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			for _, action := range task.Actions {
				table.Row(action.Name, deref(group.Name), task.Name)
			}
		}
	}
	if !table.Empty() {
		c.section("Actions", table.String())
	}
}

// printPlacementFailure says why the job is blocked, if it is. evals are newest first.
func (c *call) printPlacementFailure(evals []*api.Evaluation) {
	blocked := slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
	failed := slices.IndexFunc(evals, func(e *api.Evaluation) bool { return len(e.FailedTGAllocs) > 0 })
	if !blocked || failed < 0 {
		return
	}
	var groups []string
	for group, metrics := range sorted(evals[failed].FailedTGAllocs) {
		groups = append(groups, fmt.Sprintf("Task Group %q:\n%s", group, placementReasons(metrics, "  ")))
	}
	c.section("Placement Failure", strings.Join(groups, "\n\n"))
}

// printReschedules shows the next attempt for each group that waits out a reschedule delay.
func (c *call) printReschedules(job *jobInfo, s jobState) {
	now := time.Now()
	future := map[string]*api.Evaluation{}
	for _, e := range s.Evaluations {
		if e.Status == api.EvalStatusPending && e.WaitUntil.After(now) {
			future[e.ID] = e
		}
	}
	next := map[string]*api.Evaluation{}
	for _, a := range s.Allocations {
		e, soonest := future[a.FollowupEvalID], next[a.TaskGroup]
		if e != nil && a.NextAllocation == "" && (soonest == nil || e.WaitUntil.Before(soonest.WaitUntil)) {
			next[a.TaskGroup] = e
		}
	}
	if len(next) == 0 {
		return
	}
	table := format.NewTable("Task Group|Reschedule Policy|Eval ID|Eval Time")
	table.ShowIf(c.verbose(), "Reschedule Policy")
	for name, e := range sorted(next) {
		table.Row(name, deref(job.LookupTaskGroup(name)).ReschedulePolicy.String(), c.id(e.ID), format.Relative(e.WaitUntil, now))
	}
	c.section("Future Rescheduling Attempts", table.String())
}

// printParentJob shows a periodic or parameterized job and the jobs that it launched.
func (c *call) printParentJob(job *jobInfo) error {
	summaryHeading, heading, none := "Children Job Summary", "Previously Launched Jobs", "No instances of periodic job found"
	if job.IsParameterized() {
		summaryHeading, heading, none = "Parameterized Job Summary", "Dispatched Jobs", "No dispatched instances of parameterized job found"
		var p format.Pairs
		p.Add("Payload", job.ParameterizedJob.Payload)
		p.Add("Required Metadata", strings.Join(job.ParameterizedJob.MetaRequired, ", "))
		p.Add("Optional Metadata", strings.Join(job.ParameterizedJob.MetaOptional, ", "))
		c.section("Parameterized Job", p.String())
	}

	summary, _, err := c.client.Jobs().Summary(job.id(), c.query(job.namespace()))
	if err != nil {
		return failf("Error querying job summary: %w", err)
	}
	counts, n := format.NewTable("Pending|Running|Dead"), deref(summary.Children)
	counts.Row(n.Pending, n.Running, n.Dead)
	c.section(summaryHeading, counts.String())

	q := c.query(job.namespace())
	q.Prefix = job.id() + "/"
	children, _, err := c.client.Jobs().List(q)
	if err != nil {
		return failf("Error querying jobs: %w", err)
	}
	children = slices.DeleteFunc(children, func(child *api.JobListStub) bool { return child.ParentID != job.id() })
	if len(children) == 0 {
		c.println("\n" + none)
		return nil
	}
	table := format.NewTable("ID|Status")
	for _, child := range children {
		table.Row(child.ID, child.Status)
	}
	c.section(heading, table.String())
	return nil
}
