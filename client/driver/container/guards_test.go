package container

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver"
	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/client/driver/drivertest"
)

func TestHostIsOutOfReachWithoutAnAllowance(t *testing.T) {
	type edit = func(*plugin.Config)
	type row struct {
		driver  string
		config  keys
		setting string
		allow   edit
	}
	volumes := func(p *plugin.Config) { p.Volumes = true }
	rows := []row{
		{"docker", keys{"pid_mode": "host"}, "allowed_modes.pid", func(p *plugin.Config) { p.PIDModes = []string{"host"} }},
		{"docker", keys{"pid_mode": "container:other"}, "allowed_modes.pid", func(p *plugin.Config) { p.PIDModes = []string{"container"} }},
		{"docker", keys{"ipc_mode": "host"}, "allowed_modes.ipc", func(p *plugin.Config) { p.IPCModes = []string{"host"} }},
		{"docker", keys{"uts_mode": "host"}, "allowed_modes.uts", func(p *plugin.Config) { p.UTSModes = []string{"host"} }},
		{"docker", keys{"userns_mode": "host"}, "allowed_modes.userns", func(p *plugin.Config) { p.UsernsModes = []string{"host"} }},
		{"docker", keys{"cgroupns": "host"}, "allowed_modes.cgroupns", func(p *plugin.Config) { p.CgroupModes = []string{"host"} }},
		{"podman", keys{"ipc_mode": "ns:/proc/1/ns/ipc"}, "allowed_modes.ipc", func(p *plugin.Config) { p.IPCModes = []string{"ns"} }},
		{"podman", keys{"userns": "container:other"}, "allowed_modes.userns", func(p *plugin.Config) { p.UsernsModes = []string{"container"} }},
		{"docker", keys{"network_mode": "container:other"}, "allowed_modes.network", func(p *plugin.Config) { p.NetworkModes = []string{"container"} }},
		{"podman", keys{"network_mode": "ns:/run/netns/other"}, "allowed_modes.network", func(p *plugin.Config) { p.NetworkModes = []string{"ns"} }},
		{"podman", keys{"selinux_opts": []string{"type:spc_t"}}, "allowed_security_opts", func(p *plugin.Config) { p.AllowedSecurityOpts = []string{"label:type:*"} }},
		{"podman", keys{"apparmor_profile": "unconfined"}, "allowed_security_opts", func(p *plugin.Config) { p.AllowedSecurityOpts = []string{"apparmor=unconfined"} }},
		{"podman", keys{"network_mode": "pasta:--mtu,1400,--log-file=/tmp/x"}, "allow_privileged", nil},
		{"podman", keys{"devices": []string{"/dev/sdzz:/dev/x"}}, "allowed_devices", func(p *plugin.Config) { p.AllowedDevices = []string{"/dev/sd*"} }},
		{"docker", keys{"devices": keys{"host_path": "/dev/net/../mem"}}, "allowed_devices", func(p *plugin.Config) { p.AllowedDevices = []string{"/dev/mem"} }},
		{"podman", keys{"logging": keys{"options": keys{"Path": "/tmp/x"}}}, "volumes.enabled", volumes},
		{"podman", keys{"logging": keys{"options": keys{"path=/tmp/x": ""}}}, "volumes.enabled", volumes},
		{"docker", keys{"logging": keys{"type": "syslog", "config": keys{"syslog-address": "unix:///run/x"}}}, "volumes.enabled", volumes},
		{"docker", keys{"logging": keys{"type": "syslog", "config": keys{"syslog-tls-key": "/etc/x"}}}, "volumes.enabled", volumes},
	}
	for _, option := range []string{
		"seccomp=unconfined", "seccomp:unconfined", "apparmor=unconfined", "apparmor:other", "label=disable", "label:disable", "disable",
		"systempaths=unconfined", "unmask=ALL", "no-new-privileges=false", "writable-cgroups=true",
	} {
		for _, name := range []string{"docker", "podman"} {
			rows = append(rows, row{name, keys{"security_opt": []string{option}}, "allowed_security_opts", func(p *plugin.Config) { p.AllowedSecurityOpts = []string{option} }})
		}
	}
	task := drivertest.NewTask(t)
	for _, r := range rows {
		which := test.Sprint(r.driver, r.config)
		_, err := describeOn(t, r.driver, hostFacts{}, task, r.config, nil)
		test.ErrorIs(t, err, driver.ErrInvalidTask, which)
		test.ErrorContains(t, err, r.setting, which)
		_, err = describeOn(t, r.driver, hostFacts{}, task, r.config, func(p *plugin.Config) { p.AllowPrivileged = true })
		test.NoError(t, err, which)
		if r.allow != nil {
			_, err = describeOn(t, r.driver, hostFacts{}, task, r.config, r.allow)
			test.NoError(t, err, which)
		}
	}
}

func TestWhatSharesNothingWithTheHostNeedsNoAllowance(t *testing.T) {
	task := drivertest.NewTask(t)
	for name, config := range map[string]keys{
		"docker": {
			"network_mode": "host", "ipc_mode": "shareable", "pid_mode": "container:main-" + task.ID.AllocID, "cgroupns": "private",
			"security_opt": []string{"no-new-privileges", "no-new-privileges:true"}, "devices": keys{"host_path": "/dev/zero"},
			"logging": keys{"type": "syslog", "config": keys{"syslog-address": "unix:///dev/log", "max-file": 2}},
		},
		"podman": {
			"network_mode": "pasta:-T,80,--mtu=1400", "ipc_mode": "task:main", "userns": "keep-id:uid=5",
			"security_opt": []string{"mask=/proc/cpuinfo"}, "devices": []string{"/dev/null:/dev/x"},
		},
	} {
		_, err := describeOn(t, name, hostFacts{}, task, config, nil)
		test.NoError(t, err)
	}
}

func TestOwnSeccompProfileNeedsAnAllowance(t *testing.T) {
	task, profiles := drivertest.NewTask(t), t.TempDir()
	own := filepath.Join(task.Dir, "local/own.json")
	for _, file := range []string{own, profiles + "/given.json"} {
		must.NoError(t, os.WriteFile(file, []byte("{}"), 0o644))
	}
	for profile, allowed := range map[string]bool{profiles + "/given.json": true, "local/own.json": false, profiles + "/../../../../.." + own: false} {
		_, err := describeOn(t, "docker", hostFacts{}, task, keys{"security_opt": []string{"seccomp=" + profile}},
			func(p *plugin.Config) { p.AllowedSecurityOpts = []string{fmt.Sprintf("seccomp=%s/*", profiles)} })
		test.Eq(t, allowed, err == nil, test.Sprint(profile, err))
	}
}

func TestPodmanWithoutABlockHasDockersGuards(t *testing.T) {
	task := drivertest.NewTask(t)
	for setting, config := range map[string]keys{
		"allow_privileged": {"privileged": true}, "volumes.enabled": {"volumes": []string{t.TempDir() + ":/x"}}, "allow_caps": {"cap_add": []string{"sys_admin"}},
	} {
		_, err := describeOn(t, "podman", hostFacts{}, task, config, nil)
		test.ErrorContains(t, err, setting)
		_, err = describeOn(t, "podman", hostFacts{}, task, config, func(p *plugin.Config) { *p = plugin.Podman() })
		test.NoError(t, err)
	}
}

func TestPodmanMountCannotNameAnotherSource(t *testing.T) {
	task := drivertest.NewTask(t)
	task.Mounts = []driver.Mount{{HostPath: t.TempDir(), TaskPath: "/a:b,source=" + t.TempDir()}}
	_, err := describeOn(t, "podman", hostFacts{}, task, nil, nil)
	must.ErrorContains(t, err, "no comma")
}
