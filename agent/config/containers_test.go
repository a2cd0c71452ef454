package config

import (
	"strings"
	"testing"
	"time"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/client/driver/container/plugin"
)

func TestContainerPlugins(t *testing.T) {
	c, warnings := loadDev(t, `plugin "docker" { config { pids_limit = 5 } }`, `
plugin "docker" {
  config {
    endpoint   = "tcp://127.0.0.1:2376"
    allow_caps = []
    allowed_modes { pid = [] }
    volumes { enabled = true }
    gc {
      image_delay = "1h"
      dangling_containers { enabled = false }
    }
    logging {
      type = "journald"
      config { tag = "x" }
    }
  }
}
plugin "nomad-driver-podman" {
  config {
    socket {
      name        = "app"
      socket_path = "unix:///a.sock"
    }
    socket { socket_path = "unix:///b.sock" }
    recover_stopped = true
  }
}`)
	docker := plugin.Docker()
	docker.Endpoint, docker.AllowCaps, docker.PIDModes, docker.Volumes = "tcp://127.0.0.1:2376", []string{}, []string{}, true
	docker.ImageDelay, docker.Dangling.Enabled, docker.LogDriver, docker.LogOptions["tag"] = time.Hour, false, "journald", "x"
	must.Eq(t, docker, c.Containers.Docker)
	must.Eq(t, "unix:///b.sock", c.Containers.Podman.Endpoint)
	must.Eq(t, "unix:///a.sock", c.Containers.Podman.Sockets["app"])
	must.Len(t, 1, warnings)
	must.StrContains(t, warnings[0], "recover_stopped")
}

func TestOldDockerOptions(t *testing.T) {
	const options = `client { options = {
  "docker.privileged.enabled" = "true"
  "docker.caps.whitelist"     = "chown, net_raw"
  "docker.cleanup.image"      = "false"
} }`
	c, warnings := loadDev(t, options)
	docker := plugin.Docker()
	docker.AllowPrivileged, docker.AllowCaps, docker.RemoveImages = true, []string{"chown", "net_raw"}, false
	must.Eq(t, docker, c.Containers.Docker)
	must.SliceEmpty(t, warnings)

	c, warnings = loadDev(t, options, `plugin "docker" { config {} }`)
	must.Eq(t, plugin.Docker(), c.Containers.Docker)
	must.StrContains(t, strings.Join(warnings, "\n"), `has no effect beside a plugin "docker" block`)
}

func TestContainerPluginMistakes(t *testing.T) {
	for text, want := range map[string]string{
		`allow_priviledged = true`:      "allow_priviledged",
		`endpoint = "/run/docker.sock"`: "unix:///PATH",
		`auth { helper = "../x" }`:      "docker-credential-",
	} {
		_, _, err := FromArgs(append(withFiles(t, "plugin \"docker\" {\nconfig {\n"+text+"\n}\n}"), "-dev"))
		must.ErrorContains(t, err, want)
	}
}
