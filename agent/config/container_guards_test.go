package config

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/plugin"
	"github.com/drover/drover/jobspec/driverconfig"
)

func TestPodmanIsGuardedUntilItHasABlock(t *testing.T) {
	c, _ := loadDev(t, `plugin "docker" { config { allow_privileged = true } }`)
	must.False(t, c.Containers.Podman.AllowPrivileged || c.Containers.Podman.Volumes)
	must.Eq(t, plugin.Docker().AllowCaps, c.Containers.Podman.AllowCaps)

	c, _ = loadDev(t, `plugin "nomad-driver-podman" {}`)
	must.Eq(t, plugin.Podman(), c.Containers.Podman)

	c, warnings := loadDev(t, `plugin "nomad-driver-podman" {
  config {
    allow_privileged      = false
    allowed_devices       = ["/dev/sd*"]
    allowed_security_opts = ["label=disable"]
    dns_servers           = ["", "192.0.2.53"]
    allowed_modes { cgroupns = ["host"] }
    networking { default_rootless_mode = "slirp4netns" }
  }
}`, `plugin "nomad-driver-podman" {}`)
	want := plugin.PodmanWithoutBlock()
	want.AllowedDevices, want.AllowedSecurityOpts = []string{"/dev/sd*"}, []string{"label=disable"}
	want.CgroupModes, want.RootlessNetwork, want.DNSServers = []string{"host"}, "slirp4netns", []string{"", "192.0.2.53"}
	must.Eq(t, want, c.Containers.Podman)
	must.SliceEmpty(t, warnings)

	_, _, err := FromArgs(append(withFiles(t, `plugin "docker" { config { allowed_devices = ["sda"] } }`), "-dev"))
	must.ErrorContains(t, err, "absolute paths")
}

func TestPodmanBlockThatSetsOneGuardHasThemAll(t *testing.T) {
	type rights struct{ Privileged, SysAdmin, Volumes bool }
	for block, want := range map[string]rights{
		``:                                 {true, true, true},
		`volumes { selinuxlabel = "z" }`:   {true, true, true},
		`volumes { enabled = true }`:       {true, true, true},
		`volumes { enabled = false }`:      {},
		`allow_privileged = true`:          {true, true, true},
		`allow_privileged = false`:         {},
		`allow_caps = ["sys_admin"]`:       {SysAdmin: true},
		`allowed_devices = ["/dev/sr0"]`:   {},
		`allowed_modes { ipc = ["host"] }`: {},

		"volumes { enabled = false }\nallow_privileged = true": {Privileged: true, SysAdmin: true},
		"allow_caps = []\nallow_privileged = true":             {Privileged: true, Volumes: true},
		"volumes { enabled = true }\nallow_privileged = false": {Volumes: true},
	} {
		c, _ := loadDev(t, "plugin \"nomad-driver-podman\" {\nconfig {\n"+block+"\n}\n}")
		p := c.Containers.Podman
		must.Eq(t, want, rights{p.AllowPrivileged, p.AllowsCap("sys_admin"), p.Volumes}, must.Sprint(block))
	}
}

func TestPodmanBlockWithoutVolumesLeavesNoOtherWayToTheHostsFiles(t *testing.T) {
	c, _ := loadDev(t, "plugin \"nomad-driver-podman\" {\nconfig {\nvolumes { enabled = false }\n}\n}")
	refusals := func(task driverconfig.Container) []string {
		return c.Containers.Podman.Refusals(plugin.Task{Container: &task})
	}
	must.SliceEmpty(t, refusals(driverconfig.Container{NetworkMode: "host", UsernsMode: "keep-id", CapAdd: []string{"NET_ADMIN", "NET_RAW", "IPC_LOCK"}}))
	must.Len(t, 1, refusals(driverconfig.Container{Privileged: true}))
	must.Len(t, 1, refusals(driverconfig.Container{IPCMode: "host"}))
	must.Len(t, 1, refusals(driverconfig.Container{CapAdd: []string{"DAC_READ_SEARCH"}}))
}

func TestDefaultCNIPathHasTheDistributionsPlaces(t *testing.T) {
	t.Setenv("CNI_PATH", "")
	c, _ := loadDev(t, "")
	must.Eq(t, "/opt/cni/bin:/usr/lib/cni:/usr/libexec/cni", c.Network.CNIPath)
}
