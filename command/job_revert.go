package command

import (
	"strconv"

	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[jobRevert](&command{
	name:     "job revert",
	args:     "<job> <version|tag>",
	synopsis: "Go back to an earlier version of a job",
	help: `The earlier version is submitted as a new one. The command follows it and exits as
		"job run" does. "job history" lists the versions and their tags.`,
	complete: completeIDs(contexts.Jobs),
})

type jobRevert struct{ followFlags }

func (o *jobRevert) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	version, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil {
		tagged, _, err := c.client.Jobs().VersionByTag(job.id(), args[1], c.query(job.namespace()))
		if err != nil {
			return failf("Error retrieving job versions: %w", err)
		}
		version = deref(tagged.Version)
	}
	reply, _, err := c.client.Jobs().Revert(job.id(), version, nil, c.write(job.namespace()), "", "")
	if err != nil {
		return failf("Error reverting job: %w", err)
	}
	c.printJobWarnings(reply.Warnings)
	return o.follow(c, job.namespace(), reply.EvalID)
}
