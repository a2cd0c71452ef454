package migrate

import (
	"context"
	"errors"
	"io"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/migrate/inplace"
	"github.com/drover/drover/command/migrate/transfer"
)

// StopLocalTasks stops the tasks of the agent with this configuration, which is not running.
type StopLocalTasks func(ctx context.Context, configPaths, flags []string, out io.Writer) error

func migrateRollbackCommand(stopLocal StopLocalTasks) *cli.Command {
	return &cli.Command{
		Name:     "migrate rollback",
		Args:     agentFlagsUsage,
		Synopsis: "Undo a takeover",
		Help: `Run it on a server that has taken over. It lists what going back would lose, which is all that was written since, and
			asks. Then it stops Drover's tasks, since upstream would start each a second time. When it returns, put upstream's
			binary back and restart the agent on each machine, servers first. Upstream starts the tasks again.

			On a cluster that runs upstream, it takes back what "nomad migrate takeover" did, and stops nothing.

			If the agent has flags besides -config, give those after "--". With ACLs it needs a management token.
			It can be repeated. See docs/guides/migrating.md.`,
		New: func() cli.Runner { return &migrateRollback{stopLocal: stopLocal} },
	}
}

type migrateRollback struct {
	stopLocal                  StopLocalTasks
	config                     configFlag
	dryRun, yes, local, cancel bool
}

func (o *migrateRollback) Flags(f *cli.FlagSet) {
	o.config.Flags(f)
	f.Bool(&o.dryRun, "dry-run", "Only list what would be lost.")
	f.Bool(&o.yes, "yes", "Do not ask.")
	f.Bool(&o.local, "local", "Stop only this machine's tasks, without a server. Stop its agent first.")
	f.Bool(&o.cancel, "cancel", "Stay on Drover after all, and let it run the jobs again.")
}

func (o *migrateRollback) Run(c *cli.Call, agentFlags []string) error {
	if o.local && (o.cancel || o.dryRun) || o.cancel && o.dryRun {
		return cli.Usagef("Give only one of -local, -cancel and -dry-run")
	}
	if o.local {
		return o.thisMachine(c, agentFlags)
	}
	cluster := inplace.Cluster{Client: c.Client, Config: *c.Config}
	found, err := cluster.Abandon(c.Ctx, o.dryRun || o.cancel)
	switch {
	case errors.Is(err, inplace.ErrDrover) && o.cancel:
		if err := cluster.CancelRollback(c.Ctx); err != nil {
			return cli.Failf("Error cancelling the rollback: %w", err)
		}
		c.Println("Drover runs the jobs again.")
	case errors.Is(err, inplace.ErrDrover):
		return o.wholeCluster(c, cluster, agentFlags)
	case err != nil:
		return cli.Failf("Error undoing the takeover: %w\nWithout a working server, stop each agent that runs Drover and use -local there", err)
	case o.cancel:
		return cli.Failf("This cluster runs upstream, so there is no rollback to cancel")
	case !found:
		c.Println("This cluster runs upstream, and no takeover has begun.")
	case o.dryRun:
		c.Println("This cluster runs upstream. The takeover that has begun can be undone, and nothing would be lost.")
	default:
		c.Println("The takeover is undone. The cluster goes on with upstream.")
	}
	return nil
}

func (o *migrateRollback) confirm(c *cli.Call, question string) (bool, error) {
	if o.yes {
		return true, nil
	}
	return c.Confirm(question, "the rollback")
}

func (o *migrateRollback) thisMachine(c *cli.Call, agentFlags []string) error {
	if err := o.config.require(agentFlags); err != nil {
		return err
	}
	if confirmed, err := o.confirm(c, "Stop all of Drover's tasks on this machine? [y/N]"); !confirmed {
		return err
	}
	if err := o.stopLocal(c.Ctx, o.config, agentFlags, c.Out); err != nil {
		return cli.Failf("Error stopping the tasks: %w", err)
	}
	c.Println("Drover runs no task on this machine. Upstream's agent can be started.")
	return nil
}

func (o *migrateRollback) wholeCluster(c *cli.Call, cluster inplace.Cluster, agentFlags []string) error {
	if err := o.config.require(agentFlags); err != nil {
		return err
	}
	var check transfer.Check
	rollback, err := inplace.PlanRollback(c.Ctx, cluster, o.config, agentFlags, &check)
	if err != nil {
		return cli.Failf("Error planning the rollback: %w", err)
	}
	c.Printf("Going back stops %d allocations, until upstream starts them again.", rollback.Allocs)
	report := migrationReport{entries: check.Entries}
	report.section(c, "Upstream goes on from where it stopped", report.linesWhere(func(transfer.Verdict) bool { return true }))
	if len(check.Entries) == 0 {
		c.Println("Nothing that was written since the takeover would be lost, except the history of allocations.")
	}
	if o.dryRun {
		return nil
	}
	if confirmed, err := o.confirm(c, "\nStop the tasks and go back? [y/N]"); !confirmed {
		return err
	}
	if err := rollback.Run(c.Ctx, func(left int) { c.Progressf("Waiting for %d allocations to end", left) }); err != nil {
		return cli.Failf("Error stopping the tasks: %w\nDo not start upstream yet. Repeat the command, or use -local on each node that does not answer", err)
	}
	c.Println("\nDrover runs no task. Now put upstream's binary back and restart the agent on each machine, servers first.")
	c.Println("When all its servers are back, run this command again, to take back the takeover there too.")
	if rollback.PausedBroker {
		c.Println("Until then, upstream's scheduler stays paused.")
	}
	return nil
}
