package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/command/internal/webui"
)

var jobStatusCommand = &cli.Command{
	Name:      "job status",
	Args:      "[<job>]",
	Synopsis:  "List jobs, or show the state of one",
	Complete:  cli.CompleteIDs(contexts.Jobs),
	OfferPage: webui.OfferFor("jobs", contexts.Jobs),
	New:       func() cli.Runner { return new(jobStatus) },
}

type jobStatus struct {
	short, evals, allAllocs bool
	data                    cli.DataFlags
}

func (o *jobStatus) Flags(f *cli.FlagSet) {
	f.Bool(&o.short, "short", "Show only the job's own fields.")
	f.Bool(&o.evals, "evals", "Also list the job's evaluations.")
	f.Bool(&o.allAllocs, "all-allocs", allAllocsHelp)
	o.data.Flags(f)
	f.Verbose()
	f.UI()
}

func (o *jobStatus) Run(c *cli.Call, args []string) error {
	if len(args) == 0 {
		return o.list(c)
	}
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	if o.data.Wanted() {
		return o.printData(c, []*api.JobListStub{{ID: job.JobID(), Namespace: job.JobNamespace()}})
	}
	c.Println(jobFields(job).String())
	switch {
	case o.short:
		return nil
	case job.IsPeriodic() || job.IsParameterized():
		return printParentJob(c, job)
	default:
		return o.printJob(c, job)
	}
}

func (o *jobStatus) list(c *cli.Call) error {
	jobs, _, err := c.Client.Jobs().List(c.Query(""))
	switch {
	case err != nil:
		return cli.Failf("Error querying jobs: %w", err)
	case o.data.Wanted():
		return o.printData(c, jobs)
	case len(jobs) == 0:
		c.Println("No running jobs")
	default:
		c.Println(show.JobTable(c, jobs))
	}
	return nil
}

// A jobState holds a job's summary, allocations, deployment and evaluations.
type jobState struct {
	Summary          *api.JobSummary
	Allocations      []*lookup.AllocStub
	LatestDeployment *api.Deployment
	Evaluations      []*api.Evaluation
}

func (o *jobStatus) readState(c *cli.Call, namespace, id string) (s jobState, err error) {
	jobs := c.Client.Jobs()
	if s.Summary, _, err = jobs.Summary(id, c.Query(namespace)); err != nil {
		return s, cli.Failf("Error querying job summary: %w", err)
	}
	if s.Allocations, err = lookup.JobAllocs(c, namespace, id, o.allAllocs); err != nil {
		return s, err
	}
	if s.LatestDeployment, _, err = jobs.LatestDeployment(id, c.Query(namespace)); err != nil {
		return s, cli.Failf("Error querying latest job deployment: %w", err)
	}
	if s.Evaluations, _, err = jobs.Evaluations(id, c.Query(namespace)); err != nil {
		return s, cli.Failf("Error querying job evaluations: %w", err)
	}
	return s, nil
}

func (o *jobStatus) printData(c *cli.Call, jobs []*api.JobListStub) error {
	type jobData struct {
		Summary          *api.JobSummary
		Allocations      []*lookup.StubData
		LatestDeployment *api.Deployment
		Evaluations      []*api.Evaluation
	}
	states := make([]jobData, len(jobs))
	for i, job := range jobs {
		s, err := o.readState(c, job.Namespace, job.ID)
		if err != nil {
			return err
		}
		states[i] = jobData{s.Summary, lookup.StubsData(s.Allocations), s.LatestDeployment, s.Evaluations}
	}
	return o.data.Print(c, states)
}

func jobFields(job *lookup.JobInfo) (p format.Pairs) {
	p.Add("ID", job.JobID())
	p.Add("Name", ptr.Deref(job.Name))
	p.Add("Submit Date", format.Timestamp(ptr.Deref(job.SubmitTime)))
	p.Add("Type", ptr.Deref(job.Type))
	p.Add("Priority", ptr.Deref(job.Priority))
	p.Add("Datacenters", strings.Join(job.Datacenters, ","))
	p.Add("Namespace", job.JobNamespace())
	p.Add("Node Pool", ptr.Deref(job.NodePool))
	p.Add("Status", show.JobStatus(ptr.Deref(job.Status), ptr.Deref(job.Stop)))
	p.AddIfSet("Waiting For", job.WaitingFor)
	p.Add("Periodic", job.IsPeriodic())
	p.Add("Parameterized", job.IsParameterized())
	p.AddIfSet("Idempotency Token", ptr.Deref(job.DispatchIdempotencyToken))
	if job.IsPeriodic() && !job.IsParameterized() {
		next := cmp.Or(show.NextLaunch(&job.Job), "none")
		if ptr.Deref(job.Stop) {
			next = "none (job stopped)"
		}
		p.Add("Next Periodic Launch", next)
	}
	return p
}

func (o *jobStatus) printJob(c *cli.Call, job *lookup.JobInfo) error {
	s, err := o.readState(c, job.JobNamespace(), job.JobID())
	if err != nil {
		return err
	}
	summary := format.NewTable("Task Group|Queued|Starting|Running|Failed|Complete|Lost|Unknown")
	for name, g := range format.Sorted(s.Summary.Summary) {
		summary.Row(name, g.Queued, g.Starting, g.Running, g.Failed, g.Complete, g.Lost, g.Unknown)
	}
	c.Section("Summary", summary.String())

	if o.evals || c.Verbose() {
		evals := format.NewTable("ID|Priority|Triggered By|Status|Placement Failures")
		for _, e := range s.Evaluations {
			evals.Row(c.ID(e.ID), e.Priority, e.TriggeredBy, e.Status, show.PlacementFailures(e))
		}
		c.Section("Evaluations", evals.String())
	}
	printPlacementFailure(c, s.Evaluations)
	printReschedules(c, job, s)
	if d := s.LatestDeployment; d != nil {
		var p format.Pairs
		p.Add("ID", c.ID(d.ID))
		p.Add("Status", d.Status)
		p.Add("Description", d.StatusDescription)
		c.Section("Latest Deployment", p.String()+show.DeployedGroups(c, d))
	}
	printActions(c, job)
	c.Section("Allocations", show.AllocTable(c, lookup.PlainStubs(s.Allocations)))
	return nil
}

func printActions(c *cli.Call, job *lookup.JobInfo) {
	table := format.NewTable("Action Name|Task Group|Task")
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			for _, action := range task.Actions {
				table.Row(action.Name, ptr.Deref(group.Name), task.Name)
			}
		}
	}
	if !table.Empty() {
		c.Section("Actions", table.String())
	}
}

// printPlacementFailure says why the job is blocked, if it is. evals are newest first.
func printPlacementFailure(c *cli.Call, evals []*api.Evaluation) {
	blocked := slices.ContainsFunc(evals, func(e *api.Evaluation) bool { return e.Status == api.EvalStatusBlocked })
	failed := slices.IndexFunc(evals, func(e *api.Evaluation) bool { return len(e.FailedTGAllocs) > 0 })
	if !blocked || failed < 0 {
		return
	}
	var groups []string
	for group, metrics := range format.Sorted(evals[failed].FailedTGAllocs) {
		groups = append(groups, fmt.Sprintf("Task Group %q:\n%s", group, show.PlacementReasons(metrics, "  ")))
	}
	c.Section("Placement Failure", strings.Join(groups, "\n\n"))
}

// printReschedules shows the next attempt for each group that waits out a reschedule delay.
func printReschedules(c *cli.Call, job *lookup.JobInfo, s jobState) {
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
	table.ShowIf(c.Verbose(), "Reschedule Policy")
	for name, e := range format.Sorted(next) {
		table.Row(name, ptr.Deref(job.LookupTaskGroup(name)).ReschedulePolicy.String(), c.ID(e.ID), format.Relative(e.WaitUntil, now))
	}
	c.Section("Future Rescheduling Attempts", table.String())
}

// printParentJob shows a periodic or parameterized job and the jobs that it launched.
func printParentJob(c *cli.Call, job *lookup.JobInfo) error {
	summaryHeading, heading, none := "Children Job Summary", "Previously Launched Jobs", "No instances of periodic job found"
	if job.IsParameterized() {
		summaryHeading, heading, none = "Parameterized Job Summary", "Dispatched Jobs", "No dispatched instances of parameterized job found"
		var p format.Pairs
		p.Add("Payload", job.ParameterizedJob.Payload)
		p.Add("Required Metadata", strings.Join(job.ParameterizedJob.MetaRequired, ", "))
		p.Add("Optional Metadata", strings.Join(job.ParameterizedJob.MetaOptional, ", "))
		c.Section("Parameterized Job", p.String())
	}

	summary, _, err := c.Client.Jobs().Summary(job.JobID(), c.Query(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error querying job summary: %w", err)
	}
	counts, n := format.NewTable("Pending|Running|Dead"), ptr.Deref(summary.Children)
	counts.Row(n.Pending, n.Running, n.Dead)
	c.Section(summaryHeading, counts.String())

	q := c.Query(job.JobNamespace())
	q.Prefix = job.JobID() + "/"
	children, _, err := c.Client.Jobs().List(q)
	if err != nil {
		return cli.Failf("Error querying jobs: %w", err)
	}
	children = slices.DeleteFunc(children, func(child *api.JobListStub) bool { return child.ParentID != job.JobID() })
	if len(children) == 0 {
		c.Println("\n" + none)
		return nil
	}
	table := format.NewTable("ID|Status")
	for _, child := range children {
		table.Row(child.ID, child.Status)
	}
	c.Section(heading, table.String())
	return nil
}
