package config

import (
	"errors"
	"path"

	"github.com/drover/drover/jobspec/driverconfig"
)

// Exec configures the exec and java drivers.
type Exec struct {
	// ChrootEnv is client.chroot_env. Empty means the default.
	ChrootEnv  map[string]string
	Exec, Java ExecPlugin
}

// ExecPlugin is the plugin block of one of them.
type ExecPlugin struct {
	NoPivotRoot                    bool
	DefaultPIDMode, DefaultIPCMode string
	// AllowCaps is nil for the default.
	AllowCaps                      []string
	DeniedHostUIDs, DeniedHostGIDs []IDRange
}

var _ = addSection(section{
	client: func(l *loader) keys {
		return keys{"chroot_env": l.config.Exec.chrootEnvKey}
	},
	plugins: func(l *loader) keys {
		return keys{driverconfig.ExecName: l.config.Exec.Exec.key(), driverconfig.JavaName: l.config.Exec.Java.key()}
	},
})

func (e *Exec) chrootEnvKey(l *loader, at string, values []node) {
	if e.ChrootEnv == nil {
		e.ChrootEnv = map[string]string{}
	}
	mapping(e.ChrootEnv, func(source, target string) error {
		if !path.IsAbs(source) {
			return errors.New("must be an absolute path on the host")
		}
		if path.Join("/", target) == "/" {
			return errors.New("must be shown below the task's root, not as the root")
		}
		return nil
	})(l, at, values)
}

// key lets a later config block replace an earlier one whole.
func (p *ExecPlugin) key() key {
	mode := oneOf(driverconfig.PrivateNamespace, driverconfig.HostNamespace)
	capability := func(name string) (string, error) {
		_, err := driverconfig.ParseCapabilitySet(name)
		return name, err
	}
	return openBlock(keys{
		"args": noEffect,
		"config": after(func() { *p = ExecPlugin{} }, block(keys{
			"no_pivot_root":    override(&p.NoPivotRoot, boolean),
			"default_pid_mode": override(&p.DefaultPIDMode, mode),
			"default_ipc_mode": override(&p.DefaultIPCMode, mode),
			"allow_caps":       after(func() { p.AllowCaps = []string{} }, replaced(&p.AllowCaps, capability)),
			"denied_host_uids": override(&p.DeniedHostUIDs, idList),
			"denied_host_gids": override(&p.DeniedHostGIDs, idList),
		})),
	})
}
