package job

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/scheduler/jobdiff"
)

var jobHistoryCommand = &cli.Command{
	Name:     "job history",
	Args:     "<job>",
	Synopsis: "List the stored versions of a job",
	Help:     `The newest comes first. "job revert" goes back to any of them.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobHistory) },
}

type jobHistory struct {
	options              api.VersionsOptions
	version, diffVersion uint64
	full                 bool
	data                 cli.DataFlags
}

func (o *jobHistory) Flags(f *cli.FlagSet) {
	f.Bool(&o.options.Diffs, "p", "Show how each version differs from the one before it.")
	f.String(&o.options.DiffTag, "diff-tag=<tag>", "With -p, compare each version with the one that has this tag.")
	f.Uint64(&o.diffVersion, "diff-version=<number>", "With -p, compare each version with this one.")
	f.Bool(&o.full, "full", "Show each version whole, as JSON.")
	f.Uint64(&o.version, "version=<number>", "Show only this version.")
	o.data.Flags(f)
}

func (o *jobHistory) check(c *cli.Call) error {
	if c.Flags.Given("diff-version") {
		o.options.DiffVersion = &o.diffVersion
	}
	byTag, byNumber := o.options.DiffTag != "", o.options.DiffVersion != nil
	switch {
	case o.data.Wanted() && (o.options.Diffs || o.full):
		return cli.Failf("-json and -t are exclusive with -p and -full")
	case (byTag || byNumber) && !o.options.Diffs:
		return cli.Failf("-diff-tag and -diff-version can only be used with -p")
	case byTag && byNumber:
		return cli.Failf("-diff-tag and -diff-version are mutually exclusive")
	}
	return nil
}

func (o *jobHistory) Run(c *cli.Call, args []string) error {
	if err := o.check(c); err != nil {
		return err
	}
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	versions, diffs, _, err := c.Client.Jobs().VersionsOpts(job.JobID(), &o.options, c.Query(job.JobNamespace()))
	if err != nil {
		return cli.Failf("Error retrieving job versions: %w", err)
	}
	// The oldest version may have nothing to be compared with.
	diffs = append(diffs, make([]*api.JobDiff, max(len(versions)-len(diffs), 0))...)

	var data any = versions
	if c.Flags.Given("version") {
		i := slices.IndexFunc(versions, func(v *api.Job) bool { return ptr.Deref(v.Version) == o.version })
		if i < 0 {
			return cli.Failf("Job %q has no version %d", job.JobID(), o.version)
		}
		data, versions, diffs = versions[i], versions[i:i+1], diffs[i:i+1]
	}
	if o.data.Wanted() {
		return o.data.Print(c, data)
	}
	texts := make([]string, len(versions))
	for i, version := range versions {
		if texts[i], err = o.versionText(c, version, diffs[i]); err != nil {
			return cli.Failf("Error formatting the data: %w", err)
		}
	}
	c.Println(strings.Join(texts, "\n\n"))
	return nil
}

func (o *jobHistory) versionText(c *cli.Call, version *api.Job, diff *api.JobDiff) (string, error) {
	var pairs format.Pairs
	pairs.Add("Version", ptr.Deref(version.Version))
	pairs.Add("Stable", ptr.Deref(version.Stable))
	pairs.Add("Submit Date", format.Timestamp(ptr.Deref(version.SubmitTime)))
	pairs.AddIfSet("Tag Name", ptr.Deref(version.VersionTag).Name)
	pairs.AddIfSet("Tag Description", ptr.Deref(version.VersionTag).Description)
	// These values have several lines, which Pairs.Add would escape.
	if diff != nil && diff.Type != jobdiff.None {
		pairs = append(pairs, []string{"Diff", "\n" + diffText(c, diff, false)})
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
