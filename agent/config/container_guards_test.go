package config

import (
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/plugin"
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
	want := plugin.Podman()
	want.AllowPrivileged, want.AllowedDevices, want.AllowedSecurityOpts = false, []string{"/dev/sd*"}, []string{"label=disable"}
	want.CgroupModes, want.RootlessNetwork, want.DNSServers = []string{"host"}, "slirp4netns", []string{"", "192.0.2.53"}
	must.Eq(t, want, c.Containers.Podman)
	must.SliceEmpty(t, warnings)

	_, _, err := FromArgs(append(withFiles(t, `plugin "docker" { config { allowed_devices = ["sda"] } }`), "-dev"))
	must.ErrorContains(t, err, "absolute paths")
}

func TestDefaultCNIPathHasTheDistributionsPlaces(t *testing.T) {
	t.Setenv("CNI_PATH", "")
	c, _ := loadDev(t, "")
	must.Eq(t, "/opt/cni/bin:/usr/lib/cni:/usr/libexec/cni", c.Network.CNIPath)
}
