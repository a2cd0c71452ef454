package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

const (
	exitPlanChanges = 1
	exitPlanError   = 255

	// maxListedPreemptions is where a list of allocations gives way to counts.
	maxListedPreemptions = 10
)

var _ = register[jobPlan](&command{
	name:     "job plan",
	aliases:  []string{"plan"},
	args:     "<path>",
	synopsis: "Show what running a job would change",
	help: jobFileHelp + ` Nothing is stored or started.

		The command exits 0 if no allocation would be created or destroyed, 1 if some would,
		and 255 if there is no plan.`,
	complete:  completeJobFiles(),
	errorCode: exitPlanError,
})

type jobPlan struct {
	file    jobFileFlags
	options api.PlanOptions
}

func (o *jobPlan) flags(f *flagSet) {
	o.options.Diff = true
	f.bool(&o.options.Diff, "diff", "Show how the job differs from the stored one. Default: true.")
	o.file.flags(f)
	f.bool(&o.options.PolicyOverride, "policy-override", policyOverrideHelp)
	f.verbose()
}

func (o *jobPlan) run(c *call, args []string) error {
	parsed, err := o.file.load(c, args[0])
	if err != nil {
		return err
	}
	plan, _, err := c.client.Jobs().PlanOpts(parsed.Job, &o.options, c.write(""))
	if err != nil {
		return failf("Error during plan: %w", err)
	}
	if plan.Diff != nil {
		c.println(c.diffText(plan.Diff, c.verbose()) + "\n")
	}
	c.println(c.paint(bold, "Scheduler dry-run:") + "\n" + c.dryRunText(parsed.Job, plan) + "\n")
	c.printJobWarnings(plan.Warnings)
	annotations := deref(plan.Annotations)
	if len(annotations.PreemptedAllocs) > 0 {
		c.println(c.paint(yellow, "Preemptions:") + "\n\n" + c.preemptionTable(annotations.PreemptedAllocs) + "\n")
	}
	c.println(c.paint(bold, fmt.Sprint("Job Modify Index: ", plan.JobModifyIndex)))
	c.printf("To submit the job with version verification run:\n\n%s\n", o.runCommand(c, plan.JobModifyIndex, args[0]))
	c.println("That command is refused if the job has changed since this plan was made.")

	for _, u := range annotations.DesiredTGUpdates {
		if u.Place+u.Stop+u.Migrate+u.DestructiveUpdate+u.Canary > 0 {
			return exitWith(exitPlanChanges, nil)
		}
	}
	return nil
}

// runCommand is the command line that submits what was planned.
func (o *jobPlan) runCommand(c *call, index uint64, path string) string {
	words := []string{"nomad job run -check-index", fmt.Sprint(index)}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if quoted := shellQuote(value); quoted != value && value != "" {
				words = append(words, "-"+flag+"="+quoted)
			} else if value != "" {
				words = append(words, "-"+flag+`="`+value+`"`)
			}
		}
	}
	add("var", o.file.vars...)
	add("var-file", o.file.varFiles...)
	add("namespace", c.general.namespace)
	add("region", c.general.region)
	add("vault-namespace", o.file.vaultNamespace)
	if o.file.json {
		words = append(words, "-json")
	}
	if !o.file.strict {
		words = append(words, "-hcl2-strict=false")
	}
	return strings.Join(append(words, shellQuote(path)), " ")
}

func (c *call) dryRunText(job *api.Job, plan *api.JobPlanResponse) string {
	lines := []string{c.paint(green, "- All tasks successfully allocated.")}
	if len(plan.FailedTGAllocs) > 0 {
		lines[0] = c.paint(yellow, "- WARNING: Failed to place all allocations.")
		if deref(job.Type) == api.JobTypeSystem {
			lines[0] = c.paint(yellow, "- WARNING: Failed to place allocations on all nodes.")
		}
	}
	for group, metrics := range sorted(plan.FailedTGAllocs) {
		lines = append(lines, c.paint(yellow, "  "+failedGroupHeading(group, metrics)+"\n"+placementReasons(metrics, "    ")))
	}
	if next := plan.NextPeriodicLaunch; !next.IsZero() && !job.IsParameterized() {
		lines = append(lines, c.paint(green, fmt.Sprintf("- If submitted now, next periodic launch would be at %s (%s from now).",
			next.Format(time.RFC3339), next.Sub(time.Now().Truncate(time.Second)))))
	}
	return strings.Join(lines, "\n")
}

func (c *call) preemptionTable(allocs []*api.AllocationListStub) string {
	if len(allocs) < maxListedPreemptions || c.verbose() {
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
	for _, evicted := range sorted(byJob) {
		table.Row(evicted[0].JobID, evicted[0].Namespace, evicted[0].JobType, len(evicted))
	}
	return table.String()
}
