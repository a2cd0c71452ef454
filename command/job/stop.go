package job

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

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
)

var jobStopCommand = &cli.Command{
	Name:     "job stop",
	Aliases:  []string{"stop"},
	Args:     "<job>...",
	Synopsis: "Stop jobs and wait until they have ended",
	Help: `Returns once every allocation is released: its tasks have exited, its poststop
		tasks have run, and its ports are free. Several jobs are stopped together.

		Exits 1 and names the allocations that are left if their node stops answering,
		if -timeout passes, or on Ctrl-C. The stop stays in force in each case.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobStop) },
}

type jobStop struct {
	follow.StopFlags
	purge, global, yes bool
	evalPriority       int
}

func (o *jobStop) Flags(f *cli.FlagSet) {
	o.StopFlags.Flags(f)
	f.Bool(&o.purge, "purge", "Also remove the job and its history, which otherwise stay until garbage collection.")
	f.Bool(&o.global, "global", "Stop a multiregion job in all its regions. Other jobs have only one.")
	f.Bool(&o.yes, "yes", "Do not ask before stopping a job that was given by a prefix.")
	f.Int(&o.evalPriority, "eval-priority=<priority>", "The priority of the evaluation. Default: the job's.")
}

func (o *jobStop) Run(c *cli.Call, args []string) error {
	if err := o.Check(); err != nil {
		return err
	}
	// One job's failure does not keep the others from being stopped.
	var failed atomic.Bool
	report := func(err error) {
		if err != nil {
			failed.Store(true)
			c.PrintError(err)
		}
	}
	var jobs []*lookup.JobInfo
	for _, arg := range args {
		job, err := o.choose(c, arg)
		report(err)
		if job != nil && !slices.ContainsFunc(jobs, func(j *lookup.JobInfo) bool {
			return j.JobID() == job.JobID() && j.JobNamespace() == job.JobNamespace()
		}) {
			jobs = append(jobs, job)
		}
	}

	defer o.LimitWait(c)()
	var stops sync.WaitGroup
	for _, job := range jobs {
		stops.Go(func() { report(o.stop(c, job)) })
	}
	stops.Wait()
	if failed.Load() {
		return cli.ExitWith(1, nil)
	}
	return nil
}

// choose finds the job that arg names, and asks first if arg is only a prefix. It
// returns nil if the user declines.
func (o *jobStop) choose(c *cli.Call, arg string) (*lookup.JobInfo, error) {
	job, err := lookup.Job(c, arg)
	if err != nil || o.yes || job.JobID() == strings.TrimSpace(arg) {
		return job, err
	}
	if yes, err := c.Confirm(fmt.Sprintf("Are you sure you want to stop job %q?", job.JobID()), "job stop"); !yes {
		return nil, err
	}
	return job, nil
}

func (o *jobStop) stop(c *cli.Call, job *lookup.JobInfo) error {
	params := url.Values{
		"purge":             {strconv.FormatBool(o.purge)},
		"global":            {strconv.FormatBool(o.global)},
		"eval_priority":     {strconv.Itoa(o.evalPriority)},
		"no_shutdown_delay": {strconv.FormatBool(o.NoShutdownDelay)},
	}
	// The api module's own call drops the indexes in the reply.
	var reply api.JobDeregisterResponse
	ctx, cancel := follow.StopContext(c)
	defer cancel()
	meta, err := c.Client.Raw().Delete(lookup.JobPath(job.JobID())+"?"+params.Encode(), &reply, c.Write(job.JobNamespace()).WithContext(ctx))
	if err != nil {
		return cli.Failf("Error deregistering job %q: %w", job.JobID(), err)
	}
	if o.Detach {
		if reply.EvalID != "" {
			c.Println(reply.EvalID)
		}
		return nil
	}
	s := follow.Stop{
		Namespace: job.JobNamespace(),
		JobID:     job.JobID(),
		EvalID:    reply.EvalID,
		Index:     max(reply.JobModifyIndex, reply.EvalCreateIndex, meta.LastIndex),
	}
	if err := follow.StopEval(c, s); err != nil {
		return err
	}
	return follow.Release(c, s)
}
