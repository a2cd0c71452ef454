package containers

import (
	"fmt"
	"os"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// Neither driver has a plugin block that allows anything, and podman has none at all.
func TestDefaultsKeepContainersOffTheHost(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine *harness.Engine) {
		config := engine.Config("")
		asks := map[string]string{
			`ipc_mode = "host"`: "allowed_modes.ipc", `pid_mode = "host"`: "allowed_modes.pid",
			`uts_mode = "host"`: "allowed_modes.uts", `userns_mode = "host"`: "allowed_modes.userns",
			`security_opt = ["seccomp=unconfined"]`: "allowed_security_opts",
		}
		if engine.Driver == "podman" {
			must.NoError(t, os.MkdirAll("/run/podman", 0o755)) // the tests have a /run of their own
			must.NoError(t, os.Symlink(engine.Socket, "/run/podman/podman.sock"))
			t.Cleanup(func() { os.Remove("/run/podman/podman.sock") })
			config = `client { options = { "driver.allowlist" = "podman" } }`
			asks = map[string]string{
				`ipc_mode = "host"`: "allowed_modes.ipc", `privileged = true`: "allow_privileged", `cap_add = ["sys_admin"]`: "allow_caps",
				fmt.Sprintf(`volumes = ["%s:/x"]`, t.TempDir()): "volumes.enabled",
			}
		}
		n := node{harness.Start(t, harness.Layout{Combined: 1, Config: config}), t, engine}
		all := ""
		for ask := range asks {
			all += ask + "\n"
		}
		job := harness.OneTask("asks", "batch", "", engine.Task("true", all))
		n.File("asks.nomad", job)
		n.File("client.hcl", "data_dir = \"/var/lib/nomad\"\nbind_addr = \"192.0.2.1\"\nclient { enabled = true }\n"+config)
		check := n.Run("migrate", "check", "-config", "client.hcl", "asks.nomad")
		test.Eq(t, 2, check.Code, test.Sprint(check))

		n.Submit(job)
		events := n.events(n.await("asks", "failed"))
		for _, setting := range asks {
			test.StrContains(t, events, setting)
			test.StrContains(t, check.Stdout, setting)
		}
		must.SliceEmpty(t, engine.Containers())
	})
}
