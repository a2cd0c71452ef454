package job

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/internal/retry"
)

const (
	optionAsk  = "ask"
	optionFail = "fail"
)

var jobRestartCommand = &cli.Command{
	Name:     "job restart",
	Args:     "<job>",
	Synopsis: "Restart or replace the allocations of a job, in batches",
	Help: `By default the running tasks of one allocation at a time are restarted in place. A batch
		is done when its tasks run again; their health is not looked at, and neither is the job's
		update block. The command exits 1 if it is canceled or any allocation could not be restarted,
		and starts no batch while a deployment is running.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobRestart) },
}

type jobRestart struct {
	groups, tasks                              []string
	allTasks, reschedule, noShutdownDelay, yes bool
	onError                                    string

	batchSize   int
	inPercent   bool
	batchWait   time.Duration
	askEachTime bool
}

func (o *jobRestart) Flags(f *cli.FlagSet) {
	o.batchSize, o.onError = 1, optionAsk
	f.Strings(&o.groups, "group=<name>", "Restart only this group's allocations. May be repeated.")
	f.Strings(&o.tasks, "task=<name>", "Restart only this task. May be repeated.")
	f.Bool(&o.allTasks, "all-tasks", "Also run the tasks that have finished, such as prestart tasks, again.")
	f.Bool(&o.reschedule, "reschedule", "Stop each allocation and have it replaced, perhaps on another node.")
	f.Bool(&o.noShutdownDelay, "no-shutdown-delay", "Skip the shutdown_delay of groups and tasks.")
	f.Func("batch-size=<n|n%>", "How many allocations to restart at once. A percentage is rounded up. Default: 1.", o.setBatchSize)
	f.Func("batch-wait=<duration|ask>", "How long to wait between batches, or to ask each time. Default: 0.", o.setBatchWait)
	f.String(&o.onError, "on-error=<ask|fail>", "What to do after a batch with an error. Default: ask, which needs a terminal or -yes.").
		Completes(cli.CompleteWords(optionAsk, optionFail))
	f.Bool(&o.yes, "yes", "Answer every question with yes: go on after errors, and between batches.")
	f.Verbose()
}

func (o *jobRestart) setBatchSize(value string) (err error) {
	value, o.inPercent = strings.CutSuffix(value, "%")
	if o.batchSize, err = strconv.Atoi(value); err != nil || o.batchSize < 1 {
		return errors.New("want a number or a percentage above zero")
	}
	return nil
}

func (o *jobRestart) setBatchWait(value string) error {
	wait, err := time.ParseDuration(value)
	if value != optionAsk && (err != nil || wait < 0) {
		return errors.New(`want a duration such as 30s, or "ask"`)
	}
	o.batchWait, o.askEachTime = wait, value == optionAsk
	return nil
}

func (o *jobRestart) check(c *cli.Call) error {
	canAsk := o.yes || cli.IsTerminal(c.In)
	switch {
	case o.onError != optionAsk && o.onError != optionFail:
		return cli.Usagef(`Invalid -on-error value %q: valid options are "ask" and "fail"`, o.onError)
	case len(o.tasks) > 0 && o.allTasks:
		return cli.Usagef("The -all-tasks option cannot be used with -task")
	case len(o.tasks) > 0 && o.reschedule:
		return cli.Usagef("The -reschedule option cannot be used with -task")
	case o.askEachTime && !canAsk:
		return cli.Usagef("There is no terminal to ask on: give -batch-wait a duration")
	case o.onError == optionAsk && !canAsk:
		return cli.Usagef("There is no terminal to ask on after an error: add -on-error=fail or -yes")
	}
	return nil
}

// checkJob refuses names that the job does not have, which would restart nothing.
func (o *jobRestart) checkJob(job *lookup.JobInfo) error {
	if o.reschedule && ptr.Deref(job.Type) == api.JobTypeSysbatch {
		return cli.Failf("Jobs of type %q are not allowed to be rescheduled.", api.JobTypeSysbatch)
	}
	for _, name := range o.groups {
		if job.LookupTaskGroup(name) == nil {
			return cli.Failf("Job %q has no group %q", job.JobID(), name)
		}
	}
	for _, name := range o.tasks {
		if !slices.ContainsFunc(job.TaskGroups, func(g *api.TaskGroup) bool {
			return o.coversGroup(ptr.Deref(g.Name)) && slices.ContainsFunc(g.Tasks, func(t *api.Task) bool { return t.Name == name })
		}) {
			return cli.Failf("Job %q has no task %q in the groups to restart", job.JobID(), name)
		}
	}
	return nil
}

func (o *jobRestart) coversGroup(name string) bool {
	return len(o.groups) == 0 || slices.Contains(o.groups, name)
}

// reasonToSkip is empty for an allocation that is to be restarted.
func (o *jobRestart) reasonToSkip(a *lookup.AllocStub) string {
	isUp := a.ClientStatus == api.AllocClientStatusRunning || o.reschedule && a.ClientStatus == api.AllocClientStatusPending
	switch {
	case !a.Wanted() || !isUp:
		return fmt.Sprintf("desired status is %q and client status is %q", a.DesiredStatus, a.ClientStatus)
	case !o.coversGroup(a.TaskGroup):
		return "it is in another group"
	case len(o.tasks) > 0 && len(o.tasksIn(a)) == 0:
		return "it has none of the tasks"
	}
	return ""
}

func (o *jobRestart) Run(c *cli.Call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	if err := o.checkJob(job); err != nil {
		return err
	}
	allocs, err := lookup.JobAllocs(c, job.JobNamespace(), job.JobID(), true)
	if err != nil {
		return err
	}
	allocs = slices.DeleteFunc(allocs, func(a *lookup.AllocStub) bool {
		reason := o.reasonToSkip(a)
		if reason != "" && c.Verbose() {
			c.Progressf("Skipping allocation %q because %s", a.ID, reason)
		}
		return reason != ""
	})
	if len(allocs) == 0 {
		c.Println("No allocations to restart")
		return nil
	}
	if o.inPercent {
		o.batchSize = (len(allocs)*min(o.batchSize, 100) + 99) / 100
	}
	return o.restartInBatches(c, job, allocs)
}

func (o *jobRestart) restartInBatches(c *cli.Call, job *lookup.JobInfo, allocs []*lookup.AllocStub) error {
	c.Stagef("Restarting %s", format.Count(len(allocs), "allocation"))
	batches := slices.Collect(slices.Chunk(allocs, o.batchSize))
	var failures []string
	outcome, left := "finished", 0
	for i, batch := range batches {
		if err := checkNotDeploying(c, job); err != nil {
			failures = append(failures, "  * "+err.Error())
			break
		}
		if o.batchSize > 1 {
			c.Stagef("Restarting %s batch of %d allocations", ordinal(i+1), len(batch))
		}
		failed := o.restartBatch(c, batch)
		failures = append(failures, failed...)
		if i < len(batches)-1 && !o.betweenBatches(c, failed) {
			outcome, left = "canceled", len(allocs)-(i+1)*o.batchSize
			break
		}
	}
	if len(failures) > 0 {
		c.Stagef("Job restart %s with errors", outcome)
		return cli.Failf("%s occurred while restarting job:\n%s", format.Count(len(failures), "error"), strings.Join(failures, "\n"))
	}
	c.Stagef("Job restart %s", outcome)
	if left > 0 {
		return cli.Failf("%s of %d not restarted.", format.Count(left, "allocation"), len(allocs))
	}
	c.Println("\nJob restarted successfully!")
	return nil
}

// checkNotDeploying fails during a deployment, since a restart on top of it would take
// down more allocations than the update block allows.
func checkNotDeploying(c *cli.Call, job *lookup.JobInfo) error {
	d, _, err := c.Client.Jobs().LatestDeployment(job.JobID(), c.Query(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error retrieving the latest deployment: %w", err)
	}
	if d != nil && d.Status == api.DeploymentStatusRunning {
		return cli.Failf("Deployment %q is %q", c.ID(d.ID), d.Status)
	}
	return nil
}

// restartBatch returns a line for each allocation that failed.
func (o *jobRestart) restartBatch(c *cli.Call, batch []*lookup.AllocStub) []string {
	failures := make([]string, len(batch))
	var restarts sync.WaitGroup
	for i, a := range batch {
		restarts.Go(func() {
			if err := o.restart(c, a); err != nil {
				failures[i] = fmt.Sprintf("  * Allocation %q: %v", c.ID(a.ID), err)
			}
		})
	}
	restarts.Wait()
	return slices.DeleteFunc(failures, func(line string) bool { return line == "" })
}

// betweenBatches asks and waits as the flags say, and reports whether the next batch may start.
func (o *jobRestart) betweenBatches(c *cli.Call, failures []string) bool {
	if len(failures) > 0 {
		if o.onError == optionFail {
			return false
		}
		c.Warnf("%s", strings.Join(failures, "\n"))
	}
	if !o.yes && (o.askEachTime || len(failures) > 0) && !o.askToContinue(c, len(failures) == 0) {
		return false
	}
	if o.batchWait > 0 {
		c.Stagef("Waiting %s before restarting the next batch", o.batchWait)
	}
	return retry.Sleep(c.Ctx, o.batchWait)
}

// askToContinue asks whether to start the next batch. An answer that is a duration means
// yes, and becomes the wait between all later batches.
func (o *jobRestart) askToContinue(c *cli.Call, byDefault bool) bool {
	choices := "y/N"
	if byDefault {
		choices = "Y/n"
	}
	for {
		answer, err := c.Ask(c.Paint(cli.Bold, "==> "+format.Now()+": Proceed with the next batch? ["+choices+"/<wait duration>]"))
		switch answer = strings.ToLower(answer); {
		case err != nil, answer == "n", answer == "no":
			return false
		case answer == "":
			return byDefault
		case answer == "y", answer == "yes", o.setBatchWait(answer) == nil:
			return true
		}
		c.Printf("    Invalid answer %q", answer)
	}
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return strconv.Itoa(n) + suffix
}
