package command

import (
	"net/url"

	"github.com/hashicorp/nomad/api/contexts"
)

var _ = registerGroup("job tag", "Name versions of a job")

var _ = register[jobTagApply](&command{
	name:     "job tag apply",
	args:     "<job>",
	synopsis: "Give a version of a job a name",
	help:     `A tagged version is kept until its tag is removed. "job revert" and "job history" accept the tag.`,
	complete: completeIDs(contexts.Jobs),
})

// tagFlag is -name, which both tag commands need.
type tagFlag struct{ name string }

func (t *tagFlag) flags(f *flagSet) { f.string(&t.name, "name=<tag>", "The tag. Required.") }

func (t *tagFlag) findJob(c *call, prefix string) (*jobInfo, error) {
	if t.name == "" {
		return nil, usagef("A version tag name is required")
	}
	return c.findJob(prefix)
}

// inPath is the name for the api module, which puts it into a URL as it is.
func (t *tagFlag) inPath() string { return url.PathEscape(t.name) }

type jobTagApply struct {
	tagFlag
	description string
	version     uint64
}

func (o *jobTagApply) flags(f *flagSet) {
	o.tagFlag.flags(f)
	f.string(&o.description, "description=<text>", "What is special about the version.")
	f.uint64(&o.version, "version=<number>", "The version to tag. Default: the latest.")
}

func (o *jobTagApply) run(c *call, args []string) error {
	job, err := o.findJob(c, args[0])
	if err != nil {
		return err
	}
	if !c.flags.given("version") {
		o.version = deref(job.Version)
	}
	if _, err := c.client.Jobs().TagVersion(job.id(), o.version, o.inPath(), o.description, c.write(job.namespace())); err != nil {
		return failf("Error tagging job version: %w", err)
	}
	c.printf("Job version %d tagged with name %q", o.version, o.name)
	return nil
}

var _ = register[jobTagUnset](&command{
	name:     "job tag unset",
	args:     "<job>",
	synopsis: "Remove a tag from a job",
	complete: completeIDs(contexts.Jobs),
})

type jobTagUnset struct{ tagFlag }

func (o *jobTagUnset) run(c *call, args []string) error {
	job, err := o.findJob(c, args[0])
	if err != nil {
		return err
	}
	if _, err := c.client.Jobs().UntagVersion(job.id(), o.inPath(), c.write(job.namespace())); err != nil {
		return failf("Error removing the tag: %w", err)
	}
	c.printf("Tag %q removed from job %q", o.name, job.id())
	return nil
}
