package command

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/format"
)

var _ = registerGroup("plugin", "Inspect CSI plugins")

var _ = register[pluginStatus](&command{
	name:     "plugin status",
	args:     "[<plugin>]",
	synopsis: "List CSI plugins, or show one",
	help:     "With -verbose, a plugin is shown with its capabilities and the topology of each node.",
	complete: completeIDs(contexts.Plugins),
})

type pluginStatus struct {
	kind  string
	short bool
	data  dataFlags
}

func (o *pluginStatus) flags(f *flagSet) {
	f.string(&o.kind, "type=<type>", "The type of plugin. The only one is csi.")
	f.bool(&o.short, "short", "Leave out a plugin's allocations.")
	f.verbose()
	o.data.flags(f)
}

func (o *pluginStatus) run(c *call, args []string) error {
	if o.kind != "" && o.kind != api.CSIVolumeTypeCSI {
		return failf("Unsupported plugin type: %s", o.kind)
	}
	if len(args) > 0 {
		return o.show(c, args[0])
	}
	plugins, err := c.listPlugins("")
	switch {
	case err != nil:
		return err
	case o.data.wanted():
		return o.data.print(c, plugins)
	case len(plugins) == 0:
		c.println("No CSI plugins")
	default:
		c.println(c.paint(bold, csiHeading) + "\n" + pluginTable(plugins))
	}
	return nil
}

func (c *call) listPlugins(prefix string) ([]*api.CSIPluginListStub, error) {
	q := c.query("")
	q.Prefix = prefix
	plugins, _, err := c.client.CSIPlugins().List(q)
	if err != nil {
		return nil, failf("Error querying CSI plugins: %w", err)
	}
	slices.SortFunc(plugins, func(a, b *api.CSIPluginListStub) int { return cmp.Compare(a.ID, b.ID) })
	return plugins, nil
}

func pluginTable(plugins []*api.CSIPluginListStub) string {
	table := format.NewTable("ID|Provider|Controllers Healthy/Expected|Nodes Healthy/Expected")
	for _, p := range plugins {
		table.Row(p.ID, p.Provider, fmt.Sprintf("%d/%d", p.ControllersHealthy, p.ControllersExpected), fmt.Sprintf("%d/%d", p.NodesHealthy, p.NodesExpected))
	}
	return table.String()
}

// findPlugin returns the plugin with that ID, or else the only one with that prefix.
func (c *call) findPlugin(prefix string) (*api.CSIPlugin, error) {
	matches, err := c.listPlugins(prefix)
	switch {
	case err != nil:
		return nil, err
	case len(matches) == 0:
		return nil, failf("Error listing plugins: no plugins with prefix or ID %q found", prefix)
	case len(matches) > 1 && matches[0].ID != prefix:
		return nil, failf("Prefix matched multiple plugins\n\n%s", pluginTable(matches))
	}
	return c.readPlugin(matches[0].ID)
}

func (c *call) readPlugin(id string) (*api.CSIPlugin, error) {
	plugin, err := get[*api.CSIPlugin](c, "/v1/plugin/csi/"+url.PathEscape(id), c.query(""))
	if err != nil {
		return nil, failf("Error querying plugin %q: %w", id, err)
	}
	return plugin, nil
}

// pluginsThat returns the IDs of the plugins with a healthy controller that can do something.
func (c *call) pluginsThat(can func(*api.CSIControllerInfo) bool) (ids []string, err error) {
	stubs, err := c.listPlugins("")
	for _, stub := range stubs {
		plugin, err := c.readPlugin(stub.ID)
		if err != nil {
			return nil, err
		}
		if info := firstHealthy(plugin.Controllers); info.ControllerInfo != nil && can(info.ControllerInfo) {
			ids = append(ids, plugin.ID)
		}
	}
	return ids, err
}

func firstHealthy(infos map[string]*api.CSIInfo) api.CSIInfo {
	for _, info := range sorted(infos) {
		if info.Healthy {
			return *info
		}
	}
	return api.CSIInfo{}
}

func addPluginCounts(p *format.Pairs, controllers, controllersExpected, nodes, nodesExpected int) {
	p.Add("Controllers Healthy", controllers)
	p.Add("Controllers Expected", controllersExpected)
	p.Add("Nodes Healthy", nodes)
	p.Add("Nodes Expected", nodesExpected)
}

func (o *pluginStatus) show(c *call, prefix string) error {
	plugin, err := c.findPlugin(prefix)
	if err != nil {
		return err
	}
	if o.data.wanted() {
		return o.data.print(c, plugin)
	}
	var p format.Pairs
	p.Add("ID", plugin.ID)
	p.Add("Provider", plugin.Provider)
	p.Add("Version", plugin.Version)
	addPluginCounts(&p, plugin.ControllersHealthy, plugin.ControllersExpected, plugin.NodesHealthy, plugin.NodesExpected)
	c.println(p.String())
	if o.short {
		return nil
	}
	if c.verbose() {
		c.printPluginCapabilities(plugin)
	}
	unhealthy := format.NewTable("Node ID|Type|Reason")
	for kind, infos := range sorted(map[string]map[string]*api.CSIInfo{"controller": plugin.Controllers, "node": plugin.Nodes}) {
		for nodeID, info := range sorted(infos) {
			if !info.Healthy {
				unhealthy.Row(c.id(nodeID), kind, info.HealthDescription)
			}
		}
	}
	if !unhealthy.Empty() {
		c.section("Unhealthy Tasks", unhealthy.String())
	}
	c.section("Allocations", c.allocTable(plugin.Allocations))
	return nil
}

func (c *call) printPluginCapabilities(plugin *api.CSIPlugin) {
	list := func(heading string, has map[string]bool) {
		var lines []string
		for name, supported := range sorted(has) {
			if supported {
				lines = append(lines, "  "+name)
			}
		}
		if len(lines) > 0 {
			c.section(heading, strings.Join(lines, "\n"))
		}
	}
	can := deref(firstHealthy(plugin.Controllers).ControllerInfo)
	list("Controller Capabilities", map[string]bool{
		"ATTACH_READONLY": can.SupportsReadOnlyAttach, "CLONE_VOLUME": can.SupportsClone, "CONTROLLER_ATTACH_DETACH": can.SupportsAttachDetach,
		"CREATE_DELETE_SNAPSHOT": can.SupportsCreateDeleteSnapshot, "CREATE_DELETE_VOLUME": can.SupportsCreateDelete,
		"EXPAND_VOLUME": can.SupportsExpand, "GET_CAPACITY": can.SupportsGetCapacity, "GET_VOLUME": can.SupportsGet,
		"LIST_SNAPSHOTS": can.SupportsListSnapshots, "LIST_VOLUMES": can.SupportsListVolumes,
		"LIST_VOLUMES_PUBLISHED_NODES": can.SupportsListVolumesAttachedNodes, "VOLUME_CONDITION": can.SupportsCondition,
	})
	info := firstHealthy(plugin.Nodes)
	node := deref(info.NodeInfo)
	list("Node Capabilities", map[string]bool{
		"EXPAND_VOLUME": node.SupportsExpand, "GET_VOLUME_STATS": node.SupportsStats, "STAGE_UNSTAGE_VOLUME": node.RequiresNodeStageVolume,
		"VOLUME_ACCESSIBILITY_CONSTRAINTS": info.RequiresTopologies, "VOLUME_CONDITION": node.SupportsCondition,
	})
	topologies := format.NewTable("Node ID|Accessible Topology")
	for nodeID, info := range sorted(plugin.Nodes) {
		if segments := segmentsText(deref(info.NodeInfo).AccessibleTopology); segments != "" {
			topologies.Row(format.ShortID(nodeID), segments)
		}
	}
	if !topologies.Empty() {
		c.section("Accessible Topologies", topologies.String())
	}
}
