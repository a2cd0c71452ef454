package job

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/jobspec/admit"
)

// validateTimeout is how long an agent has to answer before it counts as absent.
const validateTimeout = 10 * time.Second

var jobValidateCommand = &cli.Command{
	Name:     "job validate",
	Aliases:  []string{"validate"},
	Args:     "<path>",
	Synopsis: "Check a job file",
	Help: jobFileHelp + `

		The agent checks the job as it would for "job run". If no agent answers or the token
		may not ask it, the same checks run here, with a server's default settings.`,
	Complete: cli.CompleteJobFiles(),
	New:      func() cli.Runner { return new(jobValidate) },
}

type jobValidate struct{ jobFileFlags }

func (o *jobValidate) Run(c *cli.Call, args []string) error {
	parsed, err := o.load(c, args[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.Ctx, validateTimeout)
	defer cancel()
	result, _, err := c.Client.Jobs().Validate(parsed.Job, c.Write("").WithContext(ctx))
	if dial, ok := errors.AsType[*net.OpError](err); (ok && dial.Op == "dial") || errors.Is(err, context.DeadlineExceeded) {
		c.Println(c.Paint(cli.Yellow, "No agent answered, so the job was checked offline, with a server's default settings.") + "\n")
		result, err = validateOffline(parsed.Job), nil
	} else if cli.IsDenied(err) {
		c.Println(c.Paint(cli.Yellow, "The agent denied permission, so the job was checked offline, with a server's default settings.") + "\n")
		result, err = validateOffline(parsed.Job), nil
	}
	if err != nil {
		return cli.Failf("Error validating job: %w", err)
	}
	show.PrintJobWarnings(c, result.Warnings)
	if problems := cmp.Or(result.Error, strings.Join(result.ValidationErrors, "\n")); problems != "" {
		return cli.Failf("Job validation errors:\n%s", strings.TrimSpace(problems))
	}
	c.Println(c.Paint(cli.Green, "Job validation successful"))
	return nil
}

func validateOffline(job *api.Job) *api.JobValidateResponse {
	admitted, err := admit.Job(job, admit.Options{Region: ptr.Deref(job.Region)})
	if err == nil {
		return &api.JobValidateResponse{Warnings: admit.FormatWarnings(admitted.Warnings)}
	}
	result := &api.JobValidateResponse{Error: err.Error()}
	if refusal, ok := errors.AsType[*admit.Refusal](err); ok {
		result.Warnings = admit.FormatWarnings(refusal.Warnings)
	}
	return result
}
