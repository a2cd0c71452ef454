package job

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/scheduler/jobdiff"
)

const (
	exitPlanChanges = 1
	exitPlanError   = 255

	// maxListedPreemptions is the number from which preemptions are counted by job, not listed.
	maxListedPreemptions = 10
)

var jobPlanCommand = &cli.Command{
	Name:     "job plan",
	Aliases:  []string{"plan"},
	Args:     "<path>",
	Synopsis: "Show what running a job would change",
	Help: jobFileHelp + ` Nothing is stored or started.

		The command exits 0 if the job is unchanged or no allocation would be created or
		destroyed, 1 if some would, and 255 if there is no plan. A periodic or parameterized
		job is planned as one of its launches.`,
	Complete:  cli.CompleteJobFiles(),
	ErrorCode: exitPlanError,
	New:       func() cli.Runner { return new(jobPlan) },
}

type jobPlan struct {
	file    jobFileFlags
	options api.PlanOptions
	diff    bool
}

func (o *jobPlan) Flags(f *cli.FlagSet) {
	o.diff = true
	f.Bool(&o.diff, "diff", "Show how the job differs from the stored one. Default: true.")
	o.file.Flags(f)
	f.Bool(&o.options.PolicyOverride, "policy-override", policyOverrideHelp)
	f.Verbose()
}

func (o *jobPlan) Run(c *cli.Call, args []string) error {
	parsed, err := o.file.load(c, args[0])
	if err != nil {
		return err
	}
	// The exit code depends on the diff, even if that is not shown.
	o.options.Diff = true
	plan, _, err := c.Client.Jobs().PlanOpts(parsed.Job, &o.options, c.Write(""))
	if err != nil {
		return cli.Failf("Error during plan: %w", err)
	}
	if o.diff && plan.Diff != nil {
		c.Println(diffText(c, plan.Diff, c.Verbose()) + "\n")
	}
	c.Println(c.Paint(cli.Bold, "Scheduler dry-run:") + "\n" + dryRunText(c, parsed.Job, plan) + "\n")
	show.PrintJobWarnings(c, plan.Warnings)
	annotations := ptr.Deref(plan.Annotations)
	if len(annotations.PreemptedAllocs) > 0 {
		c.Println(c.Paint(cli.Yellow, "Preemptions:") + "\n\n" + preemptionTable(c, annotations.PreemptedAllocs) + "\n")
	}
	c.Println(c.Paint(cli.Bold, fmt.Sprint("Job Modify Index: ", plan.JobModifyIndex)))
	c.Printf("To submit the job with version verification run:\n\n%s\n", o.runCommand(c, plan.JobModifyIndex, args[0]))
	c.Println("That command is refused if the job has changed since this plan was made.")

	// Scripts take 1 to mean that the file has to be submitted. An unchanged job may still
	// show placements: a launch of a periodic job, or allocations that wait for room.
	if plan.Diff != nil && plan.Diff.Type == jobdiff.None {
		return nil
	}
	for _, u := range annotations.DesiredTGUpdates {
		if u.Place+u.Stop+u.Migrate+u.DestructiveUpdate+u.Canary > 0 {
			return cli.ExitWith(exitPlanChanges, nil)
		}
	}
	return nil
}

// runCommand is the command line that submits what was planned.
func (o *jobPlan) runCommand(c *cli.Call, index uint64, path string) string {
	words := []string{"nomad job run -check-index", fmt.Sprint(index)}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if quoted := format.ShellQuote(value); quoted != value && value != "" {
				words = append(words, "-"+flag+"="+quoted)
			} else if value != "" {
				words = append(words, "-"+flag+`="`+value+`"`)
			}
		}
	}
	add("var", o.file.vars...)
	add("var-file", o.file.varFiles...)
	add("namespace", c.General.Namespace)
	add("region", c.General.Region)
	add("vault-namespace", o.file.vaultNamespace)
	if o.file.json {
		words = append(words, "-json")
	}
	if !o.file.strict {
		words = append(words, "-hcl2-strict=false")
	}
	return strings.Join(append(words, format.ShellQuote(path)), " ")
}

func dryRunText(c *cli.Call, job *api.Job, plan *api.JobPlanResponse) string {
	lines := []string{c.Paint(cli.Green, "- All tasks successfully allocated.")}
	if len(plan.FailedTGAllocs) > 0 {
		lines[0] = c.Paint(cli.Yellow, "- WARNING: Failed to place all allocations.")
		if ptr.Deref(job.Type) == api.JobTypeSystem {
			lines[0] = c.Paint(cli.Yellow, "- WARNING: Failed to place allocations on all nodes.")
		}
	}
	for group, metrics := range format.Sorted(plan.FailedTGAllocs) {
		lines = append(lines, c.Paint(cli.Yellow, "  "+show.FailedGroupHeading(group, metrics)+"\n"+show.PlacementReasons(metrics, "    ")))
	}
	if next := plan.NextPeriodicLaunch; !next.IsZero() && !job.IsParameterized() {
		lines = append(lines, c.Paint(cli.Green, fmt.Sprintf("- If submitted now, next periodic launch would be at %s (%s from now).",
			next.Format(time.RFC3339), next.Sub(time.Now().Truncate(time.Second)))))
	}
	return strings.Join(lines, "\n")
}

func preemptionTable(c *cli.Call, allocs []*api.AllocationListStub) string {
	if len(allocs) < maxListedPreemptions || c.Verbose() {
		table := format.NewTable("Alloc ID|Job ID|Task Group")
		for _, a := range allocs {
			table.Row(a.ID, a.JobID, a.TaskGroup)
		}
		return table.String()
	}
	byJob := map[string][]*api.AllocationListStub{}
	for _, a := range allocs {
		key := a.Namespace + "/" + a.JobID
		byJob[key] = append(byJob[key], a)
	}
	table := format.NewTable("Job ID|Namespace|Job Type|Preemptions")
	for _, evicted := range format.Sorted(byJob) {
		table.Row(evicted[0].JobID, evicted[0].Namespace, evicted[0].JobType, len(evicted))
	}
	return table.String()
}
