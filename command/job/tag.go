package job

import (
	"net/url"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

var jobTagApplyCommand = &cli.Command{
	Name:     "job tag apply",
	Args:     "<job>",
	Synopsis: "Give a version of a job a name",
	Help:     `A tagged version is kept until its tag is removed. "job revert" and "job history" accept the tag.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobTagApply) },
}

// tagFlag is -name, which both tag commands need.
type tagFlag struct{ name string }

func (t *tagFlag) Flags(f *cli.FlagSet) { f.String(&t.name, "name=<tag>", "The tag. Required.") }

func (t *tagFlag) findJob(c *cli.Call, prefix string) (*api.JobListStub, error) {
	if t.name == "" {
		return nil, cli.Usagef("A version tag name is required")
	}
	return lookup.JobName(c, prefix)
}

// inPath escapes the name, since the api module puts it into a URL unescaped.
func (t *tagFlag) inPath() string { return url.PathEscape(t.name) }

type jobTagApply struct {
	tagFlag
	description string
	version     uint64
}

func (o *jobTagApply) Flags(f *cli.FlagSet) {
	o.tagFlag.Flags(f)
	f.String(&o.description, "description=<text>", "What is special about the version.")
	f.Uint64(&o.version, "version=<number>", "The version to tag. Default: the latest.")
}

func (o *jobTagApply) Run(c *cli.Call, args []string) error {
	job, err := o.findJob(c, args[0])
	if err != nil {
		return err
	}
	if !c.Flags.Given("version") {
		latest, _, err := c.Client.Jobs().Info(job.ID, c.Query(job.Namespace))
		if err != nil {
			return cli.Failf("Error querying job %q: %w", job.ID, err)
		}
		o.version = ptr.Deref(latest.Version)
	}
	if _, err := c.Client.Jobs().TagVersion(job.ID, o.version, o.inPath(), o.description, c.Write(job.Namespace)); err != nil {
		return cli.Failf("Error tagging job version: %w", err)
	}
	c.Printf("Job version %d tagged with name %q", o.version, o.name)
	return nil
}

var jobTagUnsetCommand = &cli.Command{
	Name:     "job tag unset",
	Args:     "<job>",
	Synopsis: "Remove a tag from a job",
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobTagUnset) },
}

type jobTagUnset struct{ tagFlag }

func (o *jobTagUnset) Run(c *cli.Call, args []string) error {
	job, err := o.findJob(c, args[0])
	if err != nil {
		return err
	}
	if _, err := c.Client.Jobs().UntagVersion(job.ID, o.inPath(), c.Write(job.Namespace)); err != nil {
		return cli.Failf("Error removing the tag: %w", err)
	}
	c.Printf("Tag %q removed from job %q", o.name, job.ID)
	return nil
}
