package job

import (
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/webui"
)

// maxPayloadRead is far above what a server accepts, so that the error for a large
// payload comes from the server and states its limit.
const maxPayloadRead = 1 << 20

var jobDispatchCommand = &cli.Command{
	Name:     "job dispatch",
	Args:     "<job> [<payload>]",
	Synopsis: "Launch an instance of a parameterized job",
	Help: `The payload is a file, an http or https URL, or "-" for standard input. The command prints
		the new job's ID, follows its evaluation and exits as "job run" does.`,
	Complete:  cli.CompleteIDs(contexts.Jobs),
	OfferPage: webui.OfferFor("jobs", contexts.Jobs),
	New:       func() cli.Runner { return new(jobDispatch) },
}

type jobDispatch struct {
	follow.EvalFlags
	options api.DispatchOptions
	meta    []string
	token   string
	wait    bool
}

func (o *jobDispatch) Flags(f *cli.FlagSet) {
	f.Strings(&o.meta, "meta=<key>=<value>", "Set a meta key that the parameterized block allows. May be repeated.")
	f.String(&o.token, "idempotency-token=<token>", "Launch nothing if an instance with this token exists, and print that one's ID.")
	f.String(&o.options.IdPrefixTemplate, "id-prefix-template=<text>", `Put this after "dispatch-" in the new job's ID.`)
	f.Int(&o.options.Priority, "priority=<priority>", "The priority of the new job. Default: its parent's.")
	f.Bool(&o.wait, "wait", "Wait until the new job has ended. Exit 1 if it failed or was stopped.")
	o.EvalFlags.Flags(f)
	f.UI()
}

func (o *jobDispatch) readInput(c *cli.Call, args []string) (err error) {
	o.options.Meta = map[string]string{}
	for _, pair := range o.meta {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return cli.Failf("Error parsing meta value: %s", pair)
		}
		o.options.Meta[key] = value
	}
	if len(args) > 1 {
		if o.options.Payload, err = c.ReadSource(args[1], maxPayloadRead); err != nil {
			return cli.Failf("Error reading input data: %w", err)
		}
	}
	return nil
}

func (o *jobDispatch) Run(c *cli.Call, args []string) error {
	if o.wait && o.Detach {
		return cli.Usagef("The -wait flag cannot be used with -detach")
	}
	if err := o.readInput(c, args); err != nil {
		return err
	}
	parent, err := lookup.ParentJob(c, args[0], "parameterized", func(job *api.JobListStub) bool { return job.ParameterizedJob })
	if err != nil {
		return err
	}
	if o.wait && parent.Periodic {
		return cli.Failf("The -wait flag needs a job that runs once, and the instances of %q are periodic.", parent.ID)
	}
	if parent.Namespace != "" {
		c.Client.SetNamespace(parent.Namespace)
	}
	write := c.Write("")
	o.options.JobID, write.IdempotencyToken = parent.ID, o.token
	reply, _, err := c.Client.Jobs().DispatchOpts(&o.options, write)
	if err != nil {
		return cli.Failf("Failed to dispatch job: %w", err)
	}

	var pairs format.Pairs
	pairs.Add("Dispatched Job ID", reply.DispatchedJobID)
	pairs.AddIfSet("Evaluation ID", c.ID(reply.EvalID))
	c.Println(pairs.String())
	if !o.wait && (o.Detach || reply.EvalID == "") {
		return nil
	}
	c.Println("")
	if o.wait {
		return follow.JobEnd(c, reply.DispatchedJobID, &api.JobRegisterResponse{EvalID: reply.EvalID, JobModifyIndex: reply.JobCreateIndex})
	}
	return follow.EvalAndDeployment(c, "", reply.EvalID)
}
