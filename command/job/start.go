package job

import (
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

var jobStartCommand = &cli.Command{
	Name:     "job start",
	Aliases:  []string{"start"},
	Args:     "<job>",
	Synopsis: "Start a stopped job again",
	Help:     `The job runs as it was when it was stopped. The command follows it and exits as "job run" does.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobStart) },
}

type jobStart struct{ detach bool }

func (o *jobStart) Flags(f *cli.FlagSet) {
	f.Bool(&o.detach, "detach", "Print the evaluation's ID and return.")
	f.Verbose()
}

func (o *jobStart) Run(c *cli.Call, args []string) error {
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	if !ptr.Deref(job.Stop) {
		return cli.Failf("Job %q has not been stopped", job.JobID())
	}
	job.Stop = new(false)
	if err := restoreScaling(c, job); err != nil {
		return err
	}
	// The index keeps this from undoing a run that came in between.
	options := &api.RegisterOptions{EnforceIndex: true, ModifyIndex: ptr.Deref(job.JobModifyIndex)}
	if options.Submission, err = jobSource(c, job); err != nil {
		return cli.Failf("Error querying the job's source: %w", err)
	}
	reply, _, err := c.Client.Jobs().RegisterOpts(&job.Job, options, c.Write(job.JobNamespace()))
	if err != nil {
		return registerError(err)
	}
	show.PrintJobWarnings(c, reply.Warnings)
	return follow.Registration(c, "Job start successful", &job.Job, reply, o.detach)
}

// jobSource returns the source of a stopped job, or nil if none is stored. The
// version that the stop made may have none of its own.
func jobSource(c *cli.Call, job *lookup.JobInfo) (*api.JobSubmission, error) {
	stopped := int(ptr.Deref(job.Version))
	for version := stopped; version >= max(stopped-1, 0); version-- {
		source, _, err := c.Client.Jobs().Submission(job.JobID(), version, c.Query(job.JobNamespace()))
		if !cli.IsNotFound(err) {
			return source, err
		}
	}
	return nil, nil
}

// restoreScaling enables the scaling policies that the stop disabled.
func restoreScaling(c *cli.Call, job *lookup.JobInfo) error {
	if !slices.ContainsFunc(job.TaskGroups, func(g *api.TaskGroup) bool { return g.Scaling != nil }) {
		return nil
	}
	versions, _, _, err := c.Client.Jobs().Versions(job.JobID(), false, c.Query(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error querying job versions: %w", err)
	}
	last := slices.IndexFunc(versions, func(v *api.Job) bool { return !ptr.Deref(v.Stop) })
	if last < 0 {
		return nil
	}
	for _, group := range job.TaskGroups {
		if was := versions[last].LookupTaskGroup(ptr.Deref(group.Name)); group.Scaling != nil && was != nil && was.Scaling != nil {
			group.Scaling.Enabled = was.Scaling.Enabled
		}
	}
	return nil
}
