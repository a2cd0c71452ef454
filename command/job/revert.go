package job

import (
	"strconv"

	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

var jobRevertCommand = &cli.Command{
	Name:     "job revert",
	Args:     "<job> <version|tag>",
	Synopsis: "Go back to an earlier version of a job",
	Help: `The earlier version is submitted as a new one. The command follows it and exits as
		"job run" does. "job history" lists the versions and their tags.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobRevert) },
}

type jobRevert struct{ follow.EvalFlags }

func (o *jobRevert) Run(c *cli.Call, args []string) error {
	job, err := lookup.JobName(c, args[0])
	if err != nil {
		return err
	}
	version, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil {
		tagged, _, err := c.Client.Jobs().VersionByTag(job.ID, args[1], c.Query(job.Namespace))
		if err != nil {
			return cli.Failf("Error retrieving job versions: %w", err)
		}
		version = ptr.Deref(tagged.Version)
	}
	reply, _, err := c.Client.Jobs().Revert(job.ID, version, nil, c.Write(job.Namespace), "", "")
	if err != nil {
		return cli.Failf("Error reverting job: %w", err)
	}
	show.PrintJobWarnings(c, reply.Warnings)
	return o.Follow(c, job.Namespace, reply.EvalID)
}
