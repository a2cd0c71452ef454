package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
	"github.com/mattn/go-isatty"

	"github.com/drover/drover/command/format"
)

const (
	optionAsk  = "ask"
	optionFail = "fail"
)

var _ = register[jobRestart](&command{
	name:     "job restart",
	args:     "<job>",
	synopsis: "Restart or replace the allocations of a job, in batches",
	help: `By default the running tasks of one allocation at a time are restarted in place. A batch
		is done when its tasks run again; their health is not looked at, and neither is the job's
		update block. The command exits 1 if any allocation could not be restarted, and starts no
		batch while a deployment is running.`,
	complete: completeIDs(contexts.Jobs),
})

type jobRestart struct {
	groups, tasks                              []string
	allTasks, reschedule, noShutdownDelay, yes bool
	onError                                    string

	batchSize   int
	inPercent   bool
	batchWait   time.Duration
	askEachTime bool
}

func (o *jobRestart) flags(f *flagSet) {
	o.batchSize, o.onError = 1, optionAsk
	f.strings(&o.groups, "group=<name>", "Restart only this group's allocations. May be repeated.")
	f.strings(&o.tasks, "task=<name>", "Restart only this task. May be repeated.")
	f.bool(&o.allTasks, "all-tasks", "Also run the tasks that have finished, such as prestart tasks, again.")
	f.bool(&o.reschedule, "reschedule", "Stop each allocation and have it replaced, perhaps on another node.")
	f.bool(&o.noShutdownDelay, "no-shutdown-delay", "Skip the shutdown_delay of groups and tasks.")
	f.custom("batch-size=<n|n%>", "How many allocations to restart at once. A percentage is rounded up. Default: 1.", o.setBatchSize)
	f.custom("batch-wait=<duration|ask>", "How long to wait between batches, or to ask each time. Default: 0.", o.setBatchWait)
	f.string(&o.onError, "on-error=<ask|fail>", "What to do after a batch with an error. Default: ask, which needs a terminal or -yes.").
		completes(completeWords(optionAsk, optionFail))
	f.bool(&o.yes, "yes", "Answer every question with yes: go on after errors, and between batches.")
	f.verbose()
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

func (o *jobRestart) check(c *call) error {
	in, isFile := c.In.(*os.File)
	canAsk := o.yes || isFile && isatty.IsTerminal(in.Fd())
	switch {
	case o.onError != optionAsk && o.onError != optionFail:
		return usagef(`Invalid -on-error value %q: valid options are "ask" and "fail"`, o.onError)
	case len(o.tasks) > 0 && o.allTasks:
		return usagef("The -all-tasks option cannot be used with -task")
	case len(o.tasks) > 0 && o.reschedule:
		return usagef("The -reschedule option cannot be used with -task")
	case o.askEachTime && !canAsk:
		return usagef("There is no terminal to ask on: give -batch-wait a duration")
	case o.onError == optionAsk && !canAsk:
		return usagef("There is no terminal to ask on after an error: add -on-error=fail or -yes")
	}
	return nil
}

// checkJob refuses names that the job does not have, which would restart nothing.
func (o *jobRestart) checkJob(job *jobInfo) error {
	if o.reschedule && deref(job.Type) == api.JobTypeSysbatch {
		return failf("Jobs of type %q are not allowed to be rescheduled.", api.JobTypeSysbatch)
	}
	for _, name := range o.groups {
		if job.LookupTaskGroup(name) == nil {
			return failf("Job %q has no group %q", job.id(), name)
		}
	}
	for _, name := range o.tasks {
		if !slices.ContainsFunc(job.TaskGroups, func(g *api.TaskGroup) bool {
			return o.coversGroup(deref(g.Name)) && slices.ContainsFunc(g.Tasks, func(t *api.Task) bool { return t.Name == name })
		}) {
			return failf("Job %q has no task %q in the groups to restart", job.id(), name)
		}
	}
	return nil
}

func (o *jobRestart) coversGroup(name string) bool {
	return len(o.groups) == 0 || slices.Contains(o.groups, name)
}

// reasonToSkip is empty for an allocation that is to be restarted.
func (o *jobRestart) reasonToSkip(a *allocStub) string {
	isUp := a.ClientStatus == api.AllocClientStatusRunning || o.reschedule && a.ClientStatus == api.AllocClientStatusPending
	switch {
	case !a.wanted() || !isUp:
		return fmt.Sprintf("desired status is %q and client status is %q", a.DesiredStatus, a.ClientStatus)
	case !o.coversGroup(a.TaskGroup):
		return "it is in another group"
	case len(o.tasks) > 0 && len(o.tasksIn(a)) == 0:
		return "it has none of the tasks"
	}
	return ""
}

func (o *jobRestart) run(c *call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	if err := o.checkJob(job); err != nil {
		return err
	}
	allocs, err := c.jobAllocs(job.namespace(), job.id(), true)
	if err != nil {
		return err
	}
	allocs = slices.DeleteFunc(allocs, func(a *allocStub) bool {
		reason := o.reasonToSkip(a)
		if reason != "" && c.verbose() {
			c.progressf("Skipping allocation %q because %s", a.ID, reason)
		}
		return reason != ""
	})
	if len(allocs) == 0 {
		c.println("No allocations to restart")
		return nil
	}
	if o.inPercent {
		o.batchSize = (len(allocs)*min(o.batchSize, 100) + 99) / 100
	}
	return o.restartInBatches(c, job, allocs)
}

func (o *jobRestart) restartInBatches(c *call, job *jobInfo, allocs []*allocStub) error {
	c.stagef("Restarting %s", format.Count(len(allocs), "allocation"))
	batches := slices.Collect(slices.Chunk(allocs, o.batchSize))
	var failures []string
	outcome := "finished"
	for i, batch := range batches {
		if err := c.checkNotDeploying(job); err != nil {
			failures = append(failures, "  * "+err.Error())
			break
		}
		if o.batchSize > 1 {
			c.stagef("Restarting %s batch of %d allocations", ordinal(i+1), len(batch))
		}
		failed := o.restartBatch(c, batch)
		failures = append(failures, failed...)
		if i < len(batches)-1 && !o.goOn(c, failed) {
			outcome = "canceled"
			break
		}
	}
	if len(failures) > 0 {
		c.stagef("Job restart %s with errors", outcome)
		return failf("%s occurred while restarting job:\n%s", format.Count(len(failures), "error"), strings.Join(failures, "\n"))
	}
	c.stagef("Job restart %s", outcome)
	if outcome == "finished" {
		c.println("\nJob restarted successfully!")
	}
	return nil
}

// checkNotDeploying keeps a restart from taking down more than a deployment allows for.
func (c *call) checkNotDeploying(job *jobInfo) error {
	d, _, err := c.client.Jobs().LatestDeployment(job.id(), c.query(job.namespace()))
	if err != nil {
		return failf("Error retrieving the latest deployment: %w", err)
	}
	if d != nil && d.Status == api.DeploymentStatusRunning {
		return failf("Deployment %q is %q", c.id(d.ID), d.Status)
	}
	return nil
}

// restartBatch returns a line for each allocation that failed.
func (o *jobRestart) restartBatch(c *call, batch []*allocStub) []string {
	failures := make([]string, len(batch))
	var restarts sync.WaitGroup
	for i, a := range batch {
		restarts.Go(func() {
			if err := o.restart(c, a); err != nil {
				failures[i] = fmt.Sprintf("  * Allocation %q: %v", c.id(a.ID), err)
			}
		})
	}
	restarts.Wait()
	return slices.DeleteFunc(failures, func(line string) bool { return line == "" })
}

// goOn does what comes between two batches, and reports whether the next may start.
func (o *jobRestart) goOn(c *call, failures []string) bool {
	if len(failures) > 0 {
		if o.onError == optionFail {
			return false
		}
		c.warnf("%s", strings.Join(failures, "\n"))
	}
	if !o.yes && (o.askEachTime || len(failures) > 0) && !o.askToGoOn(c, len(failures) == 0) {
		return false
	}
	if o.batchWait > 0 {
		c.stagef("Waiting %s before restarting the next batch", o.batchWait)
	}
	select {
	case <-c.ctx.Done():
		return false
	case <-time.After(o.batchWait):
		return true
	}
}

// askToGoOn also takes a duration for an answer, which stands from then on.
func (o *jobRestart) askToGoOn(c *call, byDefault bool) bool {
	choices := "y/N"
	if byDefault {
		choices = "Y/n"
	}
	for {
		answer, err := c.ask(c.paint(bold, "==> "+now()+": Proceed with the next batch? ["+choices+"/<wait duration>]"))
		switch answer = strings.ToLower(answer); {
		case err != nil, answer == "n", answer == "no":
			return false
		case answer == "":
			return byDefault
		case answer == "y", answer == "yes", o.setBatchWait(answer) == nil:
			return true
		}
		c.printf("    Invalid answer %q", answer)
	}
}

func ordinal(n int) string {
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = []string{"st", "nd", "rd"}[last-1]
	}
	return strconv.Itoa(n) + suffix
}
