package volume

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"

	"github.com/drover/drover/command/internal/cli"
	"github.com/drover/drover/command/internal/format"
	"github.com/drover/drover/command/internal/lookup"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/command/internal/show"
)

var pluginStatusCommand = &cli.Command{
	Name:     "plugin status",
	Args:     "[<plugin>]",
	Synopsis: "List CSI plugins, or show one",
	Help:     "With -verbose, a plugin is shown with its capabilities and the topology of each node.",
	Complete: cli.CompleteIDs(contexts.Plugins),
	New:      func() cli.Runner { return new(pluginStatus) },
}

type pluginStatus struct {
	kind  string
	short bool
	data  cli.DataFlags
}

func (o *pluginStatus) Flags(f *cli.FlagSet) {
	f.String(&o.kind, "type=<type>", "The type of plugin. The only one is csi.")
	f.Bool(&o.short, "short", "Leave out a plugin's allocations.")
	f.Verbose()
	o.data.Flags(f)
}

func (o *pluginStatus) Run(c *cli.Call, args []string) error {
	if o.kind != "" && o.kind != api.CSIVolumeTypeCSI {
		return cli.Failf("Unsupported plugin type: %s", o.kind)
	}
	if len(args) > 0 {
		return o.show(c, args[0])
	}
	plugins, err := listPlugins(c, "")
	switch {
	case err != nil:
		return err
	case o.data.Wanted():
		return o.data.Print(c, plugins)
	case len(plugins) == 0:
		c.Println("No CSI plugins")
	default:
		c.Println(c.Paint(cli.Bold, csiHeading) + "\n" + pluginTable(plugins))
	}
	return nil
}

func listPlugins(c *cli.Call, prefix string) ([]*api.CSIPluginListStub, error) {
	q := c.Query("")
	q.Prefix = prefix
	plugins, _, err := c.Client.CSIPlugins().List(q)
	if err != nil {
		return nil, cli.Failf("Error querying CSI plugins: %w", err)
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
func findPlugin(c *cli.Call, prefix string) (*api.CSIPlugin, error) {
	stub, err := matchPlugin(c, prefix)
	if err != nil {
		return nil, err
	}
	return readPlugin(c, stub.ID)
}

func matchPlugin(c *cli.Call, prefix string) (*api.CSIPluginListStub, error) {
	matches, err := listPlugins(c, prefix)
	switch {
	case err != nil:
		return nil, err
	case len(matches) == 0:
		return nil, cli.Failf("Error listing plugins: no plugins with prefix or ID %q found", prefix)
	case len(matches) > 1 && matches[0].ID != prefix:
		return nil, cli.Failf("Prefix matched multiple plugins\n\n%s", pluginTable(matches))
	}
	return matches[0], nil
}

func readPlugin(c *cli.Call, id string) (*api.CSIPlugin, error) {
	plugin, err := lookup.Get[*api.CSIPlugin](c, "/v1/plugin/csi/"+url.PathEscape(id), c.Query(""))
	if err != nil {
		return nil, cli.Failf("Error querying plugin %q: %w", id, err)
	}
	return plugin, nil
}

// pluginsWithCapability returns the IDs of the plugins that have a healthy controller
// for which can returns true.
func pluginsWithCapability(c *cli.Call, can func(*api.CSIControllerInfo) bool) (ids []string, err error) {
	stubs, err := listPlugins(c, "")
	for _, stub := range stubs {
		plugin, err := readPlugin(c, stub.ID)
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
	for _, info := range format.Sorted(infos) {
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

func (o *pluginStatus) show(c *cli.Call, prefix string) error {
	plugin, err := findPlugin(c, prefix)
	if err != nil {
		return err
	}
	if o.data.Wanted() {
		return o.data.Print(c, plugin)
	}
	var p format.Pairs
	p.Add("ID", plugin.ID)
	p.Add("Provider", plugin.Provider)
	p.Add("Version", plugin.Version)
	addPluginCounts(&p, plugin.ControllersHealthy, plugin.ControllersExpected, plugin.NodesHealthy, plugin.NodesExpected)
	c.Println(p.String())
	if o.short {
		return nil
	}
	if c.Verbose() {
		printPluginCapabilities(c, plugin)
	}
	unhealthy := format.NewTable("Node ID|Type|Reason")
	for kind, infos := range format.Sorted(map[string]map[string]*api.CSIInfo{"controller": plugin.Controllers, "node": plugin.Nodes}) {
		for nodeID, info := range format.Sorted(infos) {
			if !info.Healthy {
				unhealthy.Row(c.ID(nodeID), kind, info.HealthDescription)
			}
		}
	}
	if !unhealthy.Empty() {
		c.Section("Unhealthy Tasks", unhealthy.String())
	}
	c.Section("Allocations", show.AllocTable(c, plugin.Allocations))
	return nil
}

func printPluginCapabilities(c *cli.Call, plugin *api.CSIPlugin) {
	list := func(heading string, has map[string]bool) {
		var lines []string
		for name, supported := range format.Sorted(has) {
			if supported {
				lines = append(lines, "  "+name)
			}
		}
		if len(lines) > 0 {
			c.Section(heading, strings.Join(lines, "\n"))
		}
	}
	can := ptr.Deref(firstHealthy(plugin.Controllers).ControllerInfo)
	list("Controller Capabilities", map[string]bool{
		"ATTACH_READONLY": can.SupportsReadOnlyAttach, "CLONE_VOLUME": can.SupportsClone, "CONTROLLER_ATTACH_DETACH": can.SupportsAttachDetach,
		"CREATE_DELETE_SNAPSHOT": can.SupportsCreateDeleteSnapshot, "CREATE_DELETE_VOLUME": can.SupportsCreateDelete,
		"EXPAND_VOLUME": can.SupportsExpand, "GET_CAPACITY": can.SupportsGetCapacity, "GET_VOLUME": can.SupportsGet,
		"LIST_SNAPSHOTS": can.SupportsListSnapshots, "LIST_VOLUMES": can.SupportsListVolumes,
		"LIST_VOLUMES_PUBLISHED_NODES": can.SupportsListVolumesAttachedNodes, "VOLUME_CONDITION": can.SupportsCondition,
	})
	info := firstHealthy(plugin.Nodes)
	node := ptr.Deref(info.NodeInfo)
	list("Node Capabilities", map[string]bool{
		"EXPAND_VOLUME": node.SupportsExpand, "GET_VOLUME_STATS": node.SupportsStats, "STAGE_UNSTAGE_VOLUME": node.RequiresNodeStageVolume,
		"VOLUME_ACCESSIBILITY_CONSTRAINTS": info.RequiresTopologies, "VOLUME_CONDITION": node.SupportsCondition,
	})
	topologies := format.NewTable("Node ID|Accessible Topology")
	for nodeID, info := range format.Sorted(plugin.Nodes) {
		if segments := segmentsText(ptr.Deref(info.NodeInfo).AccessibleTopology); segments != "" {
			topologies.Row(format.ShortID(nodeID), segments)
		}
	}
	if !topologies.Empty() {
		c.Section("Accessible Topologies", topologies.String())
	}
}
