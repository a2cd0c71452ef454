package command

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
	"github.com/drover/drover/scheduler/jobdiff"
)

var _ = register[jobHistory](&command{
	name:     "job history",
	args:     "<job>",
	synopsis: "List the stored versions of a job",
	help:     `The newest comes first. "job revert" goes back to any of them.`,
	complete: completeIDs(contexts.Jobs),
})

type jobHistory struct {
	options              api.VersionsOptions
	version, diffVersion uint64
	full                 bool
	data                 dataFlags
}

func (o *jobHistory) flags(f *flagSet) {
	f.bool(&o.options.Diffs, "p", "Show how each version differs from the one before it.")
	f.string(&o.options.DiffTag, "diff-tag=<tag>", "With -p, compare each version with the one that has this tag.")
	f.uint64(&o.diffVersion, "diff-version=<number>", "With -p, compare each version with this one.")
	f.bool(&o.full, "full", "Show each version whole, as JSON.")
	f.uint64(&o.version, "version=<number>", "Show only this version.")
	o.data.flags(f)
}

func (o *jobHistory) check(c *call) error {
	if c.flags.given("diff-version") {
		o.options.DiffVersion = &o.diffVersion
	}
	byTag, byNumber := o.options.DiffTag != "", o.options.DiffVersion != nil
	switch {
	case o.data.wanted() && (o.options.Diffs || o.full):
		return failf("-json and -t are exclusive with -p and -full")
	case (byTag || byNumber) && !o.options.Diffs:
		return failf("-diff-tag and -diff-version can only be used with -p")
	case byTag && byNumber:
		return failf("-diff-tag and -diff-version are mutually exclusive")
	}
	return nil
}

func (o *jobHistory) run(c *call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	versions, diffs, _, err := c.client.Jobs().VersionsOpts(job.id(), &o.options, c.query(job.namespace()))
	if err != nil {
		return failf("Error retrieving job versions: %w", err)
	}
	// The oldest version may have nothing to be compared with.
	diffs = append(diffs, make([]*api.JobDiff, max(len(versions)-len(diffs), 0))...)

	var data any = versions
	if c.flags.given("version") {
		i := slices.IndexFunc(versions, func(v *api.Job) bool { return deref(v.Version) == o.version })
		if i < 0 {
			return failf("Job %q has no version %d", job.id(), o.version)
		}
		data, versions, diffs = versions[i], versions[i:i+1], diffs[i:i+1]
	}
	if o.data.wanted() {
		return o.data.print(c, data)
	}
	texts := make([]string, len(versions))
	for i, version := range versions {
		if texts[i], err = o.versionText(c, version, diffs[i]); err != nil {
			return failf("Error formatting the data: %w", err)
		}
	}
	c.println(strings.Join(texts, "\n\n"))
	return nil
}

func (o *jobHistory) versionText(c *call, version *api.Job, diff *api.JobDiff) (string, error) {
	var pairs format.Pairs
	pairs.Add("Version", deref(version.Version))
	pairs.Add("Stable", deref(version.Stable))
	pairs.Add("Submit Date", timestamp(deref(version.SubmitTime)))
	pairs.AddIfSet("Tag Name", deref(version.VersionTag).Name)
	pairs.AddIfSet("Tag Description", deref(version.VersionTag).Description)
	// These values have many lines, so they go in as they are.
	if diff != nil && diff.Type != jobdiff.None {
		pairs = append(pairs, []string{"Diff", "\n" + c.diffText(diff, false)})
	}
	if o.full {
		text, err := format.JSON(version)
		if err != nil {
			return "", err
		}
		pairs = append(pairs, []string{"Full", "JSON Job:\n" + text})
	}
	return pairs.String(), nil
}
