package command

import "github.com/hashicorp/nomad/api/contexts"

var _ = register[jobAllocs](&command{
	name:     "job allocs",
	args:     "<job>",
	synopsis: "List the allocations of a job",
	complete: completeIDs(contexts.Jobs),
})

const allAllocsHelp = "Include the allocations of earlier jobs with the same ID."

type jobAllocs struct {
	all  bool
	data dataFlags
}

func (o *jobAllocs) flags(f *flagSet) {
	f.bool(&o.all, "all", allAllocsHelp)
	o.data.flags(f)
	f.verbose()
}

func (o *jobAllocs) run(c *call, args []string) error {
	job, err := c.findJob(args[0])
	if err != nil {
		return err
	}
	allocs, err := c.jobAllocs(job.namespace(), job.id(), o.all)
	if err != nil {
		return err
	}
	if o.data.wanted() {
		return o.data.print(c, allocs)
	}
	c.println(c.allocTable(plainStubs(allocs)))
	return nil
}
