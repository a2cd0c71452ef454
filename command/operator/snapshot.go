package operator

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/internal/atomicfile"
	"github.com/drover/drover/nomad/consensus/archive"
)

var snapshotSaveCommand = &cli.Command{
	Name:     "operator snapshot save",
	Args:     "[<file>]",
	Synopsis: "Save the servers' state to a file",
	Help: `The file must not exist yet. Its default name has the date in it. It holds every job in
full, so only its owner can read it.`,
	Complete: cli.CompleteFiles("*"),
	New:      func() cli.Runner { return new(snapshotSave) },
}

type snapshotSave struct{ stale bool }

func (o *snapshotSave) Flags(f *cli.FlagSet) {
	f.Bool(&o.stale, "stale", "Let any server answer, which works without a leader.")
	f.Unsupported("redact", "Drover cannot take the root keys out of a snapshot, so guard the file")
}

func (o *snapshotSave) Run(c *cli.Call, args []string) error {
	now := time.Now()
	path := fmt.Sprintf("nomad-state-%s-%d.snap", now.Format("20060102"), now.Unix())
	if len(args) > 0 {
		path = args[0]
	}
	if _, err := os.Lstat(path); err == nil {
		return cli.Usagef("Destination file already exists: %q", path)
	}
	defer c.CatchInterrupt()()
	q := c.Query("")
	q.AllowStale = o.stale
	snapshot, err := c.Client.Operator().Snapshot(q)
	if err != nil {
		return cli.Failf("Failed to get snapshot file: %w", err)
	}
	defer snapshot.Close()
	err = atomicfile.Write(path, atomicfile.Options{Sync: true, Writer: rand.Text()}, func(file *os.File) error {
		_, err := io.Copy(file, snapshot)
		return err
	})
	if err != nil {
		return cli.Failf("Failed to save the snapshot to %s: %w", path, err)
	}
	c.Printf("State file written to %s", path)
	return nil
}

var snapshotRestoreCommand = &cli.Command{
	Name:     "operator snapshot restore",
	Args:     "<file>",
	Synopsis: "Replace the servers' state with a snapshot",
	Help: `All that was written since the snapshot is lost, and clients stop the allocations that it
does not hold. A file that is damaged is refused and changes nothing.

The file may be upstream's. If it holds anything that Drover cannot take over, it is refused
with the names. Upstream's clients cannot join Drover, so their allocations will be lost and
replaced: stop the old cluster's tasks first.`,
	Complete: cli.CompleteFiles("*"),
	New:      func() cli.Runner { return new(snapshotRestore) },
}

// keystoreFlag names the directory that has the root keys of an older release of upstream.
type keystoreFlag struct{ keystore string }

func (o *keystoreFlag) Flags(f *cli.FlagSet) {
	f.String(&o.keystore, "keystore=<dir>", "A copy of upstream's server/keystore, for a snapshot that lacks its root keys.")
}

func (o *keystoreFlag) inspect(file io.Reader) (*archive.Archive, error) {
	if o.keystore == "" {
		return archive.Inspect(file, nil)
	}
	if _, err := os.ReadDir(o.keystore); err != nil {
		return nil, err
	}
	return archive.Inspect(file, os.DirFS(o.keystore))
}

type snapshotRestore struct{ keystoreFlag }

func (o *snapshotRestore) Run(c *cli.Call, args []string) error {
	file, err := os.Open(args[0])
	if err != nil {
		return cli.Failf("Error opening snapshot file: %w", err)
	}
	defer file.Close()
	body := io.Reader(file)
	if o.keystore != "" {
		// The servers cannot see the directory, so they get the snapshot converted.
		saved, err := o.inspect(file)
		if err == nil {
			err = saved.Refusal()
		}
		if err != nil {
			return cli.Failf("Failed to restore snapshot: %w", err)
		}
		body = saved.File()
	}
	if _, err := c.Client.Operator().SnapshotRestore(body, c.Write("")); err != nil {
		return cli.Failf("Failed to restore snapshot: %w", err)
	}
	c.Println("Snapshot Restored")
	return nil
}

var snapshotInspectCommand = &cli.Command{
	Name:     "operator snapshot inspect",
	Args:     "<file>",
	Synopsis: "Check a snapshot and show what is in it",
	Help: `It makes the same checks as a restore, and needs no agent. For a snapshot of upstream, it also
lists what would make a restore fail.`,
	Complete: cli.CompleteFiles("*"),
	Local:    true,
	New:      func() cli.Runner { return new(snapshotInspect) },
}

type snapshotInspect struct {
	keystoreFlag
	json bool
}

func (o *snapshotInspect) Flags(f *cli.FlagSet) {
	o.keystoreFlag.Flags(f)
	f.Bool(&o.json, "json", "Print JSON.")
}

type snapshotReport struct {
	Meta struct {
		ID            string
		Size          int64
		Index, Term   uint64
		Version       int
		Configuration struct{ Servers []archive.Server }
	}
	Stats []snapshotTable
	// Problems keep a snapshot of upstream from being restored.
	Problems []string `json:",omitempty"`

	created time.Time
}

type snapshotTable struct {
	Name       string
	Count, Sum int64
}

func (o *snapshotInspect) Run(c *cli.Call, args []string) error {
	file, err := os.Open(args[0])
	if err != nil {
		return cli.Failf("Error opening snapshot file: %w", err)
	}
	defer file.Close()
	saved, err := o.inspect(file)
	if err != nil {
		return cli.Failf("Error inspecting %s: %w", args[0], err)
	}
	report := reportOn(saved)
	if o.json {
		return c.PrintJSON(report)
	}

	var pairs format.Pairs
	pairs.Add("Created", format.Time(report.created))
	pairs.Add("ID", report.Meta.ID)
	pairs.Add("Size", format.Bytes(uint64(report.Meta.Size)))
	pairs.Add("Index", report.Meta.Index)
	pairs.Add("Term", report.Meta.Term)
	pairs.Add("Version", report.Meta.Version)
	table, total := format.NewTable("Type|Count|Size"), snapshotTable{}
	table.Blank = true
	for _, t := range report.Stats {
		table.Row(t.Name, t.Count, format.Bytes(uint64(t.Sum)))
		total.Count, total.Sum = total.Count+t.Count, total.Sum+t.Sum
	}
	table.Row("", "", "")
	table.Row("Total", total.Count, format.Bytes(uint64(total.Sum)))
	c.Printf("%s\n\n%s", pairs, table)
	if len(report.Problems) > 0 {
		c.Printf("\nDrover cannot restore this snapshot of upstream:\n  * %s", strings.Join(report.Problems, "\n  * "))
	}
	return nil
}

func reportOn(saved *archive.Archive) (report snapshotReport) {
	meta := &report.Meta
	if theirs := saved.Upstream; theirs != nil {
		meta.ID, meta.Size, meta.Index, meta.Term, meta.Version = theirs.ID, theirs.Size, theirs.Index, theirs.Term, theirs.Version
		for _, server := range theirs.Configuration.Servers {
			meta.Configuration.Servers = append(meta.Configuration.Servers, archive.Server(server))
		}
		for name, size := range theirs.Sizes {
			report.Stats = append(report.Stats, snapshotTable{name, size.Count, size.Bytes})
		}
		report.created, report.Problems = theirs.Created(), theirs.Problems
	} else {
		meta.ID = fmt.Sprintf("%d-%d-%d", saved.Term, saved.Index, saved.Created.UnixMilli())
		meta.Size, meta.Index, meta.Term, meta.Version = saved.Size, saved.Index, saved.Term, archive.Format
		meta.Configuration.Servers, report.created = saved.Servers, saved.Created
		for name, size := range saved.Tables {
			report.Stats = append(report.Stats, snapshotTable{name, size.Count, size.Bytes})
		}
	}
	slices.SortFunc(report.Stats, func(a, b snapshotTable) int {
		return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(a.Name, b.Name))
	})
	return report
}
