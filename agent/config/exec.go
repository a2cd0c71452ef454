package config

import (
	"errors"
	"path"
	"strings"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/hcltree"
	"github.com/drover/drover/internal/schema"
	"github.com/drover/drover/jobspec/driverconfig"
)

// Exec configures the exec and java drivers.
type Exec struct {
	// ChrootEnv is client.chroot_env. Empty means the default.
	ChrootEnv  map[string]string
	Exec, Java ExecPlugin
}

// ExecPlugin is the plugin block of the exec or the java driver.
type ExecPlugin struct {
	NoPivotRoot, NoSeccomp, NoLandlock bool
	AllowDevices                       []string
	DefaultPIDMode, DefaultIPCMode     string
	// AllowCaps is nil for the default.
	AllowCaps                      []string
	DeniedHostUIDs, DeniedHostGIDs []IDRange
}

func (e *Exec) section() section.Section {
	return section.Section{
		Client:  schema.Keys{"chroot_env": e.chrootEnvKey},
		Plugins: schema.Keys{driverconfig.ExecName: e.Exec.key(), driverconfig.JavaName: e.Java.key()},
	}
}

func (e *Exec) chrootEnvKey(d *schema.Decoder, keyPath string, values []hcltree.Node) {
	if e.ChrootEnv == nil {
		e.ChrootEnv = map[string]string{}
	}
	schema.Map(e.ChrootEnv, func(source, target string) error {
		if !path.IsAbs(source) {
			return errors.New("must be an absolute path on the host")
		}
		if path.Join("/", target) == "/" {
			return errors.New("must be shown below the task's root, not as the root")
		}
		return nil
	})(d, keyPath, values)
}

func deviceGlob(pattern string) (string, error) {
	if _, err := path.Match(pattern, ""); pattern != "all" && (err != nil || !strings.HasPrefix(pattern, "/dev/")) {
		return "", errors.New(`must be "all", or a path or pattern that starts with /dev/`)
	}
	return pattern, nil
}

// key lets a later config block replace an earlier one whole.
func (p *ExecPlugin) key() schema.Key {
	mode := schema.OneOf(driverconfig.PrivateNamespace, driverconfig.HostNamespace)
	capability := func(name string) (string, error) {
		_, err := driverconfig.ParseCapabilitySet(name)
		return name, err
	}
	return schema.OpenBlock(schema.Keys{
		"args": section.NoEffect,
		"config": schema.OnPresent(func() { *p = ExecPlugin{} }, schema.Block(schema.Keys{
			"no_pivot_root":    schema.Override(&p.NoPivotRoot, schema.Bool),
			"no_seccomp":       schema.Override(&p.NoSeccomp, schema.Bool),
			"no_landlock":      schema.Override(&p.NoLandlock, schema.Bool),
			"allow_devices":    schema.Replace(&p.AllowDevices, deviceGlob),
			"default_pid_mode": schema.Override(&p.DefaultPIDMode, mode),
			"default_ipc_mode": schema.Override(&p.DefaultIPCMode, mode),
			"allow_caps":       schema.OnPresent(func() { p.AllowCaps = []string{} }, schema.Replace(&p.AllowCaps, capability)),
			"denied_host_uids": schema.Override(&p.DeniedHostUIDs, idList),
			"denied_host_gids": schema.Override(&p.DeniedHostGIDs, idList),
		})),
	})
}
