package command

import (
	"cmp"
	_ "embed"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
	"github.com/drover/drover/jobspec/objects"
)

var (
	//go:embed templates/volume.host.hcl
	exampleHostVolume string
	//go:embed templates/volume.host.json
	exampleHostVolumeJSON string
)

var _ = addVolumeType(api.CSIVolumeTypeHost, &volumeType{
	create: createHostVolume, register: registerHostVolume, delete: deleteHostVolume, list: listHostVolumes, show: showHostVolume,
	exampleHCL: exampleHostVolume, exampleJSON: exampleHostVolumeJSON,
})

func readHostVolume(c *call, o *volumeSubmission, file string, src []byte) (*api.HostVolume, error) {
	spec, err := objects.ParseHostVolume(file, src)
	if err != nil {
		return nil, failf("Error decoding the volume definition: %w", err)
	}
	if o.id != "" {
		stub, err := c.findHostVolume(o.id, spec.Namespace)
		if err != nil {
			return nil, err
		}
		spec.ID = stub.ID
	}
	return spec, nil
}

func createHostVolume(c *call, o *volumeSubmission, file string, src []byte) error {
	spec, err := readHostVolume(c, o, file, src)
	if err != nil {
		return err
	}
	answer, _, err := c.client.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: spec}, c.write(spec.Namespace))
	if err != nil {
		return failf("Error creating volume: %w", err)
	}
	if answer.Warnings != "" {
		c.warnf("Volume Warnings:\n%s", answer.Warnings)
	}
	volume := answer.Volume
	if o.detach {
		c.printf("Created host volume %s with ID %s", format.Text(volume.Name), volume.ID)
		return nil
	}
	c.printf("==> Created host volume %s with ID %s", format.Text(volume.Name), volume.ID)
	for q := c.query(volume.Namespace); volume.State == api.HostVolumeStatePending; {
		var meta *api.QueryMeta
		if volume, meta, err = c.client.HostVolumes().Get(volume.ID, q); err != nil {
			return failf("Error waiting for the volume: %w", err)
		}
		q.WaitIndex = meta.LastIndex
	}
	if c.printHostVolume(volume); volume.State != api.HostVolumeStateReady {
		return failf("The volume is %s: its node is down.", volume.State)
	}
	return nil
}

func registerHostVolume(c *call, o *volumeSubmission, file string, src []byte) error {
	spec, err := readHostVolume(c, o, file, src)
	if err != nil {
		return err
	}
	answer, _, err := c.client.HostVolumes().Register(&api.HostVolumeRegisterRequest{Volume: spec}, c.write(spec.Namespace))
	if err != nil {
		return failf("Error registering volume: %w", err)
	}
	c.printf("Registered host volume %s with ID %s", format.Text(answer.Volume.Name), answer.Volume.ID)
	return nil
}

func (c *call) findHostVolume(prefix, namespace string) (*api.HostVolumeStub, error) {
	if prefix == "" {
		return nil, failf("The volume ID must not be empty.")
	}
	q := c.query(namespace)
	q.Prefix = prefix
	matches, _, err := c.client.HostVolumes().List(nil, q)
	switch {
	case err != nil:
		return nil, failf("Error listing host volumes: %w", err)
	case len(matches) == 0:
		return nil, failf("Error listing host volumes: %w %q found", errNoVolume, prefix)
	case len(matches) > 1:
		return nil, failf("Prefix matched multiple volumes\n\n%s", c.hostVolumeTable(matches))
	}
	return matches[0], nil
}

func deleteHostVolume(c *call, o *volumeDelete, prefix string) error {
	if len(o.secrets) > 0 {
		return usagef("The -secret flag is for CSI volumes")
	}
	stub, err := c.findHostVolume(prefix, "")
	if err != nil {
		return err
	}
	if _, _, err := c.client.HostVolumes().Delete(&api.HostVolumeDeleteRequest{ID: stub.ID, Force: o.force}, c.write(stub.Namespace)); err != nil {
		return failf("Error deleting volume: %w", err)
	}
	c.printf("Successfully deleted volume %q!", stub.ID)
	return nil
}

func (c *call) hostVolumeTable(volumes []*api.HostVolumeStub) string {
	slices.SortFunc(volumes, func(a, b *api.HostVolumeStub) int { return cmp.Compare(a.ID, b.ID) })
	table := format.NewTable("ID|Name|Namespace|Plugin ID|Node ID|Node Pool|State")
	for _, v := range volumes {
		table.Row(c.id(v.ID), v.Name, v.Namespace, v.PluginID, c.id(v.NodeID), v.NodePool, v.State)
	}
	return table.String()
}

func listHostVolumes(c *call, o *volumeStatus) error {
	wanted := &api.HostVolumeListRequest{NodePool: o.pool}
	if o.node != "" {
		node, err := c.findNode(o.node)
		if err != nil {
			return err
		}
		wanted.NodeID = node.ID
	}
	volumes, _, err := c.client.HostVolumes().List(wanted, c.query(""))
	if err != nil {
		return failf("Error querying host volumes: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, volumes)
	}
	if c.println(c.paint(bold, "Dynamic Host Volumes")); len(volumes) == 0 {
		c.warnf("No dynamic host volumes")
	} else {
		c.println(c.hostVolumeTable(volumes))
	}
	return nil
}

func showHostVolume(c *call, o *volumeStatus, prefix string) error {
	stub, err := c.findHostVolume(prefix, "")
	if err != nil {
		return err
	}
	volume, _, err := c.client.HostVolumes().Get(stub.ID, c.query(stub.Namespace))
	if err != nil {
		return failf("Error querying volume: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, volume)
	}
	if c.printHostVolume(volume); o.short {
		return nil
	}
	table := format.NewTable("Access Mode|Attachment Mode")
	for _, capability := range volume.RequestedCapabilities {
		table.Row(capability.AccessMode, capability.AttachmentMode)
	}
	c.section("Capabilities", table.String())
	c.section("Allocations", c.allocTable(volume.Allocations))
	return nil
}

func (c *call) printHostVolume(v *api.HostVolume) {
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
	c.println(p.String())
}
