package command

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

// maxPayloadRead is far above what a server accepts, so that the server names its own limit.
const maxPayloadRead = 1 << 20

// findParent is findJob among the jobs of one kind. Their children, whose IDs
// start with theirs, do not make a prefix ambiguous.
func (c *call) findParent(prefix, kind string, is func(*api.JobListStub) bool) (*api.JobListStub, error) {
	q := c.query("")
	if q.Prefix = strings.TrimSpace(prefix); q.Prefix == "" {
		return nil, failf("The job ID must not be empty.")
	}
	isExact := func(job *api.JobListStub) bool { return job.ID == q.Prefix }
	if !c.allNamespaces() {
		// This spares a listing of what may be thousands of children.
		if job, _, err := c.client.Jobs().Info(q.Prefix, c.query("")); err == nil {
			stub := &api.JobListStub{
				ID: deref(job.ID), Namespace: deref(job.Namespace), Periodic: job.IsPeriodic(), ParameterizedJob: job.IsParameterized(),
			}
			if isExact(stub) && is(stub) {
				return stub, nil
			}
		}
	}
	jobs, _, err := c.client.Jobs().List(q)
	if err != nil {
		return nil, failf("Error querying job prefix %q: %w", prefix, err)
	}
	if slices.ContainsFunc(jobs, isExact) {
		jobs = slices.DeleteFunc(jobs, func(job *api.JobListStub) bool { return !isExact(job) })
	}
	switch jobs = slices.DeleteFunc(jobs, func(job *api.JobListStub) bool { return !is(job) }); len(jobs) {
	case 0:
		return nil, failf("No %s job(s) with prefix or ID %q found", kind, prefix)
	case 1:
		return jobs[0], nil
	}
	return nil, failf("Prefix %q matched multiple %s jobs\n\n%s", prefix, kind, c.jobTable(jobs[:min(len(jobs), maxJobMatches)]))
}

var _ = register[jobDispatch](&command{
	name:     "job dispatch",
	args:     "<job> [<payload>]",
	synopsis: "Launch an instance of a parameterized job",
	help: `The payload is a file, an http or https URL, or "-" for standard input. The command prints
		the new job's ID, follows its evaluation and exits as "job run" does.`,
	complete: completeIDs(contexts.Jobs),
})

type jobDispatch struct {
	followFlags
	options api.DispatchOptions
	meta    []string
	token   string
	wait    bool
}

func (o *jobDispatch) flags(f *flagSet) {
	f.strings(&o.meta, "meta=<key>=<value>", "Set a meta key that the parameterized block allows. May be repeated.")
	f.string(&o.token, "idempotency-token=<token>", "Launch nothing if an instance with this token exists, and print that one's ID.")
	f.string(&o.options.IdPrefixTemplate, "id-prefix-template=<text>", `Put this after "dispatch-" in the new job's ID.`)
	f.int(&o.options.Priority, "priority=<priority>", "The priority of the new job. Default: its parent's.")
	f.bool(&o.wait, "wait", "Wait until the new job has ended. Exit 1 if it failed or was stopped.")
	o.followFlags.flags(f)
	f.ui()
}

func (o *jobDispatch) readInput(c *call, args []string) (err error) {
	o.options.Meta = map[string]string{}
	for _, pair := range o.meta {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return failf("Error parsing meta value: %s", pair)
		}
		o.options.Meta[key] = value
	}
	if len(args) > 1 {
		if o.options.Payload, err = c.readSource(args[1], maxPayloadRead); err != nil {
			return failf("Error reading input data: %w", err)
		}
	}
	return nil
}

func (o *jobDispatch) run(c *call, args []string) error {
	if o.wait && o.detach {
		return usagef("The -wait flag cannot be used with -detach")
	}
	if err := o.readInput(c, args); err != nil {
		return err
	}
	parent, err := c.findParent(args[0], "parameterized", func(job *api.JobListStub) bool { return job.ParameterizedJob })
	if err != nil {
		return err
	}
	if o.wait && parent.Periodic {
		return failf("The -wait flag needs a job that runs once, and the instances of %q are periodic.", parent.ID)
	}
	c.client.SetNamespace(parent.Namespace)
	write := c.write("")
	o.options.JobID, write.IdempotencyToken = parent.ID, o.token
	reply, _, err := c.client.Jobs().DispatchOpts(&o.options, write)
	if err != nil {
		return failf("Failed to dispatch job: %w", err)
	}

	var pairs format.Pairs
	pairs.Add("Dispatched Job ID", reply.DispatchedJobID)
	pairs.AddIfSet("Evaluation ID", c.id(reply.EvalID))
	c.println(pairs.String())
	if !o.wait && (o.detach || reply.EvalID == "") {
		return nil
	}
	c.println("")
	if o.wait {
		return c.awaitJobEnd(reply.DispatchedJobID, &api.JobRegisterResponse{EvalID: reply.EvalID, JobModifyIndex: reply.JobCreateIndex})
	}
	return c.monitor("", reply.EvalID)
}

var _ = registerGroup("job periodic", "Work with periodic jobs")

var _ = register[jobPeriodicForce](&command{
	name:     "job periodic force",
	args:     "<job>",
	synopsis: "Launch a periodic job now",
	help:     `It is launched even if prohibit_overlap would skip it. The command follows it and exits as "job run" does.`,
	complete: completeIDs(contexts.Jobs),
})

type jobPeriodicForce struct{ followFlags }

func (o *jobPeriodicForce) run(c *call, args []string) error {
	job, err := c.findParent(args[0], "periodic", func(job *api.JobListStub) bool { return job.Periodic })
	if err != nil {
		return err
	}
	evalID, _, err := c.client.Jobs().PeriodicForce(job.ID, c.write(job.Namespace))
	if err != nil {
		return failf("Error forcing periodic job %q: %w", job.ID, err)
	}
	if o.detach {
		c.println("Force periodic successful")
	}
	return o.follow(c, job.Namespace, evalID)
}
