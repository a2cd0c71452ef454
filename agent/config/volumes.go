package config

import (
	"errors"
	"path/filepath"

	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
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
	client: func(l *loader) schema.Keys {
		return schema.Keys{"host_volume": schema.Labelled(l.config.Volumes.hostVolumeKeys), "host_volumes_dir": schema.NonZero(&l.config.Volumes.Dir, absoluteDir)}
	},
})

// hostVolumeKeys replaces an earlier volume of the same name.
func (v *Volumes) hostVolumeKeys(name string) schema.Key {
	return func(d *schema.Decoder, path string, values []hcltree.Node) {
		var volume HostVolume
		schema.OpenBlock(schema.Keys{"path": schema.NonZero(&volume.Path, schema.Line), "read_only": schema.NonZero(&volume.ReadOnly, schema.Bool)})(d, path, values)
		if !filepath.IsAbs(volume.Path) {
			d.FailAt(values[0].Pos, schema.ChildPath(path, "path"), "must be an absolute path")
		}
		v.Static[name] = volume
	}
}

func absoluteDir(s string) (string, error) {
	if s != "" && !filepath.IsAbs(s) {
		return "", errors.New("must be an absolute path")
	}
	return s, nil
}
