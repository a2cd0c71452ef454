package job

import (
	"cmp"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/command/internal/webui"
	"github.com/drover/drover/jobspec"
)

var jobRunCommand = &cli.Command{
	Name:     "job run",
	Aliases:  []string{"run"},
	Args:     "<path>",
	Synopsis: "Run a new job or update one",
	Help: jobFileHelp + ` A region or namespace in the job wins over the flags.

		The command follows the evaluation and then the deployment, if there is one. Leaving
		with Ctrl-C does not affect the job. It exits 0 on success, 2 if there is no deployment
		and some allocations could not be placed, and 1 for any other failure.`,
	Complete: cli.CompleteJobFiles(),
	New:      func() cli.Runner { return new(jobRun) },
}

const policyOverrideHelp = "Override soft-mandatory Sentinel policies, on a cluster that has them."

type jobRun struct {
	file                 jobFileFlags
	options              api.RegisterOptions
	detach, output, wait bool
	consulNamespace      string
}

func (o *jobRun) Flags(f *cli.FlagSet) {
	f.Bool(&o.detach, "detach", "Print the evaluation's ID and return.")
	f.Bool(&o.wait, "wait", "Wait until a batch or sysbatch job has ended. Exit 1 if it failed or was stopped.")
	f.Bool(&o.output, "output", "Print the job as JSON for the HTTP API, and submit nothing.")
	o.file.Flags(f)
	f.Uint64(&o.options.ModifyIndex, "check-index=<index>",
		"Submit only if the job's modify index is still this one. With 0, only if the job does not exist.")
	f.Int(&o.options.EvalPriority, "eval-priority=<priority>", "The priority of the evaluation. Default: the job's.")
	f.Bool(&o.options.PreserveCounts, "preserve-counts", "Keep the counts that the job's groups have now.")
	f.Bool(&o.options.PreserveResources, "preserve-resources", "Keep the resources that the job's tasks have now.")
	f.Bool(&o.options.PolicyOverride, "policy-override", policyOverrideHelp)
	f.String(&o.consulNamespace, "consul-namespace=<namespace>", "Store this Consul namespace in the job.")
	f.Verbose()
	f.UI()
}

func (o *jobRun) Run(c *cli.Call, args []string) error {
	if o.wait && (o.detach || o.output) {
		return cli.Usagef("The -wait flag cannot be used with -detach or -output")
	}
	parsed, err := o.file.load(c, args[0])
	if err != nil {
		return err
	}
	job := parsed.Job
	if o.consulNamespace != "" {
		job.ConsulNamespace = &o.consulNamespace
	}
	if o.output {
		text, err := jobspec.MarshalOutput(job)
		if err != nil {
			return cli.Failf("Error converting job: %w", err)
		}
		c.Println(strings.TrimSpace(string(text)))
		return nil
	}
	if o.wait {
		if err := follow.CheckJobEnds(job); err != nil {
			return err
		}
	}

	o.options.EnforceIndex = c.Flags.Given("check-index")
	o.options.Submission = parsed.Submission
	reply, _, err := c.Client.Jobs().RegisterOpts(job, &o.options, c.Write(""))
	if err != nil {
		return registerError(err)
	}
	show.PrintJobWarnings(c, reply.Warnings)
	webui.Offer(c, func() (string, error) {
		return webui.NamespacedPage("jobs", ptr.Deref(job.ID), cmp.Or(c.Config.Namespace, ptr.Deref(job.Namespace))), nil
	})
	if o.wait {
		return follow.JobEnd(c, ptr.Deref(job.ID), reply)
	}
	return follow.Registration(c, "Job registration successful", job, reply, o.detach)
}

func registerError(err error) error {
	if _, detail, found := strings.Cut(err.Error(), api.RegisterEnforceIndexErrPrefix); found {
		return cli.Failf("%s%s\nJob not updated", api.RegisterEnforceIndexErrPrefix, strings.TrimSuffix(detail, ")"))
	}
	return cli.Failf("Error submitting job: %w", err)
}
