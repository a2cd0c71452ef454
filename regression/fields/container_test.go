package fields

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/drover/drover/regression/harness"
)

// These show only in a container.
func TestContainerFields(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	w := &world{Cluster: harness.New(t, harness.Layout{Combined: 1, Config: roomy + engine.Config("")}), engine: engine}
	w.Server().AddConfig(w.hostVolumes(t, "one"))
	w.Server().Start()
	w.AwaitReady()
	w.MustRun("operator", "scheduler", "set-config", "-memory-oversubscription=true")
	w.prove(t, containerProofs)
}

var containerProofs = []proof{
	{field: "NetworkResource.Hostname", driver: "docker", config: inContainer, group: block("network", `mode = "none"`, `hostname = "«one¦two»"`), see: logged, want: "«one¦two»"},
	{field: "VolumeMount.SELinuxLabel", driver: "docker", config: inContainer, group: volume(), task: mount(`«selinux_label = "z"¦»`), see: dataMount, want: "«.*\\bz\\b.*¦[^z]+»"},
	{field: "VolumeMount.PropagationMode", driver: "docker", config: inContainer, group: volume(), task: mount(`«propagation_mode = "host-to-task"¦»`), see: dataMount, want: ".*«rslave¦rprivate»"},
	{field: "Resources.MemoryMaxMB", driver: "docker", config: inContainer, task: block("resources", "memory = 64", "«memory_max = 128¦»"), see: memoryLimit, want: "«128¦64» MiB"},
}

var inContainer = fmt.Sprintf("image = %q\ncommand = \"/bin/sh\"\nargs = [\"-c\", \"hostname; exec sleep 600\"]", harness.Image)

// inspected is what say has to say about the task's container.
func inspected(say func(container.InspectResponse) string) observer {
	return func(r *run) string {
		return eachAlloc(func(a *api.AllocationListStub) string {
			found, err := r.engine.Client.ContainerInspect(r.t.Context(), "main-"+a.ID, client.ContainerInspectOptions{})
			if err != nil {
				return ""
			}
			return say(found.Container)
		})(r)
	}
}

var (
	memoryLimit = inspected(func(c container.InspectResponse) string { return fmt.Sprint(c.HostConfig.Memory>>20, " MiB") })

	// dataMount is the options and the propagation of /data.
	dataMount = inspected(func(c container.InspectResponse) string {
		for _, m := range c.Mounts {
			if m.Destination == "/data" {
				return m.Mode + " " + string(m.Propagation)
			}
		}
		return ""
	})
)
