package migrate

import (
	"errors"
	"os"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/migrate/inplace"
	"github.com/drover/drover/command/migrate/transfer"
)

var migrateTakeoverCommand = &cli.Command{
	Name:     "migrate takeover",
	Args:     agentFlagsUsage,
	Synopsis: "Prepare a running upstream cluster for Drover to take its place",
	Help: `Run it once, on one of upstream's servers, while the cluster runs. Then install Drover and restart the agent on each
		machine, servers first, with the same configuration and data_dir. No task restarts. If the agent has flags besides
		-config, give those after "--".

		It first checks the configuration and the cluster, and changes nothing if something would be refused or lost. With
		ACLs it needs a management token. It can be repeated, and "nomad migrate rollback" undoes it.

		It exits 0 if the cluster is ready, 2 if something is refused or would be lost, and 1 if it could not finish. See docs/guides/migrating.md.`,
	New: func() cli.Runner { return new(migrateTakeover) },
}

const agentFlagsUsage = "[<agent-flag>...]"

// configFlag is the -config of a command that runs beside an agent.
type configFlag []string

func (p *configFlag) Flags(f *cli.FlagSet) {
	f.Strings((*[]string)(p), "config=<path>", "A configuration file or folder of this machine's agent. Repeat it for all that the agent gets.").
		Completes(cli.CompleteFiles("*.hcl", "*.json"))
}

func (p configFlag) require(agentFlags []string) error {
	if len(p)+len(agentFlags) == 0 {
		return cli.Usagef("Give the configuration of this machine's agent with -config")
	}
	for _, path := range p {
		if _, err := os.Stat(path); err != nil {
			return cli.Failf("Error reading the configuration: %w", err)
		}
	}
	return nil
}

type migrateTakeover struct {
	config configFlag
	report migrationReport
	dryRun bool
}

func (o *migrateTakeover) Flags(f *cli.FlagSet) {
	o.config.Flags(f)
	f.Bool(&o.dryRun, "dry-run", "Only check.")
	o.report.Flags(f)
}

func (o *migrateTakeover) Run(c *cli.Call, agentFlags []string) error {
	if err := o.config.require(agentFlags); err != nil {
		return err
	}
	say := c.Printf
	if o.report.json {
		say = c.Warnf
	}
	check := &transfer.Check{InPlace: true}
	takeover, err := inplace.Check(c.Ctx, inplace.Cluster{Client: c.Client, Config: *c.Config}, o.config, agentFlags, check)
	if errors.Is(err, inplace.ErrDrover) {
		say(`This cluster runs Drover already. "nomad migrate status" shows what is left to do.`)
		return nil
	} else if err != nil {
		return cli.Failf("Error checking the cluster: %w", err)
	}
	if err := o.report.printCheck(c, check); err != nil {
		say("Nothing was changed.")
		if takeover == nil && len(agentFlags) == 0 {
			say(`If the agent has flags besides -config, give those after "--".`)
		}
		return err
	}
	if o.dryRun {
		say("The cluster can be taken over. Nothing was changed.")
		return nil
	}
	if err := takeover.Begin(c.Ctx); err != nil {
		return cli.Failf(`Error preparing the takeover: %w. Repeat the command, or undo it with "nomad migrate rollback"`, err)
	}
	say("\nThe cluster is ready. Now install Drover and restart the agent on each machine, servers first.\n" +
		`"nomad migrate status" shows what is left.`)
	return nil
}
