package config

import (
	"errors"
	"path/filepath"

	"github.com/hashicorp/nomad/api"
)

// Volumes configures host volumes.
type Volumes struct {
	Static map[string]HostVolume
	// Dir is where dynamic volumes are made. Empty means host_volumes, in the data folder.
	Dir string
}

// HostVolume is a directory that the client offers to jobs.
type HostVolume struct {
	Path     string
	ReadOnly bool
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Volumes.Static = map[string]HostVolume{} },
	client: func(l *loader) keys {
		return keys{"host_volume": labelled(hostVolumeKeys), "host_volumes_dir": setting(&l.config.Volumes.Dir, absoluteDir)}
	},
})

// hostVolumeKeys replaces an earlier volume of the same name.
func hostVolumeKeys(name string) key {
	return func(l *loader, path string, values []node) {
		var volume HostVolume
		openBlock(keys{"path": setting(&volume.Path, line), "read_only": setting(&volume.ReadOnly, boolean)})(l, path, values)
		if !filepath.IsAbs(volume.Path) {
			l.fail(values[0].at, childPath(path, "path"), "must be an absolute path")
		}
		l.config.Volumes.Static[name] = volume
	}
}

func absoluteDir(s string) (string, error) {
	if s != "" && !filepath.IsAbs(s) {
		return "", errors.New("must be an absolute path")
	}
	return s, nil
}

// ParseHostVolume reads the file of a dynamic host volume. The servers judge its values.
func ParseHostVolume(file string, src []byte) (*api.HostVolume, error) {
	v := &api.HostVolume{Parameters: map[string]string{}}
	return v, loadSpec(file, src, block(spelledBothWays(keys{
		"type":         checked(line),
		"id":           override(&v.ID, line),
		"name":         override(&v.Name, line),
		"namespace":    override(&v.Namespace, line),
		"plugin_id":    override(&v.PluginID, line),
		"node_pool":    override(&v.NodePool, line),
		"node_id":      override(&v.NodeID, line),
		"host_path":    override(&v.HostPath, line),
		"capacity":     override(&v.CapacityBytes, volumeSize),
		"capacity_min": override(&v.RequestedCapacityMinBytes, volumeSize),
		"capacity_max": override(&v.RequestedCapacityMaxBytes, volumeSize),
		"parameters":   mapping(v.Parameters, anyVolumeEntry),
		"capability": eachVolumeBlock(func() keys {
			c := &api.HostVolumeCapability{}
			v.RequestedCapabilities = append(v.RequestedCapabilities, c)
			return keys{"access_mode": override(&c.AccessMode, verbatim), "attachment_mode": override(&c.AttachmentMode, verbatim)}
		}),
		"constraint": eachVolumeBlock(func() keys {
			c := &api.Constraint{Operand: "="}
			v.Constraints = append(v.Constraints, c)
			return keys{"attribute": override(&c.LTarget, line), "operator": override(&c.Operand, line), "value": override(&c.RTarget, line)}
		}),
	})))
}
