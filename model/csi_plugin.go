package model

import (
	"time"

	"github.com/hashicorp/nomad/api"
)

// CSIFacts is what a node says about the CSI plugins that run on it.
type CSIFacts struct {
	// Plugins has one entry per plugin task, in a stable order, from the task's
	// start to its end. A plugin whose stop is being held stays listed as healthy.
	Plugins []CSIPluginTask `json:",omitempty"`
}

// CSIPluginTask is one task with a csi_plugin block.
type CSIPluginTask struct {
	PluginID string
	AllocID  string
	Task     string
	Type     api.CSIPluginType

	// Provider and Version are the plugin's own name and vendor version.
	Provider string `json:",omitempty"`
	Version  string `json:",omitempty"`

	// Healthy says that it answers, and that all of the following is known.
	Healthy           bool
	HealthDescription string `json:",omitempty"`
	// UpdateTime is the last change, not the last probe: each change is a raft entry.
	UpdateTime time.Time

	// RequiresController is the capability CONTROLLER_SERVICE, and
	// RequiresTopologies is VOLUME_ACCESSIBILITY_CONSTRAINTS.
	RequiresController bool `json:",omitempty"`
	RequiresTopologies bool `json:",omitempty"`
	// Controller is set for a controller or a monolith that has answered.
	Controller *api.CSIControllerInfo `json:",omitempty"`
	// Node is set for a node plugin or a monolith that has answered. Its ID is the
	// storage provider's name for the node, and a MaxVolumes of 0 means no limit.
	Node *api.CSINodeInfo `json:",omitempty"`
}

// IsController reports whether the task is meant to take controller calls.
func (t *CSIPluginTask) IsController() bool { return t.Type != api.CSIPluginTypeNode }

// IsNode reports whether the task is meant to mount volumes.
func (t *CSIPluginTask) IsNode() bool { return t.Type != api.CSIPluginTypeController }

// NodePlugin returns the task that mounts the plugin's volumes, or nil. Of
// several, it prefers a healthy one.
func (f CSIFacts) NodePlugin(pluginID string) *CSIPluginTask {
	return f.best(pluginID, (*CSIPluginTask).IsNode)
}

// Controller is NodePlugin for the task that takes controller calls.
func (f CSIFacts) Controller(pluginID string) *CSIPluginTask {
	return f.best(pluginID, (*CSIPluginTask).IsController)
}

func (f CSIFacts) best(pluginID string, fits func(*CSIPluginTask) bool) (found *CSIPluginTask) {
	for i := range f.Plugins {
		if task := &f.Plugins[i]; task.PluginID == pluginID && fits(task) && (found == nil || task.Healthy && !found.Healthy) {
			found = task
		}
	}
	return found
}

// CSIPlugin is what is remembered of a plugin while a node runs it or a volume needs it.
type CSIPlugin struct {
	ID       string
	Provider string `json:",omitempty"`
	Version  string `json:",omitempty"`
	// Controller is what a controller last said it can do. It outlasts the
	// controller, so that an attach is never skipped because none is running.
	Controller *api.CSIControllerInfo `json:",omitempty"`

	CreateIndex, ModifyIndex uint64
	CreateTime, ModifyTime   time.Time
}

// Attaches reports whether the plugin's volumes need ControllerPublishVolume.
func (p *CSIPlugin) Attaches() bool {
	return p != nil && p.Controller != nil && p.Controller.SupportsAttachDetach
}

// RecordStorageEvent adds an event to a node.
type RecordStorageEvent struct {
	command
	NodeID  string
	Message string
}
