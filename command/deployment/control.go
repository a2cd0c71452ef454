package deployment

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/lookup"
)

const promoteHelp = `The canaries must be healthy. The remaining allocations are then updated. The command
	follows the deployment and exits as "job run" does.`

type promoteFlags struct {
	follow.EvalFlags
	groups []string
}

func (o *promoteFlags) Flags(f *cli.FlagSet) {
	f.Strings(&o.groups, "group=<name>", "Promote only this group. May be repeated.")
	o.EvalFlags.Flags(f)
}

func (o *promoteFlags) promote(c *cli.Call, d *api.Deployment) (reply *api.DeploymentUpdateResponse, err error) {
	if len(o.groups) == 0 {
		reply, _, err = c.Client.Deployments().PromoteAll(d.ID, c.Write(d.Namespace))
	} else {
		reply, _, err = c.Client.Deployments().PromoteGroups(d.ID, o.groups, c.Write(d.Namespace))
	}
	return reply, err
}

var deploymentPromoteCommand = &cli.Command{
	Name:     "deployment promote",
	Args:     "<deployment>",
	Synopsis: "Promote the canaries of a deployment",
	Help:     promoteHelp,
	Complete: cli.CompleteIDs(contexts.Deployments),
	New:      func() cli.Runner { return new(deploymentPromote) },
}

type deploymentPromote struct{ promoteFlags }

func (o *deploymentPromote) Run(c *cli.Call, args []string) error {
	d, err := lookup.Deployment(c, args[0])
	if err != nil {
		return err
	}
	reply, err := o.promote(c, d)
	if err != nil {
		return cli.Failf("Error promoting deployment: %w", err)
	}
	return o.Follow(c, d.Namespace, reply.EvalID)
}

var deploymentPauseCommand = &cli.Command{
	Name:     "deployment pause",
	Args:     "<deployment>",
	Synopsis: "Pause a deployment",
	Help:     "No more allocations are updated until it is resumed, and its progress deadline does not run.",
	Complete: cli.CompleteIDs(contexts.Deployments),
	New:      func() cli.Runner { return new(deploymentPause) },
}

type deploymentPause struct{}

func (*deploymentPause) Flags(f *cli.FlagSet) { f.Verbose() }

func (*deploymentPause) Run(c *cli.Call, args []string) error {
	d, err := lookup.Deployment(c, args[0])
	if err != nil {
		return err
	}
	if _, _, err := c.Client.Deployments().Pause(d.ID, true, c.Write(d.Namespace)); err != nil {
		return cli.Failf("Error pausing deployment: %w", err)
	}
	c.Printf("Deployment %q paused", d.ID)
	return nil
}

var deploymentResumeCommand = &cli.Command{
	Name:     "deployment resume",
	Args:     "<deployment>",
	Synopsis: "Resume a paused deployment",
	Help:     `The command follows the deployment and exits as "job run" does.`,
	Complete: cli.CompleteIDs(contexts.Deployments),
	New:      func() cli.Runner { return new(deploymentResume) },
}

type deploymentResume struct{ follow.EvalFlags }

func (o *deploymentResume) Run(c *cli.Call, args []string) error {
	d, err := lookup.Deployment(c, args[0])
	if err != nil {
		return err
	}
	reply, _, err := c.Client.Deployments().Pause(d.ID, false, c.Write(d.Namespace))
	if err != nil {
		return cli.Failf("Error resuming deployment: %w", err)
	}
	o.Announce(c, fmt.Sprintf("Deployment %q resumed", d.ID))
	return o.Follow(c, d.Namespace, reply.EvalID)
}

var deploymentFailCommand = &cli.Command{
	Name:     "deployment fail",
	Args:     "<deployment>",
	Synopsis: "Give a deployment up",
	Help: `No more allocations are updated. With auto_revert, the job goes back to its latest stable
		version, and the command follows that roll-out.`,
	Complete: cli.CompleteIDs(contexts.Deployments),
	New:      func() cli.Runner { return new(deploymentFail) },
}

type deploymentFail struct{ follow.EvalFlags }

func (o *deploymentFail) Run(c *cli.Call, args []string) error {
	d, err := lookup.Deployment(c, args[0])
	if err != nil {
		return err
	}
	reply, _, err := c.Client.Deployments().Fail(d.ID, c.Write(d.Namespace))
	if err != nil {
		return cli.Failf("Error failing deployment: %w", err)
	}
	done := fmt.Sprintf("Deployment %q failed", d.ID)
	if reply.RevertedJobVersion != nil {
		done += fmt.Sprintf(". Auto-reverted to job version %d.", *reply.RevertedJobVersion)
	}
	o.Announce(c, done)
	return o.Follow(c, d.Namespace, reply.EvalID)
}
