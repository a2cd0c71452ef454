package containers

import (
	"strings"
	"testing"

	"github.com/drover/drover/regression/harness"
)

func TestFileThatIsMountedAloneIsNewWhenTheSignalComes(t *testing.T) {
	t.Parallel()
	engine := harness.Docker(t)
	n := startNode(t, engine, "")
	n.MustRun("var", "put", "nomad/jobs/web", "k=a long value")
	script := `first=$(cat /etc/jwt); trap exit TERM; trap 'echo page: $(cat /etc/page).' HUP; trap 'grep -qF $first /etc/jwt || echo new token' USR1
		echo ready; while :; do sleep 600 & wait; done`
	n.Submit(harness.OneTask("web", "service", "", engine.Task(script, `volumes = ["local/page:/etc/page:ro", "secrets/nomad_short.jwt:/etc/jwt:ro"]`)+`
		template {
			destination = "local/page"
			data        = "{{ with nomadVar \"nomad/jobs/web\" }}{{ .k }}{{ end }}"
			change_mode = "signal"
			splay       = "0s"
			wait { min = "10ms" }
		}
		identity {
			name          = "short"
			aud           = ["x"]
			ttl           = "4s"
			file          = true
			change_mode   = "signal"
			change_signal = "SIGUSR1"
		}`))
	alloc := n.await("web", "running")
	n.Await("its handlers", func() bool { return strings.Contains(n.logs(alloc), "ready") })
	n.MustRun("var", "put", "-force", "nomad/jobs/web", "k=two")
	n.Await("the container to see both", func() bool {
		printed := n.logs(alloc)
		return strings.Contains(printed, "page: two.") && strings.Contains(printed, "new token")
	})
}
