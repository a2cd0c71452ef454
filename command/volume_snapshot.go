package command

import (
	"math"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("volume snapshot", "Manage snapshots of CSI volumes")

// csiSnapshotTable shows whole IDs, since no command takes a snapshot's prefix.
func csiSnapshotTable(snapshots []*api.CSISnapshot) string {
	table := format.NewTable("Snapshot ID|Volume ID|Size|Create Time|Ready?")
	for _, s := range snapshots {
		table.Row(s.ID, s.ExternalSourceVolumeID, format.Bytes(uint64(max(s.SizeBytes, 0))), format.Time(time.Unix(s.CreateTime, 0)), s.IsReady)
	}
	return table.String()
}

var _ = register[volumeSnapshotCreate](&command{
	name:     "volume snapshot create",
	args:     "<volume> <name>",
	synopsis: "Take a snapshot of a volume",
	help:     "The plugin keeps the snapshot. Running the command again with the same name shows whether it is ready.",
	complete: completeIDs(contexts.Volumes),
})

type volumeSnapshotCreate struct{ secrets, parameters []string }

func (o *volumeSnapshotCreate) flags(f *flagSet) {
	f.strings(&o.parameters, "parameter=<key=value>", "A parameter for the plugin. Repeat the flag for several.")
	f.strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
	f.verbose()
}

func (o *volumeSnapshotCreate) run(c *call, args []string) (err error) {
	spec := &api.CSISnapshot{Name: args[1]}
	if spec.Secrets, err = headerSecrets(o.secrets); err != nil {
		return err
	}
	if spec.Parameters, err = pluginPairs("parameter", o.parameters); err != nil {
		return err
	}
	volume, err := c.findCSIVolume(args[0])
	if err != nil {
		return err
	}
	spec.SourceVolumeID = volume.ID
	made, _, err := c.client.CSIVolumes().CreateSnapshot(spec, c.write(volume.Namespace))
	if err != nil {
		return failf("Error snapshotting volume: %w", err)
	}
	c.println(csiSnapshotTable(made.Snapshots))
	return nil
}

var _ = register[volumeSnapshotDelete](&command{
	name:     "volume snapshot delete",
	args:     "<plugin> <snapshot>",
	synopsis: "Delete a snapshot",
	complete: completeIDs(contexts.Plugins),
})

type volumeSnapshotDelete struct{ secrets []string }

func (o *volumeSnapshotDelete) flags(f *flagSet) {
	f.strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
}

func (o *volumeSnapshotDelete) run(c *call, args []string) error {
	secrets, err := headerSecrets(o.secrets)
	if err != nil {
		return err
	}
	if err := c.client.CSIVolumes().DeleteSnapshot(&api.CSISnapshot{PluginID: args[0], ID: args[1], Secrets: secrets}, c.write("")); err != nil {
		return failf("Error deleting snapshot: %w", err)
	}
	return nil
}

var _ = register[volumeSnapshotList](&command{name: "volume snapshot list", synopsis: "List the snapshots that a plugin has"})

type volumeSnapshotList struct {
	plugin, token string
	perPage       int
	secrets       []string
}

func (o *volumeSnapshotList) flags(f *flagSet) {
	f.string(&o.plugin, "plugin=<plugin>", "The plugin to ask. It can be left out if there is only one.").completes(completeIDs(contexts.Plugins))
	f.strings(&o.secrets, "secret=<key=value>", secretFlagHelp)
	f.int(&o.perPage, "per-page=<count>", "List at most this many.")
	f.string(&o.token, "page-token=<token>", "Go on where the previous page ended.")
	f.verbose()
}

func (o *volumeSnapshotList) run(c *call, _ []string) error {
	if o.perPage < 0 || o.perPage > math.MaxInt32 {
		return usagef("The -per-page flag must be from 0 to %d", math.MaxInt32)
	}
	secrets, err := headerSecrets(o.secrets)
	if err != nil {
		return err
	}
	plugin, err := c.findPlugin(o.plugin)
	if err != nil {
		return err
	}
	request := &api.CSISnapshotListRequest{PluginID: plugin.ID, Secrets: secrets, QueryOptions: *c.query("")}
	request.PerPage, request.NextToken = int32(o.perPage), o.token
	page, _, err := c.client.CSIVolumes().ListSnapshotsOpts(request)
	if err != nil {
		return failf("Error querying CSI snapshots for plugin %q: %w", plugin.ID, err)
	}
	if len(page.Snapshots) == 0 {
		c.println("No snapshots")
	} else {
		c.println(csiSnapshotTable(page.Snapshots))
	}
	// Repeating the command line, as other lists do, would print the secrets.
	if page.NextToken != "" {
		c.printf("\nResults have been paginated. To get the next page, add: -page-token %s", shellQuote(page.NextToken))
	}
	return nil
}
