package volume

import (
	"cmp"
	_ "embed"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/follow"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/show"
	"github.com/drover/drover/jobspec/objects"
	"github.com/drover/drover/model"
)

var (
	//go:embed templates/volume.host.hcl
	exampleHostVolume string
	//go:embed templates/volume.host.json
	exampleHostVolumeJSON string
)

var hostVolumeType = &volumeType{
	create: createHostVolume, register: registerHostVolume, delete: deleteHostVolume, list: listHostVolumes, show: showHostVolume,
	exampleHCL: exampleHostVolume, exampleJSON: exampleHostVolumeJSON,
}

func readHostVolume(c *cli.Call, o *volumeSubmission, file string, src []byte) (*api.HostVolume, error) {
	spec, err := objects.ParseHostVolume(file, src)
	if err != nil {
		return nil, cli.Failf("Error decoding the volume definition: %w", err)
	}
	if o.id != "" {
		stub, err := findHostVolume(c, o.id, spec.Namespace)
		if err != nil {
			return nil, err
		}
		spec.ID = stub.ID
	}
	return spec, nil
}

func createHostVolume(c *cli.Call, o *volumeSubmission, file string, src []byte) error {
	spec, err := readHostVolume(c, o, file, src)
	if err != nil {
		return err
	}
	answer, _, err := c.Client.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: spec}, c.Write(spec.Namespace))
	if err != nil {
		return cli.Failf("Error creating volume: %w", err)
	}
	if answer.Warnings != "" {
		c.Warnf("Volume Warnings:\n%s", answer.Warnings)
	}
	volume := answer.Volume
	if o.detach {
		c.Printf("Created host volume %s with ID %s", format.Text(volume.Name), volume.ID)
		return nil
	}
	c.Printf("==> Created host volume %s with ID %s", format.Text(volume.Name), volume.ID)
	if volume.State == api.HostVolumeStatePending {
		err := follow.Watch(c.Ctx, c, volume.Namespace, "/v1/volume/host/"+url.PathEscape(volume.ID), func(latest api.HostVolume) bool {
			volume = &latest
			return latest.State != api.HostVolumeStatePending
		})
		if err != nil {
			return cli.Failf("Error waiting for the volume: %w", err)
		}
	}
	if printHostVolume(c, volume); volume.State != api.HostVolumeStateReady {
		return cli.Failf("The volume is %s: its node is down.", volume.State)
	}
	return nil
}

func registerHostVolume(c *cli.Call, o *volumeSubmission, file string, src []byte) error {
	spec, err := readHostVolume(c, o, file, src)
	if err != nil {
		return err
	}
	answer, _, err := c.Client.HostVolumes().Register(&api.HostVolumeRegisterRequest{Volume: spec}, c.Write(spec.Namespace))
	if err != nil {
		return cli.Failf("Error registering volume: %w", err)
	}
	c.Printf("Registered host volume %s with ID %s", format.Text(answer.Volume.Name), answer.Volume.ID)
	return nil
}

func findHostVolume(c *cli.Call, prefix, namespace string) (*api.HostVolumeStub, error) {
	if prefix == "" {
		return nil, cli.Failf("The volume ID must not be empty.")
	}
	q := c.Query(namespace)
	q.Prefix = prefix
	matches, _, err := c.Client.HostVolumes().List(nil, q)
	switch {
	case err != nil:
		return nil, cli.Failf("Error listing host volumes: %w", err)
	case len(matches) == 0:
		return nil, cli.Failf("Error listing host volumes: %w %q found", errNoVolume, prefix)
	case len(matches) > 1:
		return nil, cli.Failf("Prefix matched multiple volumes\n\n%s", hostVolumeTable(c, matches))
	}
	return matches[0], nil
}

func deleteHostVolume(c *cli.Call, o *volumeDelete, prefix string) error {
	if len(o.secrets) > 0 {
		return cli.Usagef("The -secret flag is for CSI volumes")
	}
	stub, err := findHostVolume(c, prefix, "")
	if cli.IsDenied(err) && model.IsUUID(prefix) {
		// A token may have host-volume-delete alone.
		stub = &api.HostVolumeStub{ID: prefix}
	} else if err != nil {
		return err
	}
	if _, _, err := c.Client.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: stub.ID, Force: o.force}, c.Write(stub.Namespace)); err != nil {
		return cli.Failf("Error deleting volume: %w", err)
	}
	c.Printf("Successfully deleted volume %q!", stub.ID)
	return nil
}

func hostVolumeTable(c *cli.Call, volumes []*api.HostVolumeStub) string {
	slices.SortFunc(volumes, func(a, b *api.HostVolumeStub) int { return cmp.Compare(a.ID, b.ID) })
	table := format.NewTable("ID|Name|Namespace|Plugin ID|Node ID|Node Pool|State")
	for _, v := range volumes {
		table.Row(c.ID(v.ID), v.Name, v.Namespace, v.PluginID, c.ID(v.NodeID), v.NodePool, v.State)
	}
	return table.String()
}

func listHostVolumes(c *cli.Call, o *volumeStatus) error {
	wanted := &api.HostVolumeListRequest{NodePool: o.pool}
	if o.node != "" {
		node, err := lookup.Node(c, o.node)
		if err != nil {
			return err
		}
		wanted.NodeID = node.ID
	}
	volumes, _, err := c.Client.HostVolumes().List(wanted, c.Query(""))
	if err != nil {
		return cli.Failf("Error querying host volumes: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, volumes)
	}
	if c.Println(c.Paint(cli.Bold, "Dynamic Host Volumes")); len(volumes) == 0 {
		c.Warnf("No dynamic host volumes")
	} else {
		c.Println(hostVolumeTable(c, volumes))
	}
	return nil
}

func showHostVolume(c *cli.Call, o *volumeStatus, prefix string) error {
	stub, err := findHostVolume(c, prefix, "")
	if err != nil {
		return err
	}
	volume, _, err := c.Client.HostVolumes().Get(stub.ID, c.Query(stub.Namespace))
	if err != nil {
		return cli.Failf("Error querying volume: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, volume)
	}
	if printHostVolume(c, volume); o.short {
		return nil
	}
	table := format.NewTable("Access Mode|Attachment Mode")
	for _, capability := range volume.RequestedCapabilities {
		table.Row(capability.AccessMode, capability.AttachmentMode)
	}
	c.Section("Capabilities", table.String())
	c.Section("Allocations", show.AllocTable(c, volume.Allocations))
	return nil
}

func printHostVolume(c *cli.Call, v *api.HostVolume) {
	var p format.Pairs
	p.Add("ID", v.ID)
	p.Add("Name", v.Name)
	p.Add("Namespace", v.Namespace)
	p.Add("Plugin ID", v.PluginID)
	p.Add("Node ID", v.NodeID)
	p.Add("Node Pool", v.NodePool)
	p.Add("Capacity", format.Bytes(uint64(max(v.CapacityBytes, 0))))
	p.Add("State", v.State)
	p.Add("Host Path", v.HostPath)
	c.Println(p.String())
}
