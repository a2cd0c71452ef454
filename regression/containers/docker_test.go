package containers

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/moby/moby/client"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/regression/harness"
)

// The keys are written in the several forms that job files use.
func TestDockerKeysReachTheEngine(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	n := startNode(t, engine, `allow_caps = ["NET_ADMIN", "chown"]
		volumes { enabled = "true" }
		allowed_modes {
			ipc    = ["host"]
			pid    = ["host"]
			userns = ["host"]
		}
		extra_labels = ["job_*"]`)
	n.Submit(harness.OneTask("keys", "service", "", engine.Task("trap exit TERM; sleep 300 & wait", `
		entrypoint         = ["/bin/env"]
		dns_servers        = ["${attr.unique.network.ip-address}"]
		dns_search_domains = ["service.consul"]
		cap_add            = ["net_admin"]
		runtime            = "runc"
		interactive        = true
		init               = true
		group_add          = [44]
		ipc_mode           = "host"
		pid_mode           = "host"
		userns_mode        = "host"
		labels             = [{ "a.b" = "c" }]
		devices            = [{ host_path = "/dev/zero" }]
		mounts             = [{ target = "/v", source = "named", volume_options = [{ labels = [{ d = "e" }] }] }]
		mount {
			type   = "tmpfs"
			target = "/t"
			tmpfs_options { size = 100000 }
		}
		logging {
			type = "local"
			config { max-file = 2 }
		}`)))
	alloc := n.await("keys", "running")
	found, err := engine.Client.ContainerInspect(engine.Context(), "main-"+alloc, client.ContainerInspectOptions{})
	must.NoError(t, err)
	described, err := json.Marshal(found.Container)
	must.NoError(t, err)
	for _, want := range []string{
		`"Entrypoint":["/bin/env"]`, `"Dns":["127.0.0.1"]`, `"DnsSearch":["service.consul"]`, `"CapAdd":["CAP_NET_ADMIN"]`,
		`"Runtime":"runc"`, `"OpenStdin":true`, `"Init":true`, `"GroupAdd":["44"]`, `"IpcMode":"host"`, `"PidMode":"host"`,
		`"UsernsMode":"host"`, `"a.b":"c"`, `"com.hashicorp.nomad.job_name":"keys"`, `"PathInContainer":"/dev/zero"`,
		`"Source":"named","Target":"/v","VolumeOptions":{"Labels":{"d":"e"}}`, `"Target":"/t","TmpfsOptions":{"SizeBytes":100000}`,
		`"LogConfig":{"Type":"local","Config":{"max-file":"2"}}`,
	} {
		must.StrContains(t, string(described), want)
	}
	n.stop("keys", alloc)
}

func TestStopEndsThePullOfTheInfraImage(t *testing.T) {
	t.Parallel()
	engine, registry := harness.Docker(t), harness.NewRegistry(t, "")
	defer registry.Hold("pause")()
	n := startNode(t, engine, fmt.Sprintf("infra_image = %q", registry.Image("pause")))
	n.Submit(harness.OneTask("web", "service", `network { mode = "bridge" }`, engine.Task("true", "")))
	alloc := n.await("web", "pending")
	n.Await("the pull", func() bool { return registry.Pulls("pause") > 0 })
	// A pull that had to time out first would take a minute at least.
	n.MustRun("job", "stop", "-timeout", "50s", "web")
	engine.AwaitClean(alloc)
}
