package job

import (
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/show"
)

var jobAllocsCommand = &cli.Command{
	Name:     "job allocs",
	Args:     "<job>",
	Synopsis: "List the allocations of a job",
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(jobAllocs) },
}

const allAllocsHelp = "Include the allocations of earlier jobs with the same ID."

type jobAllocs struct {
	all  bool
	data cli.DataFlags
}

func (o *jobAllocs) Flags(f *cli.FlagSet) {
	f.Bool(&o.all, "all", allAllocsHelp)
	o.data.Flags(f)
	f.Verbose()
}

func (o *jobAllocs) Run(c *cli.Call, args []string) error {
	job, err := lookup.Job(c, args[0])
	if err != nil {
		return err
	}
	allocs, err := lookup.JobAllocs(c, job.JobNamespace(), job.JobID(), o.all)
	if err != nil {
		return err
	}
	if o.data.Wanted() {
		return o.data.Print(c, lookup.StubsData(allocs))
	}
	c.Println(show.AllocTable(c, lookup.PlainStubs(allocs)))
	return nil
}
