package volume

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

const csiHeading = "Container Storage Interface"

// csiVolumeInfo is a volume with what Drover adds to it.
type csiVolumeInfo struct {
	api.CSIVolume
	WaitingFor []string `json:",omitempty"`
}

func listCSIVolumes(c *cli.Call, o *volumeStatus) error {
	q := c.Query("")
	if o.pool != "" {
		c.Warnf("The -node-pool flag does not apply to CSI volumes.")
	}
	if o.node != "" {
		node, err := lookup.Node(c, o.node)
		if err != nil {
			return err
		}
		q.Params = map[string]string{"node_id": node.ID}
	}
	volumes, _, err := c.Client.CSIVolumes().List(q)
	if err != nil {
		return cli.Failf("Error querying CSI volumes: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, volumes)
	}
	c.Println(c.Paint(cli.Bold, csiHeading))
	if len(volumes) == 0 {
		c.Warnf("No CSI volumes")
	} else {
		c.Println(csiVolumeTable(volumes))
	}
	if !c.Verbose() {
		return nil
	}
	plugins, err := pluginsWithCapability(c, func(can *api.CSIControllerInfo) bool { return can.SupportsListVolumes })
	for _, id := range plugins {
		err = cmp.Or(err, listExternalVolumes(c, id))
	}
	return err
}

func listExternalVolumes(c *cli.Call, pluginID string) error {
	table := format.NewTable("External ID|Condition|Nodes")
	for q := c.Query(""); ; {
		page, _, err := c.Client.CSIVolumes().ListExternal(pluginID, q)
		if err != nil {
			return cli.Failf("Error querying CSI external volumes for plugin %q: %w", pluginID, err)
		}
		for _, v := range page.Volumes {
			condition := "OK"
			if v.IsAbnormal {
				condition = fmt.Sprintf("Abnormal (%s)", v.Status)
			}
			table.Row(v.ExternalID, condition, strings.Join(v.PublishedExternalNodeIDs, ","))
		}
		if page.NextToken == "" || page.NextToken == q.NextToken {
			break
		}
		q.NextToken = page.NextToken
	}
	if !table.Empty() {
		c.Println("\n" + table.String())
	}
	return nil
}

func showCSIVolume(c *cli.Call, o *volumeStatus, prefix string) error {
	stub, err := findCSIVolume(c, prefix)
	if err != nil {
		return err
	}
	v, err := lookup.Get[csiVolumeInfo](c, csiVolumePath(stub.ID), c.Query(stub.Namespace))
	if err != nil {
		return cli.Failf("Error querying CSI volume: %w", err)
	}
	if o.data.Wanted() {
		return o.data.Print(c, v)
	}
	var p format.Pairs
	p.Add("ID", v.ID)
	p.Add("Name", v.Name)
	p.Add("Namespace", v.Namespace)
	p.Add("External ID", v.ExternalID)
	p.Add("Plugin ID", v.PluginID)
	p.Add("Provider", v.Provider)
	p.Add("Version", v.ProviderVersion)
	p.Add("Capacity", format.Bytes(uint64(max(v.Capacity, 0))))
	p.Add("Schedulable", v.Schedulable)
	addPluginCounts(&p, v.ControllersHealthy, v.ControllersExpected, v.NodesHealthy, v.NodesExpected)
	p.Add("Access Mode", v.AccessMode)
	p.Add("Attachment Mode", v.AttachmentMode)
	p.Add("Mount Options", show.MountOptions(ptr.Deref(v.MountOptions), api.CSIMountOptions{}))
	for _, wait := range v.WaitingFor {
		p.Add("Waiting For", wait)
	}
	c.Println(p.String())
	if o.short {
		return nil
	}
	topologies, capabilities := format.NewTable("Topology|Segments"), format.NewTable("Access Mode|Attachment Mode")
	for i, topology := range v.Topologies {
		topologies.Row(fmt.Sprintf("%02d", i), segmentsText(topology))
	}
	if !topologies.Empty() {
		c.Section("Topologies", topologies.String())
	}
	for _, capability := range v.RequestedCapabilities {
		capabilities.Row(capability.AccessMode, capability.AttachmentMode)
	}
	c.Section("Capabilities", capabilities.String())
	c.Section("Allocations", show.AllocTable(c, v.Allocations))
	return nil
}

func segmentsText(topology *api.CSITopology) string {
	var segments []string
	for name, value := range format.Sorted(ptr.Deref(topology).Segments) {
		segments = append(segments, name+"="+value)
	}
	return strings.Join(segments, ",")
}
