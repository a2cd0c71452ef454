package volume

import (
	"math"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
)

// csiSnapshotTable shows whole IDs, since no command takes a snapshot's prefix.
func csiSnapshotTable(snapshots []*api.CSISnapshot) string {
	table := format.NewTable("Snapshot ID|Volume ID|Size|Create Time|Ready?")
	for _, s := range snapshots {
		table.Row(s.ID, s.ExternalSourceVolumeID, format.Bytes(uint64(max(s.SizeBytes, 0))), format.Time(time.Unix(s.CreateTime, 0)), s.IsReady)
	}
	return table.String()
}

var volumeSnapshotCreateCommand = &cli.Command{
	Name:     "volume snapshot create",
	Args:     "<volume> <name>",
	Synopsis: "Take a snapshot of a volume",
	Help:     "The plugin keeps the snapshot. Running the command again with the same name shows whether it is ready.",
	Complete: cli.CompleteIDs(contexts.Volumes),
	New:      func() cli.Runner { return new(volumeSnapshotCreate) },
}

type volumeSnapshotCreate struct{ secrets, parameters []string }

func (o *volumeSnapshotCreate) Flags(f *cli.FlagSet) {
	f.Strings(&o.parameters, "parameter=<key=value>", "A parameter for the plugin. Repeat the flag for several.")
	f.Strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
	f.Verbose()
}

func (o *volumeSnapshotCreate) Run(c *cli.Call, args []string) (err error) {
	spec := &api.CSISnapshot{Name: args[1]}
	if spec.Secrets, err = headerSecrets(o.secrets); err != nil {
		return err
	}
	if spec.Parameters, err = pluginPairs("parameter", o.parameters); err != nil {
		return err
	}
	volume, err := findCSIVolume(c, args[0])
	if err != nil {
		return err
	}
	spec.SourceVolumeID = volume.ID
	made, _, err := c.Client.CSIVolumes().CreateSnapshot(spec, c.Write(volume.Namespace))
	if err != nil {
		return cli.Failf("Error snapshotting volume: %w", err)
	}
	c.Println(csiSnapshotTable(made.Snapshots))
	return nil
}

var volumeSnapshotDeleteCommand = &cli.Command{
	Name:     "volume snapshot delete",
	Args:     "<plugin> <snapshot>",
	Synopsis: "Delete a snapshot",
	Complete: cli.CompleteIDs(contexts.Plugins),
	New:      func() cli.Runner { return new(volumeSnapshotDelete) },
}

type volumeSnapshotDelete struct{ secrets []string }

func (o *volumeSnapshotDelete) Flags(f *cli.FlagSet) {
	f.Strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
}

func (o *volumeSnapshotDelete) Run(c *cli.Call, args []string) error {
	secrets, err := headerSecrets(o.secrets)
	if err != nil {
		return err
	}
	if err := c.Client.CSIVolumes().DeleteSnapshot(&api.CSISnapshot{PluginID: args[0], ID: args[1], Secrets: secrets}, c.Write("")); err != nil {
		return cli.Failf("Error deleting snapshot: %w", err)
	}
	return nil
}

var volumeSnapshotListCommand = &cli.Command{
	Name:     "volume snapshot list",
	Synopsis: "List the snapshots that a plugin has",
	New:      func() cli.Runner { return new(volumeSnapshotList) },
}

type volumeSnapshotList struct {
	plugin, token string
	perPage       int
	secrets       []string
}

func (o *volumeSnapshotList) Flags(f *cli.FlagSet) {
	f.String(&o.plugin, "plugin=<plugin>", "The plugin to ask. It can be left out if there is only one.").Completes(cli.CompleteIDs(contexts.Plugins))
	f.Strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
	f.Int(&o.perPage, "per-page=<count>", "List at most this many.")
	f.String(&o.token, "page-token=<token>", "Go on where the previous page ended.")
	f.Verbose()
}

func (o *volumeSnapshotList) Run(c *cli.Call, _ []string) error {
	if o.perPage < 0 || o.perPage > math.MaxInt32 {
		return cli.Usagef("The -per-page flag must be from 0 to %d", math.MaxInt32)
	}
	secrets, err := headerSecrets(o.secrets)
	if err != nil {
		return err
	}
	plugin, err := matchPlugin(c, o.plugin)
	if err != nil {
		return err
	}
	request := &api.CSISnapshotListRequest{PluginID: plugin.ID, Secrets: secrets, QueryOptions: *c.Query("")}
	request.PerPage, request.NextToken = int32(o.perPage), o.token
	page, _, err := c.Client.CSIVolumes().ListSnapshotsOpts(request)
	if err != nil {
		return cli.Failf("Error querying CSI snapshots for plugin %q: %w", plugin.ID, err)
	}
	if len(page.Snapshots) == 0 {
		c.Println("No snapshots")
	} else {
		c.Println(csiSnapshotTable(page.Snapshots))
	}
	// Repeating the command line, as other lists do, would print the secrets.
	if page.NextToken != "" {
		c.Printf("\nResults have been paginated. To get the next page, add: -page-token %s", format.ShellQuote(page.NextToken))
	}
	return nil
}
