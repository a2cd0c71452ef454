package migrate

import (
	"cmp"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/migrate/transfer"
)

var migrateImportCommand = &cli.Command{
	Name:     "migrate import",
	Synopsis: "Copy a running cluster into Drover, with its jobs held",
	Help: `Copies namespaces, node pools, the scheduler's configuration, ACL policies, roles and tokens, variables, volumes,
		jobs with their tagged versions, and the node metadata that was set through the API.
		The -source flags name the old cluster, and the general ones the Drover cluster. With ACLs, each needs a management token.

		No job starts until "nomad migrate release". Repeat the import to resume it or to take over later changes: it leaves alone
		whatever was changed, deleted or started on the target. A released job that has gone back to the source is held again.
		Untagged versions, allocations, logs and signing keys are never copied.

		It exits 0 if all was copied, 2 if it names something that needs attention, and 1 if it could not finish. See docs/guides/side-by-side.md.`,
	New: func() cli.Runner { return new(migrateImport) },
}

var migrateReleaseCommand = &cli.Command{
	Name:     "migrate release",
	Args:     "[<job>...]",
	Synopsis: "Start imported jobs that the old cluster has stopped",
	Help: `Starts each job once the source has stopped it and its allocations there have ended, with the counts that it last had.
		A job that the target cannot place stays held, which -dry-run tells while the source still runs it.
		It waits for the target's scheduler, but for no task of either cluster. A job is named by its whole ID.

		It exits 0 if no job is left waiting, 2 if one is, and 1 if it could not finish. See docs/guides/side-by-side.md.`,
	Complete: cli.CompleteIDs(contexts.Jobs),
	New:      func() cli.Runner { return new(migrateRelease) },
}

// migrationFlags are those of the commands that write to the target.
type migrationFlags struct {
	source                sourceFlags
	report                migrationReport
	dryRun, withoutSource bool
}

func (o *migrationFlags) Flags(f *cli.FlagSet) {
	f.Bool(&o.dryRun, "dry-run", "Say what would be done, and change nothing.")
	o.report.Flags(f)
	o.source.Flags(f)
}

func (o *migrationFlags) migrate(c *cli.Call, work func(*transfer.Migration) error) (err error) {
	migration := &transfer.Migration{Target: c.Client, DryRun: o.dryRun, Progress: o.report.progress(c)}
	if !o.withoutSource {
		if migration.Source, err = o.source.connect(c); err != nil {
			return err
		}
		defer migration.Source.Close()
	}
	defer c.CatchInterrupt()()
	opening := "Done"
	if err = work(migration); c.Ctx.Err() != nil {
		opening, err = "Not finished", cli.Failf("Interrupted. Repeat the command to go on.")
	} else if err != nil && len(o.report.entries) == 0 {
		return cli.Failf("Error: %w", err)
	} else if err != nil {
		opening, err = "Not finished", cli.Failf("Error: %w\nRepeat the command to go on.", err)
	} else if o.dryRun {
		opening = "Dry run, nothing was changed"
	}
	o.report.section(c, "Needs attention", o.report.linesWhere(transfer.Verdict.NeedsAttention))
	return cmp.Or(err, o.report.finish(c, opening))
}

type migrateImport struct{ migrationFlags }

func (o *migrateImport) Run(c *cli.Call, _ []string) error {
	if c.Flags.Given("namespace") && !c.AllNamespaces() {
		return cli.Usagef("The import copies every namespace, so it takes no -namespace")
	}
	return o.migrate(c, func(m *transfer.Migration) error { return m.Import(c.Ctx) })
}

type migrateRelease struct {
	migrationFlags
	all, overlap bool
}

func (o *migrateRelease) Flags(f *cli.FlagSet) {
	f.Bool(&o.all, "all", `Release the held jobs of the namespace, or of all with -namespace "*". `+
		"This leaves out batch jobs that run once, and jobs that the source had stopped before the import.")
	f.Bool(&o.overlap, "overlap", "Start service and system jobs even while the source runs them. A CSI volume that cannot be shared still holds a job back.")
	f.Bool(&o.withoutSource, "without-source", "Do not ask the source, because it is gone. Nothing then keeps a job from running twice.")
	o.migrationFlags.Flags(f)
}

func (o *migrateRelease) Run(c *cli.Call, ids []string) error {
	switch {
	case o.all == (len(ids) > 0):
		return cli.Usagef("Give either -all or the IDs of jobs")
	case !o.all && c.AllNamespaces():
		return cli.Usagef("Jobs that are named need one -namespace")
	}
	selection := transfer.Selection{Namespace: cmp.Or(c.Config.Namespace, api.DefaultNamespace), IDs: ids, Overlap: o.overlap}
	return o.migrate(c, func(m *transfer.Migration) error { return m.Release(c.Ctx, selection) })
}
