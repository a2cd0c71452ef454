package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/model"
	"github.com/drover/drover/nomad/state/table"
)

const (
	byPlugin     = "plugin"
	byController = "controller"
)

var csiPlugins = &table.Table[model.CSIPlugin]{
	Name:     "csi_plugins",
	Key:      func(p *model.CSIPlugin) string { return key(p.ID) },
	Modified: func(p *model.CSIPlugin) uint64 { return p.ModifyIndex },
}

func keysOf(ids []string) []string {
	for i, id := range ids {
		ids[i] = key(id)
	}
	return ids
}

func pluginsOnNode(node *model.Node) (ids []string) {
	if node == nil || node.Status == api.NodeStatusDown {
		return nil
	}
	for _, task := range node.CSI.Plugins {
		ids = append(ids, task.PluginID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func controllersOnNode(node *model.Node) []string {
	return slices.DeleteFunc(pluginsOnNode(node), func(id string) bool {
		task := node.CSI.Controller(id)
		return !node.Ready() || task == nil || !task.Healthy || task.Controller == nil
	})
}

func pluginsOfJob(job *model.Job) (ids []string) {
	if job.Stop {
		return nil
	}
	for _, group := range job.Groups() {
		for _, task := range group.Tasks {
			if task.CSIPlugin != nil {
				ids = append(ids, task.CSIPlugin.ID)
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// CSIPlugin returns a plugin that a node runs, a volume needs or a job declares.
func (v *View) CSIPlugin(id string) *model.CSIPlugin {
	if plugin := csiPlugins.Get(v.txn, key(id)); plugin != nil {
		return plugin
	}
	for job := range jobs.Scan(v.txn, byPlugin, key(id)) {
		return &model.CSIPlugin{ID: id, CreateIndex: job.CreateIndex, ModifyIndex: job.ModifyIndex, CreateTime: job.SubmitTime, ModifyTime: job.SubmitTime}
	}
	return nil
}

// CSIPluginsByPrefix yields plugins by ID.
func (v *View) CSIPluginsByPrefix(prefix string) iter.Seq[*model.CSIPlugin] {
	var ids []string
	for plugin := range csiPlugins.Scan(v.txn, primary, prefix) {
		ids = append(ids, plugin.ID)
	}
	for job := range jobs.Scan(v.txn, byPlugin, prefix) {
		ids = append(ids, pluginsOfJob(job)...)
	}
	slices.Sort(ids)
	return func(yield func(*model.CSIPlugin) bool) {
		for _, id := range slices.Compact(slices.Clone(ids)) {
			if strings.HasPrefix(id, prefix) && !yield(v.CSIPlugin(id)) {
				return
			}
		}
	}
}

// CSIPluginNodes returns the nodes that run a task of the plugin and are not down, by ID.
func (v *View) CSIPluginNodes(id string) []*model.Node {
	return slices.Collect(nodes.Scan(v.txn, byPlugin, key(id)))
}

// CSIPluginJobs returns the jobs that declare the plugin and are not stopped.
func (v *View) CSIPluginJobs(id string) []*model.Job {
	return slices.Collect(jobs.Scan(v.txn, byPlugin, key(id)))
}

// CSIControllers returns the nodes that can take a controller's calls, by ID.
func (v *View) CSIControllers(pluginID string) []*model.Node {
	return slices.DeleteFunc(slices.Collect(nodes.Scan(v.txn, byController, key(pluginID))), func(n *model.Node) bool { return n.Unswapped })
}

// NoCSIController says why a plugin has no CSIControllers.
func (v *View) NoCSIController(pluginID string) string {
	if node := nodes.First(v.txn, byController, key(pluginID)); node != nil && node.Unswapped {
		return fmt.Sprintf("has its controller on node %q, which is %s", node.Name, model.NotSwapped)
	}
	return "has no healthy controller"
}

// CSIControllerUnheard reports whether a job declares a controller for the plugin,
// and it is too early to tell whether that will want to attach volumes.
func (v *View) CSIControllerUnheard(pluginID string) bool {
	if plugin := v.CSIPlugin(pluginID); plugin == nil || plugin.Controller != nil {
		return false
	}
	for node := range nodes.Scan(v.txn, byPlugin, key(pluginID)) {
		if task := node.CSI.NodePlugin(pluginID); task != nil && task.Healthy && !task.RequiresController {
			return false
		}
	}
	for job := range jobs.Scan(v.txn, byPlugin, key(pluginID)) {
		for _, group := range job.Groups() {
			for _, task := range group.Tasks {
				if c := task.CSIPlugin; c != nil && c.ID == pluginID && c.Type != api.CSIPluginTypeNode && group.Count > 0 {
					return true
				}
			}
		}
	}
	return false
}

func pluginsFollowNode(w *write, before, after *model.Node) {
	present := pluginsOnNode(after)
	for _, id := range present {
		updatePlugin(w, id, after)
	}
	for _, id := range pluginsOnNode(before) {
		if !slices.Contains(present, id) {
			dropPluginIfUnused(w, id)
		}
	}
}

func updatePlugin(w *write, id string, node *model.Node) {
	plugin := edit(cmp.Or(csiPlugins.Get(w.txn, key(id)), &model.CSIPlugin{ID: id, CreateIndex: w.index, CreateTime: w.now}))
	attached := plugin.Attaches()
	for _, task := range node.CSI.Plugins {
		if task.PluginID != id || !task.Healthy {
			continue
		}
		plugin.Provider, plugin.Version = task.Provider, task.Version
		if task.IsController() && task.Controller != nil && (task.RequiresController || *task.Controller != api.CSIControllerInfo{}) {
			plugin.Controller = task.Controller
		}
	}
	plugin.ModifyIndex, plugin.ModifyTime = w.index, w.now
	csiPlugins.Put(w.txn, plugin)
	switch {
	case !plugin.Attaches() || w.Settings().Takeover == nil:
	case attached:
		recordInheritedAttachments(w, id, node)
	default:
		for _, each := range w.CSIPluginNodes(id) {
			recordInheritedAttachments(w, id, each)
		}
	}
}

// dropPluginIfUnused follows the loss of one of the plugin's nodes or volumes, and
// forgets the plugin with the last.
func dropPluginIfUnused(w *write, id string) {
	stored := csiPlugins.Get(w.txn, key(id))
	if stored == nil {
		return
	}
	if nodes.First(w.txn, byPlugin, key(id)) == nil && csiVolumes.First(w.txn, byPlugin, key(id)) == nil {
		csiPlugins.Delete(w.txn, stored)
		return
	}
	plugin := edit(stored)
	plugin.ModifyIndex, plugin.ModifyTime = w.index, w.now
	csiPlugins.Put(w.txn, plugin)
}

func recordStorageEvent(w *write, cmd *model.RecordStorageEvent) error {
	return w.withNode(cmd.NodeID, func(stored *model.Node) {
		node := edit(stored)
		w.addNodeEvent(node, "Storage", cmd.Message)
		w.putNode(node)
	})
}
