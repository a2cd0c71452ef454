package handover

import "github.com/hashicorp/nomad/api"

// HostVolume is a dynamic host volume. Only the servers know its namespace and capabilities.
type HostVolume struct{ ID, Name, Path string }

// CSIMount is a volume that was mounted for an allocation, and may have been unmounted since.
type CSIMount struct {
	// Name is the label of the volume block.
	Name                                      string
	Namespace, VolumeID, ExternalID, PluginID string
	// PluginType is node or monolith.
	PluginType api.CSIPluginType
	// Target is below the plugin's directory. So are Stagings, of which the volume uses the first that exists, if any.
	Target   string
	Stagings []string
}
