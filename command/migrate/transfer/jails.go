package transfer

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/drover/drover/agent/config"
	"github.com/drover/drover/command/internal/ptr"
	"github.com/drover/drover/jobspec/driverconfig"
)

func (t taskInJob) isJailed() bool {
	return t.Driver == driverconfig.ExecName || t.Driver == driverconfig.JavaName
}

// isolation leaves out the values that are known only when the task starts.
func (t taskInJob) isolation(nodeMeta map[string]string) driverconfig.ExecIsolation {
	filled := fillIn(t.Config, t.knownReferences(nodeMeta), new(bool)).(map[string]any)
	// Admission has passed the config, so an error is about such a value.
	if t.Driver == driverconfig.JavaName {
		java, _ := driverconfig.DecodeJava(filled)
		return java.ExecIsolation
	}
	exec, _ := driverconfig.DecodeExec(filled)
	return exec.ExecIsolation
}

func capabilities(names ...string) driverconfig.CapabilitySet {
	set, _ := driverconfig.ParseCapabilitySet(names...)
	return set
}

// jailsOf returns what may stop an admitted job's exec and java tasks. Without a client's configuration it assumes the defaults.
func (c *Check) jailsOf(ref Ref, job *api.Job) (entries []Entry) {
	client := cmp.Or(c.client, new(config.Config))
	for _, t := range tasksOf(job) {
		if !t.isJailed() {
			continue
		}
		note := func(verdict Verdict, format string, args ...any) {
			entries = append(entries, ref.entry(verdict, "group %q, task %q: %s", ptr.Deref(t.group.Name), t.Name, fmt.Sprintf(format, args...)))
		}
		differs := func(format string, args ...any) {
			if entry := ref.entry(Differs, format+" (docs/reference/exec.md)", args...); !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
		plugin, isolation := client.Exec.Exec, t.isolation(client.Client.Meta)
		if t.Driver == driverconfig.JavaName {
			plugin = client.Exec.Java
		}
		var lost driverconfig.CapabilitySet
		if t.User != "root" {
			lost = driverconfig.DefaultCapabilitySet &^ (capabilities("net_bind_service") | isolation.CapAdd | isolation.CapDrop)
			if plugin.AllowCaps != nil {
				lost &= capabilities(plugin.AllowCaps...)
			}
		}
		if lost != 0 {
			differs("An exec or java task that is not root keeps net_bind_service, and has these capabilities only if its cap_add names them: %s", lost)
		}
		user, bound := cmp.Or(t.User, "nobody"), lost&capabilities("dac_override") != 0
		if bound && slices.ContainsFunc(t.group.Tasks, func(other *api.Task) bool { return other.User != t.User || !(taskInJob{Task: other}).isJailed() }) {
			note(Warning, `if it uses files in alloc/ that another task has closed to user %q, it needs cap_add = ["dac_override"]`, user)
		}
		getsDevices := t.CSIPluginConfig != nil && t.CSIPluginConfig.Type != api.CSIPluginTypeController
		for _, mount := range t.VolumeMounts {
			request := ptr.Deref(t.group.Volumes[ptr.Deref(mount.Volume)])
			volume := client.Volumes.Static[request.Source]
			if request.Type != api.CSIVolumeTypeHost {
				volume.Path, volume.ReadOnly = "", false
			}
			getsDevices = getsDevices || path.Clean(volume.Path) == "/dev"
			if slices.Contains(secretsOf(client), path.Clean(volume.Path)) {
				note(Refused, "volume %q is %s, which no exec or java task is shown; give the host_volume another path", request.Source, volume.Path)
			} else if use := "write to"; bound {
				if request.ReadOnly || volume.ReadOnly || ptr.Deref(mount.ReadOnly) {
					use = "read"
				}
				note(Warning, `unless user %q may %s volume %q, it needs cap_add = ["dac_override"]`, user, use, request.Source)
			}
		}
		if getsDevices && isolation.CapAdd&capabilities("sys_admin") == 0 && len(plugin.AllowDevices) == 0 {
			note(Warning, `to open devices in the host's /dev, it needs allow_devices in the plugin block or cap_add = ["sys_admin"]`)
		}
		if !plugin.NoLandlock && cmp.Or(isolation.PIDMode, plugin.DefaultPIDMode) == driverconfig.HostNamespace {
			note(Warning, "to trace the host's processes or read their files in /proc, it needs no_landlock in the plugin block")
		}
		if !plugin.NoLandlock {
			differs("An exec or java task reaches no abstract socket of the host, unless the plugin block sets no_landlock")
		}
		if !plugin.NoSeccomp {
			differs("An exec or java task cannot use io_uring, the kernel's keyrings or a sandbox that mounts, unless the plugin block sets no_seccomp")
		}
	}
	return entries
}

// secretsOf lists what a client shows to no exec or java task.
func secretsOf(client *config.Config) []string {
	return append(client.SecretPaths(client.Client.StateDir), strings.Fields(driverconfig.HostSecrets)...)
}

// hiddenChrootEnv names the entries of a client's chroot_env that its tasks will not see.
func hiddenChrootEnv(ref Ref, client *config.Config) (entries []Entry) {
	hidden := slices.Concat(secretsOf(client), strings.Fields(driverconfig.HostKeyStores), []string{client.Client.AllocDir})
	for _, source := range slices.Sorted(maps.Keys(client.Exec.ChrootEnv)) {
		if i := slices.IndexFunc(hidden, func(dir string) bool { return dir != "" && strings.HasPrefix(path.Clean(source)+"/", dir+"/") }); i >= 0 {
			entries = append(entries, ref.entry(Warning, "chroot_env leaves out %s, since %s is hidden from tasks; give them what they need of it as a host_volume", source, hidden[i]))
		}
	}
	return entries
}
