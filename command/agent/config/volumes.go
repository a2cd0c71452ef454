package config

import "path/filepath"

// Volumes configures host volumes.
type Volumes struct {
	Static map[string]HostVolume
}

// HostVolume is a directory that the client offers to jobs.
type HostVolume struct {
	Path     string
	ReadOnly bool
}

var _ = addSection(section{
	defaults: func(c *Config) { c.Volumes.Static = map[string]HostVolume{} },
	client: func(l *loader) keys {
		return keys{"host_volume": labelled(hostVolumeKeys)}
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
