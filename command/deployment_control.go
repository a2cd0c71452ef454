package command

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

const promoteHelp = `The canaries must be healthy. The remaining allocations are then updated. The command
	follows the deployment and exits as "job run" does.`

type promoteFlags struct {
	followFlags
	groups []string
}

func (o *promoteFlags) flags(f *flagSet) {
	f.strings(&o.groups, "group=<name>", "Promote only this group. May be repeated.")
	o.followFlags.flags(f)
}

func (o *promoteFlags) promote(c *call, d *api.Deployment) (reply *api.DeploymentUpdateResponse, err error) {
	if len(o.groups) == 0 {
		reply, _, err = c.client.Deployments().PromoteAll(d.ID, c.write(d.Namespace))
	} else {
		reply, _, err = c.client.Deployments().PromoteGroups(d.ID, o.groups, c.write(d.Namespace))
	}
	return reply, err
}

var _ = register[deploymentPromote](&command{
	name:     "deployment promote",
	args:     "<deployment>",
	synopsis: "Promote the canaries of a deployment",
	help:     promoteHelp,
	complete: completeIDs(contexts.Deployments),
})

type deploymentPromote struct{ promoteFlags }

func (o *deploymentPromote) run(c *call, args []string) error {
	d, err := c.findDeployment(args[0])
	if err != nil {
		return err
	}
	reply, err := o.promote(c, d)
	if err != nil {
		return failf("Error promoting deployment: %w", err)
	}
	return o.follow(c, d.Namespace, reply.EvalID)
}

var _ = register[deploymentPause](&command{
	name:     "deployment pause",
	args:     "<deployment>",
	synopsis: "Pause a deployment",
	help:     "No more allocations are updated until it is resumed, and its progress deadline does not run.",
	complete: completeIDs(contexts.Deployments),
})

type deploymentPause struct{}

func (*deploymentPause) flags(f *flagSet) { f.verbose() }

func (*deploymentPause) run(c *call, args []string) error {
	d, err := c.findDeployment(args[0])
	if err != nil {
		return err
	}
	if _, _, err := c.client.Deployments().Pause(d.ID, true, c.write(d.Namespace)); err != nil {
		return failf("Error pausing deployment: %w", err)
	}
	c.printf("Deployment %q paused", d.ID)
	return nil
}

var _ = register[deploymentResume](&command{
	name:     "deployment resume",
	args:     "<deployment>",
	synopsis: "Resume a paused deployment",
	help:     `The command follows the deployment and exits as "job run" does.`,
	complete: completeIDs(contexts.Deployments),
})

type deploymentResume struct{ followFlags }

func (o *deploymentResume) run(c *call, args []string) error {
	d, err := c.findDeployment(args[0])
	if err != nil {
		return err
	}
	reply, _, err := c.client.Deployments().Pause(d.ID, false, c.write(d.Namespace))
	if err != nil {
		return failf("Error resuming deployment: %w", err)
	}
	o.announce(c, fmt.Sprintf("Deployment %q resumed", d.ID))
	return o.follow(c, d.Namespace, reply.EvalID)
}

// announce prints what was done, set off from the monitor's lines.
func (o *followFlags) announce(c *call, done string) {
	if !o.detach {
		done += "\n"
	}
	c.println(done)
}

var _ = register[deploymentFail](&command{
	name:     "deployment fail",
	args:     "<deployment>",
	synopsis: "Give a deployment up",
	help: `No more allocations are updated. With auto_revert, the job goes back to its latest stable
		version, and the command follows that roll-out.`,
	complete: completeIDs(contexts.Deployments),
})

type deploymentFail struct{ followFlags }

func (o *deploymentFail) run(c *call, args []string) error {
	d, err := c.findDeployment(args[0])
	if err != nil {
		return err
	}
	reply, _, err := c.client.Deployments().Fail(d.ID, c.write(d.Namespace))
	if err != nil {
		return failf("Error failing deployment: %w", err)
	}
	done := fmt.Sprintf("Deployment %q failed", d.ID)
	if reply.RevertedJobVersion != nil {
		done += fmt.Sprintf(". Auto-reverted to job version %d.", *reply.RevertedJobVersion)
	}
	o.announce(c, done)
	return o.follow(c, d.Namespace, reply.EvalID)
}
