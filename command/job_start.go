package command

import (
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[jobStart](&command{
	name:     "job start",
	aliases:  []string{"start"},
	args:     "<job>",
	synopsis: "Start a stopped job again",
	help:     `The job runs as it was when it was stopped. The command follows it and exits as "job run" does.`,
	complete: completeIDs(contexts.Jobs),
})

type jobStart struct{ detach bool }

func (o *jobStart) flags(f *flagSet) {
	f.bool(&o.detach, "detach", "Print the evaluation's ID and return.")
	f.verbose()
}

func (o *jobStart) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	if !deref(job.Stop) {
		return failf("Job %q has not been stopped", job.id())
	}
	job.Stop = new(false)
	if err := c.restoreScaling(job); err != nil {
		return err
	}
	// The index keeps this from undoing a run that came in between.
	options := &api.RegisterOptions{EnforceIndex: true, ModifyIndex: deref(job.JobModifyIndex)}
	if options.Submission, err = c.jobSource(job); err != nil {
		return failf("Error querying the job's source: %w", err)
	}
	reply, _, err := c.client.Jobs().RegisterOpts(&job.Job, options, c.write(job.namespace()))
	if err != nil {
		return registerError(err)
	}
	c.printJobWarnings(reply.Warnings)
	return c.followRegistration("Job start successful", &job.Job, reply, o.detach)
}

// jobSource returns the source of a stopped job, or nil if none is stored. The
// version that the stop made may have none of its own.
func (c *call) jobSource(job *jobInfo) (*api.JobSubmission, error) {
	stopped := int(deref(job.Version))
	for version := stopped; version >= max(stopped-1, 0); version-- {
		source, _, err := c.client.Jobs().Submission(job.id(), version, c.query(job.namespace()))
		if !isNotFound(err) {
			return source, err
		}
	}
	return nil, nil
}

// restoreScaling enables the scaling policies that the stop disabled.
func (c *call) restoreScaling(job *jobInfo) error {
	if !slices.ContainsFunc(job.TaskGroups, func(g *api.TaskGroup) bool { return g.Scaling != nil }) {
		return nil
	}
	versions, _, _, err := c.client.Jobs().Versions(job.id(), false, c.query(job.namespace()))
	if err != nil {
		return failf("Error querying job versions: %w", err)
	}
	last := slices.IndexFunc(versions, func(v *api.Job) bool { return !deref(v.Stop) })
	if last < 0 {
		return nil
	}
	for _, group := range job.TaskGroups {
		if was := versions[last].LookupTaskGroup(deref(group.Name)); group.Scaling != nil && was != nil && was.Scaling != nil {
			group.Scaling.Enabled = was.Scaling.Enabled
		}
	}
	return nil
}
