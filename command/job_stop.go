package command

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[jobStop](&command{
	name:     "job stop",
	aliases:  []string{"stop"},
	args:     "<job>...",
	synopsis: "Stop jobs and wait until they have ended",
	help: `Returns once every allocation is released: its tasks have exited, its poststop
		tasks have run, and its ports are free. Several jobs are stopped together.

		Exits 1 and names the allocations that are left if their node stops answering,
		if -timeout passes, or on Ctrl-C. The stop stays in force in each case.`,
	complete: completeIDs(contexts.Jobs),
})

type jobStop struct {
	stopFlags
	purge, global, yes bool
	evalPriority       int
}

func (o *jobStop) flags(f *flagSet) {
	o.stopFlags.flags(f)
	f.bool(&o.purge, "purge", "Also remove the job and its history, which otherwise stay until garbage collection.")
	f.bool(&o.global, "global", "Stop a multiregion job in all its regions. Other jobs have only one.")
	f.bool(&o.yes, "yes", "Do not ask before stopping a job that was given by a prefix.")
	f.int(&o.evalPriority, "eval-priority=<priority>", "The priority of the evaluation. Default: the job's.")
}

func (o *jobStop) run(c *call, args []string) error {
	if err := o.check(); err != nil {
		return err
	}
	// One job's failure does not keep the others from being stopped.
	var failed atomic.Bool
	report := func(err error) {
		if err != nil {
			failed.Store(true)
			c.printError(err)
		}
	}
	var jobs []*jobInfo
	for _, arg := range args {
		job, err := o.choose(c, arg)
		report(err)
		if job != nil && !slices.ContainsFunc(jobs, func(j *jobInfo) bool { return j.id() == job.id() && j.namespace() == job.namespace() }) {
			jobs = append(jobs, job)
		}
	}

	defer o.bound(c)()
	var stops sync.WaitGroup
	for _, job := range jobs {
		stops.Go(func() { report(o.stop(c, job)) })
	}
	stops.Wait()
	if failed.Load() {
		return exitWith(1, nil)
	}
	return nil
}

// choose finds the job that arg stands for. It returns nil if the user declines.
func (o *jobStop) choose(c *call, arg string) (*jobInfo, error) {
	job, err := c.findJob(arg)
	if err != nil || o.yes || job.id() == strings.TrimSpace(arg) {
		return job, err
	}
	if yes, err := c.confirm(fmt.Sprintf("Are you sure you want to stop job %q?", job.id()), "job stop"); !yes {
		return nil, err
	}
	return job, nil
}

func (o *jobStop) stop(c *call, job *jobInfo) error {
	params := url.Values{
		"purge":             {strconv.FormatBool(o.purge)},
		"global":            {strconv.FormatBool(o.global)},
		"eval_priority":     {strconv.Itoa(o.evalPriority)},
		"no_shutdown_delay": {strconv.FormatBool(o.noShutdownDelay)},
	}
	// The api module's own call drops the indexes in the reply.
	var reply api.JobDeregisterResponse
	ctx, cancel := c.stopContext()
	defer cancel()
	meta, err := c.client.Raw().Delete(jobPath(job.id())+"?"+params.Encode(), &reply, c.write(job.namespace()).WithContext(ctx))
	if err != nil {
		return failf("Error deregistering job %q: %w", job.id(), err)
	}
	if o.detach {
		if reply.EvalID != "" {
			c.println(reply.EvalID)
		}
		return nil
	}
	s := stop{
		namespace: job.namespace(),
		jobID:     job.id(),
		evalID:    reply.EvalID,
		index:     max(reply.JobModifyIndex, reply.EvalCreateIndex, meta.LastIndex),
	}
	if err := c.followStopEval(s); err != nil {
		return err
	}
	return c.awaitRelease(s)
}
