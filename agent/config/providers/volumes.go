package providers

import (
	"errors"
	"path/filepath"

	"github.com/drover/drover/agent/config/section"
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

// Section sets the defaults and returns the keys that change them.
func (v *Volumes) Section() section.Section {
	v.Static = map[string]HostVolume{}
	return section.Section{
		Client: schema.Keys{"host_volume": schema.Labelled(v.hostVolumeKeys), "host_volumes_dir": schema.NonZero(&v.Dir, absoluteDir)},
	}
}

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
