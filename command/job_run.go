package command

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec"
)

var _ = registerGroup("job", "Run, stop and examine jobs")

var _ = register[jobRun](&command{
	name:     "job run",
	aliases:  []string{"run"},
	args:     "<path>",
	synopsis: "Run a new job or update one",
	help: jobFileHelp + ` A region or namespace in the job wins over the flags.

		The command follows the evaluation and then the deployment, if there is one. Leaving
		with Ctrl-C does not affect the job. It exits 0 on success, 2 if there is no deployment
		and some allocations could not be placed, and 1 for any other failure.`,
	complete: completeJobFiles(),
})

const policyOverrideHelp = "Override soft-mandatory Sentinel policies, on a cluster that has them."

type jobRun struct {
	file                 jobFileFlags
	options              api.RegisterOptions
	detach, output, wait bool
	consulNamespace      string
}

func (o *jobRun) flags(f *flagSet) {
	f.bool(&o.detach, "detach", "Print the evaluation's ID and return.")
	f.bool(&o.wait, "wait", "Wait until a batch or sysbatch job has ended. Exit 1 if it failed or was stopped.")
	f.bool(&o.output, "output", "Print the job as JSON for the HTTP API, and submit nothing.")
	o.file.flags(f)
	f.uint64(&o.options.ModifyIndex, "check-index=<index>",
		"Submit only if the job's modify index is still this one. With 0, only if the job does not exist.")
	f.int(&o.options.EvalPriority, "eval-priority=<priority>", "The priority of the evaluation. Default: the job's.")
	f.bool(&o.options.PreserveCounts, "preserve-counts", "Keep the counts that the job's groups have now.")
	f.bool(&o.options.PreserveResources, "preserve-resources", "Keep the resources that the job's tasks have now.")
	f.bool(&o.options.PolicyOverride, "policy-override", policyOverrideHelp)
	f.string(&o.consulNamespace, "consul-namespace=<namespace>", "Store this Consul namespace in the job.")
	f.verbose()
	f.ui()
}

func (o *jobRun) run(c *call, args []string) error {
	if o.wait && (o.detach || o.output) {
		return usagef("The -wait flag cannot be used with -detach or -output")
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
			return failf("Error converting job: %w", err)
		}
		c.println(strings.TrimSpace(string(text)))
		return nil
	}
	if o.wait {
		if err := checkJobEnds(job); err != nil {
			return err
		}
	}

	o.options.EnforceIndex = c.flags.given("check-index")
	o.options.Submission = parsed.Submission
	reply, _, err := c.client.Jobs().RegisterOpts(job, &o.options, c.write(""))
	if err != nil {
		return registerError(err)
	}
	c.printJobWarnings(reply.Warnings)
	c.offerPage(func() (string, error) {
		return namedPage("jobs", deref(job.ID), cmp.Or(c.config.Namespace, deref(job.Namespace))), nil
	})
	if o.wait {
		return c.awaitJobEnd(deref(job.ID), reply)
	}
	return c.followRegistration("Job registration successful", job, reply, o.detach)
}

func registerError(err error) error {
	if _, detail, found := strings.Cut(err.Error(), api.RegisterEnforceIndexErrPrefix); found {
		return failf("%s%s\nJob not updated", api.RegisterEnforceIndexErrPrefix, strings.TrimSuffix(detail, ")"))
	}
	return failf("Error submitting job: %w", err)
}

// followRegistration monitors a job that was just registered. If the user
// detaches, or there is nothing to monitor, it prints success and the facts.
func (c *call) followRegistration(success string, job *api.Job, reply *api.JobRegisterResponse, detach bool) error {
	if !detach && reply.EvalID != "" {
		return c.monitor(deref(job.Namespace), reply.EvalID)
	}
	c.println(success)
	if next := nextLaunch(job); next != "" {
		c.println("Approximate next launch time: " + next)
	}
	if reply.EvalID != "" {
		c.println("Evaluation ID: " + reply.EvalID)
	}
	return nil
}

// nextLaunch tells when a periodic job runs next, or nothing if it will not.
func nextLaunch(job *api.Job) string {
	if !job.IsPeriodic() || job.IsParameterized() {
		return ""
	}
	periodic := *job.Periodic
	periodic.SpecType = cmp.Or(periodic.SpecType, new(api.PeriodicSpecCron))
	periodic.Canonicalize()
	zone, err := periodic.GetLocation()
	if err != nil || !*periodic.Enabled {
		return ""
	}
	now := time.Now().In(zone)
	next, err := periodic.Next(now)
	if err != nil || next.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%s from now)", next.Format(time.RFC3339), next.Sub(now.Truncate(time.Second)))
}
