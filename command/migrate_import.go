package command

import (
	"cmp"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/migrate"
)

var _ = register[migrateImport](&command{
	name:     "migrate import",
	synopsis: "Copy a running cluster into Drover, with its jobs held",
	help: `Copies namespaces, node pools, the scheduler's configuration, ACL policies, roles and tokens, variables, volumes and jobs.
		The -source flags name the old cluster, and the general ones the Drover cluster. With ACLs, each needs a management token.

		No job starts until "nomad migrate release". Repeat the import to resume it or to take over later changes: it leaves alone
		whatever was changed, deleted or started on the target. Job history, allocations, logs and signing keys are never copied.

		It exits 0 if all was copied, 2 if it names something that needs attention, and 1 if it could not finish. See docs/migrating.md.`,
})

var _ = register[migrateRelease](&command{
	name:     "migrate release",
	args:     "[<job>...]",
	synopsis: "Start imported jobs that the old cluster has stopped",
	help: `Starts each job once the source has stopped it and its allocations there have ended, with the counts that it last had.
		It does not wait for either cluster. A job is named by its whole ID.

		It exits 0 if no job is left waiting, 2 if one is, and 1 if it could not finish. See docs/migrating.md.`,
	complete: completeIDs(contexts.Jobs),
})

// moveFlags are those of the commands that write to the target.
type moveFlags struct {
	source                sourceFlags
	report                migrationReport
	dryRun, withoutSource bool
}

func (o *moveFlags) flags(f *flagSet) {
	f.bool(&o.dryRun, "dry-run", "Say what would be done, and change nothing.")
	o.report.flags(f)
	o.source.flags(f)
}

func (o *moveFlags) move(c *call, work func(*migrate.Move) error) (err error) {
	move := &migrate.Move{Target: c.client, DryRun: o.dryRun, Progress: o.report.progress(c)}
	if !o.withoutSource {
		if move.Source, err = o.source.connect(c); err != nil {
			return err
		}
		defer move.Source.Close()
	}
	defer c.catchInterrupt()()
	opening := "Done"
	if err = work(move); c.ctx.Err() != nil {
		opening, err = "Not finished", failf("Interrupted. Repeat the command to go on.")
	} else if err != nil && len(o.report.entries) == 0 {
		return failf("Error: %w", err)
	} else if err != nil {
		opening, err = "Not finished", failf("Error: %w\nRepeat the command to go on.", err)
	} else if o.dryRun {
		opening = "Dry run, nothing was changed"
	}
	o.report.section(c, "Needs attention", o.report.linesWhere(migrate.Verdict.NeedsAttention))
	return cmp.Or(err, o.report.finish(c, opening))
}

type migrateImport struct{ moveFlags }

func (o *migrateImport) run(c *call, _ []string) error {
	if c.flags.given("namespace") && !c.allNamespaces() {
		return usagef("The import copies every namespace, so it takes no -namespace")
	}
	return o.move(c, func(m *migrate.Move) error { return m.Import(c.ctx) })
}

type migrateRelease struct {
	moveFlags
	all, overlap bool
}

func (o *migrateRelease) flags(f *flagSet) {
	f.bool(&o.all, "all", `Release the held jobs of the namespace, or of all with -namespace "*". `+
		"This leaves out batch jobs that run once, and jobs that the source had stopped before the import.")
	f.bool(&o.overlap, "overlap", "Start service and system jobs even while the source runs them. A CSI volume that cannot be shared still holds a job back.")
	f.bool(&o.withoutSource, "without-source", "Do not ask the source, because it is gone. Nothing then keeps a job from running twice.")
	o.moveFlags.flags(f)
}

func (o *migrateRelease) run(c *call, ids []string) error {
	switch {
	case o.all == (len(ids) > 0):
		return usagef("Give either -all or the IDs of jobs")
	case !o.all && c.allNamespaces():
		return usagef("Jobs that are named need one -namespace")
	}
	turn := migrate.Turn{Namespace: cmp.Or(c.config.Namespace, api.DefaultNamespace), IDs: ids, Overlap: o.overlap}
	return o.move(c, func(m *migrate.Move) error { return m.Release(c.ctx, turn) })
}
