package command

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/jobspec/admit"
)

// validateTimeout is how long an agent has to answer before it counts as absent.
const validateTimeout = 10 * time.Second

var _ = register[jobValidate](&command{
	name:     "job validate",
	aliases:  []string{"validate"},
	args:     "<path>",
	synopsis: "Check a job file",
	help: jobFileHelp + `

		The agent checks the job as it would for "job run". If no agent answers, the same
		checks run here, with a server's default settings.`,
	complete: completeJobFiles(),
})

type jobValidate struct{ jobFileFlags }

func (o *jobValidate) run(c *call, args []string) error {
	parsed, err := o.load(c, args[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, validateTimeout)
	defer cancel()
	verdict, _, err := c.client.Jobs().Validate(parsed.Job, c.write("").WithContext(ctx))
	if dial, ok := errors.AsType[*net.OpError](err); (ok && dial.Op == "dial") || errors.Is(err, context.DeadlineExceeded) {
		c.println(c.paint(yellow, "No agent answered, so the job was checked offline, with a server's default settings.") + "\n")
		verdict, err = validateOffline(parsed.Job), nil
	}
	if err != nil {
		return failf("Error validating job: %w", err)
	}
	c.printJobWarnings(verdict.Warnings)
	if problems := cmp.Or(verdict.Error, strings.Join(verdict.ValidationErrors, "\n")); problems != "" {
		return failf("Job validation errors:\n%s", strings.TrimSpace(problems))
	}
	c.println(c.paint(green, "Job validation successful"))
	return nil
}

func validateOffline(job *api.Job) *api.JobValidateResponse {
	admitted, err := admit.Job(job, admit.Options{Region: deref(job.Region)})
	if err == nil {
		return &api.JobValidateResponse{Warnings: admit.FormatWarnings(admitted.Warnings)}
	}
	verdict := &api.JobValidateResponse{Error: err.Error()}
	if refusal, ok := errors.AsType[*admit.Refusal](err); ok {
		verdict.Warnings = admit.FormatWarnings(refusal.Warnings)
	}
	return verdict
}
