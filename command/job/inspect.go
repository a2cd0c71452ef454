package job

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
)

var jobInspectCommand = &cli.Command{
	Name:     "job inspect",
	Aliases:  []string{"inspect"},
	Args:     "[<job>]",
	Synopsis: "Print a job as it is stored",
	Help:     `The output can be given to "job run -json". A token that may not submit the job sees [REDACTED] for its credentials. With -json or -t and no job, all jobs are listed.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobInspect) },
}

type jobInspect struct {
	data          cli.DataFlags
	version       uint64
	hcl, withVars bool
}

func (o *jobInspect) Flags(f *cli.FlagSet) {
	f.Uint64(&o.version, "version=<number>", "Print this version of the job. Default: the latest.")
	f.Bool(&o.hcl, "hcl", "Print the file that was submitted.")
	f.Bool(&o.withVars, "with-vars", "With -hcl, also print the variables that it was submitted with, to standard error.")
	o.data.Flags(f)
}

func (o *jobInspect) Run(c *cli.Call, args []string) error {
	switch {
	case o.hcl && o.data.Wanted():
		return cli.Usagef("The -hcl flag cannot be used with -json or -t")
	case o.withVars && !o.hcl:
		return cli.Usagef("The -with-vars flag needs -hcl")
	case len(args) == 0 && !o.data.Wanted():
		return cli.Usagef("This command takes one argument: <job>")
	case len(args) == 0:
		jobs, _, err := c.Client.Jobs().List(c.Query(""))
		if err != nil {
			return cli.Failf("Error querying jobs: %w", err)
		}
		return o.data.Print(c, jobs)
	}
	job, err := o.find(c, args[0])
	switch {
	case err != nil:
		return err
	case o.hcl:
		return o.printSource(c, job)
	case o.data.Wanted():
		return o.data.Print(c, job)
	default:
		return o.data.Print(c, struct{ Job *api.Job }{job})
	}
}

func (o *jobInspect) find(c *cli.Call, prefix string) (*api.Job, error) {
	job, err := lookup.Job(c, prefix)
	if err != nil {
		return nil, err
	}
	if !c.Flags.Given("version") || o.version == ptr.Deref(job.Version) {
		return &job.Job, nil
	}
	versions, _, _, err := c.Client.Jobs().Versions(job.JobID(), false, c.Query(job.JobNamespace()))
	if err != nil {
		return nil, cli.Failf("Error inspecting job: %w", err)
	}
	for _, version := range versions {
		if ptr.Deref(version.Version) == o.version {
			return version, nil
		}
	}
	return nil, cli.Failf("Error inspecting job: job %q with version %d couldn't be found", job.JobID(), o.version)
}

func (o *jobInspect) printSource(c *cli.Call, job *api.Job) error {
	id, version := ptr.Deref(job.ID), int(ptr.Deref(job.Version))
	source, _, err := c.Client.Jobs().Submission(id, version, c.Query(ptr.Deref(job.Namespace)))
	if cli.IsNotFound(err) {
		return cli.Failf("Error inspecting job: no source is stored for version %d of job %q", version, id)
	} else if err != nil {
		return cli.Failf("Error inspecting job: %w", err)
	}
	c.Println(source.Source)
	if !o.withVars {
		return nil
	}
	var flags []string
	for name, value := range format.Sorted(source.VariableFlags) {
		flags = append(flags, "-var "+format.ShellQuote(name+"="+value))
	}
	if len(flags) > 0 {
		c.Warnf("\nVariables from flags and the environment:\n%s", strings.Join(flags, " "))
	}
	if source.Variables != "" {
		c.Warnf("\nVariables from files:\n%s", strings.TrimSpace(source.Variables))
	}
	return nil
}
