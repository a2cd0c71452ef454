package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/command/format"
)

const csiHeading = "Container Storage Interface"

// csiVolumeInfo is a volume with what Drover adds to it.
type csiVolumeInfo struct {
	api.CSIVolume
	WaitingFor []string `json:",omitempty"`
}

func listCSIVolumes(c *call, o *volumeStatus) error {
	q := c.query("")
	if o.pool != "" {
		c.warnf("The -node-pool flag does not apply to CSI volumes.")
	}
	if o.node != "" {
		node, err := c.findNode(o.node)
		if err != nil {
			return err
		}
		q.Params = map[string]string{"node_id": node.ID}
	}
	volumes, _, err := c.client.CSIVolumes().List(q)
	if err != nil {
		return failf("Error querying CSI volumes: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, volumes)
	}
	c.println(c.paint(bold, csiHeading))
	if len(volumes) == 0 {
		c.warnf("No CSI volumes")
	} else {
		c.println(csiVolumeTable(volumes))
	}
	if !c.verbose() {
		return nil
	}
	plugins, err := c.pluginsThat(func(can *api.CSIControllerInfo) bool { return can.SupportsListVolumes })
	for _, id := range plugins {
		err = cmp.Or(err, c.listExternalVolumes(id))
	}
	return err
}

func (c *call) listExternalVolumes(pluginID string) error {
	table := format.NewTable("External ID|Condition|Nodes")
	for q := c.query(""); ; {
		page, _, err := c.client.CSIVolumes().ListExternal(pluginID, q)
		if err != nil {
			return failf("Error querying CSI external volumes for plugin %q: %w", pluginID, err)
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
		c.println("\n" + table.String())
	}
	return nil
}

func showCSIVolume(c *call, o *volumeStatus, prefix string) error {
	stub, err := c.findCSIVolume(prefix)
	if err != nil {
		return err
	}
	v, err := get[csiVolumeInfo](c, csiVolumePath(stub.ID), c.query(stub.Namespace))
	if err != nil {
		return failf("Error querying CSI volume: %w", err)
	}
	if o.data.wanted() {
		return o.data.print(c, v)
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
	p.Add("Mount Options", mountOptionsText(deref(v.MountOptions), api.CSIMountOptions{}))
	for _, wait := range v.WaitingFor {
		p.Add("Waiting For", wait)
	}
	c.println(p.String())
	if o.short {
		return nil
	}
	topologies, capabilities := format.NewTable("Topology|Segments"), format.NewTable("Access Mode|Attachment Mode")
	for i, topology := range v.Topologies {
		topologies.Row(fmt.Sprintf("%02d", i), segmentsText(topology))
	}
	if !topologies.Empty() {
		c.section("Topologies", topologies.String())
	}
	for _, capability := range v.RequestedCapabilities {
		capabilities.Row(capability.AccessMode, capability.AttachmentMode)
	}
	c.section("Capabilities", capabilities.String())
	c.section("Allocations", c.allocTable(v.Allocations))
	return nil
}

func segmentsText(topology *api.CSITopology) string {
	var segments []string
	for name, value := range sorted(deref(topology).Segments) {
		segments = append(segments, name+"="+value)
	}
	return strings.Join(segments, ",")
}
