package command

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

var _ = register[jobInspect](&command{
	name:     "job inspect",
	aliases:  []string{"inspect"},
	args:     "[<job>]",
	synopsis: "Print a job as it is stored",
	help:     `The output can be given to "job run -json". With -json or -t and no job, all jobs are listed.`,
	complete: completeIDs(contexts.Jobs),
})

type jobInspect struct {
	data          dataFlags
	version       uint64
	hcl, withVars bool
}

func (o *jobInspect) flags(f *flagSet) {
	f.uint64(&o.version, "version=<number>", "Print this version of the job. Default: the latest.")
	f.bool(&o.hcl, "hcl", "Print the file that was submitted.")
	f.bool(&o.withVars, "with-vars", "With -hcl, also print the variables that it was submitted with, to standard error.")
	o.data.flags(f)
}

func (o *jobInspect) run(c *call, args []string) error {
	switch {
	case o.hcl && o.data.wanted():
		return usagef("The -hcl flag cannot be used with -json or -t")
	case o.withVars && !o.hcl:
		return usagef("The -with-vars flag needs -hcl")
	case len(args) == 0 && !o.data.wanted():
		return usagef("This command takes one argument: <job>")
	case len(args) == 0:
		jobs, _, err := c.client.Jobs().List(c.query(""))
		if err != nil {
			return failf("Error querying jobs: %w", err)
		}
		return o.data.print(c, jobs)
	}
	job, err := o.find(c, args[0])
	switch {
	case err != nil:
		return err
	case o.hcl:
		return o.printSource(c, job)
	case o.data.wanted():
		return o.data.print(c, job)
	default:
		return o.data.print(c, struct{ Job *api.Job }{job})
	}
}

func (o *jobInspect) find(c *call, prefix string) (*api.Job, error) {
	job, err := c.findJob(prefix)
	if err != nil {
		return nil, err
	}
	if !c.flags.given("version") || o.version == deref(job.Version) {
		return &job.Job, nil
	}
	versions, _, _, err := c.client.Jobs().Versions(job.id(), false, c.query(job.namespace()))
	if err != nil {
		return nil, failf("Error inspecting job: %w", err)
	}
	for _, version := range versions {
		if deref(version.Version) == o.version {
			return version, nil
		}
	}
	return nil, failf("Error inspecting job: job %q with version %d couldn't be found", job.id(), o.version)
}

func (o *jobInspect) printSource(c *call, job *api.Job) error {
	id, version := deref(job.ID), int(deref(job.Version))
	source, _, err := c.client.Jobs().Submission(id, version, c.query(deref(job.Namespace)))
	if isNotFound(err) {
		return failf("Error inspecting job: no source is stored for version %d of job %q", version, id)
	} else if err != nil {
		return failf("Error inspecting job: %w", err)
	}
	c.println(source.Source)
	if !o.withVars {
		return nil
	}
	var flags []string
	for name, value := range sorted(source.VariableFlags) {
		flags = append(flags, "-var "+shellQuote(name+"="+value))
	}
	if len(flags) > 0 {
		c.warnf("\nVariables from flags and the environment:\n%s", strings.Join(flags, " "))
	}
	if source.Variables != "" {
		c.warnf("\nVariables from files:\n%s", strings.TrimSpace(source.Variables))
	}
	return nil
}
